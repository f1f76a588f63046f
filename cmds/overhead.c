#include "base/clock.h"
#include "base/units.h"
#include "overhead/recorded.h"
#include "overhead/show.h"
#include "overhead/trial.h"
#include "record/phases.h"
#include "shell/call.h"

enum { MAX_RATES = 16 };

static bool read_rates(const Call *call, GArray *rates, GError **error)
{
    const char *list = option_value(call, "rates");
    g_auto(GStrv) words = list ? g_strsplit(*list ? list : ",", ",", -1) : nullptr;
    for (char **word = words; word && *word; word++) {
        int64_t rate_hz = 0;
        if (!integer_parse(g_strstrip(*word), 1, MAX_RATE_HZ, "each of --rates", &rate_hz, error))
            return false;
        g_array_append_val(rates, rate_hz);
    }
    return rates->len <= MAX_RATES || fail_usage(error, "--rates takes at most %d", MAX_RATES);
}

static bool read_time(const Call *call, const char *name, int64_t *ns, GError **error)
{
    return option_duration(call, name, ns, error) &&
           (!option_value(call, name) || *ns >= NS_PER_MS ||
            fail_usage(error, "--%s must be at least 1ms", name));
}

static bool read_plan(const Call *call, Plan *plan, GArray *rates, GError **error)
{
    static const char *const conflicts[][2] = {
        {"counter", "progress"}, {"collector", "rates"},  {"collector", "rate"},
        {"collector", "budget"}, {"rates", "rate"},       {"rates", "budget"},
        {"collector", "engine"}, {"collector", "kernel"}, {"collector", "events"},
        {"collector", "trace"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(conflicts); i++)
        if (option_value(call, conflicts[i][0]) && option_value(call, conflicts[i][1]))
            return fail_usage(error, "--%s does not go with --%s", conflicts[i][0],
                              conflicts[i][1]);
    *plan = (Plan){.counter = option_value(call, "counter"),
                   .progress = option_value(call, "progress"),
                   .collector = option_value(call, "collector"),
                   .rates = rates};
    return read_rates(call, rates, error) &&
           read_time(call, "duration", &plan->duration_ns, error) &&
           read_time(call, "block", &plan->block_ns, error) &&
           read_time(call, "settle", &plan->settle_ns, error);
}

/* With a collector of its own, so that the shell's experiment and settings stay as they are. */
static Findings *run_beside(Session *shell, const Plan *plan, GError **error)
{
    Settings settings = shell->settings;
    settings.follow = session_follows(shell) ? FOLLOW_ON : FOLLOW_OFF;
    settings.limit_bytes = 0; /* that is for the file which is kept */
    g_autofree char *pid = g_strdup_printf("%d", g_array_index(shell->targets, Target, 0).pid);
    bool was_on = shell->is_on;
    if (!session_switch(shell, false, error))
        return nullptr;
    Session *own = session_new(&settings, KEEP_NOTHING);
    g_autoptr(Findings) findings = session_flush(shell, error) && session_attach(own, pid, error)
                                       ? trial_run(own, plan, error)
                                       : nullptr;
    session_free(own);
    GError **own_error = findings ? error : nullptr;
    bool is_restored = session_ask(shell, ASK_OFF, FORGET_PHASE, nullptr, own_error) &&
                       session_switch(shell, was_on, own_error);
    return is_restored ? g_steal_pointer(&findings) : nullptr;
}

static Findings *compare_recorded(Call *call, GError **error)
{
    static const char *const live_options[] = {"counter", "progress", "collector", "rates", "block",
                                               "settle",  "duration", "pid",       nullptr};
    Session *session = call->session;
    const char *const *given = live_options;
    while (*given && !option_value(call, *given))
        given++;
    if (*given)
        (void)fail_usage(error, "--%s is for measuring a running process, not for recorded phases",
                         *given);
    else if (!session->paths)
        (void)fail(error,
                   "nothing has been recorded yet: use `collect on`, `collect off` and `mark`");
    else if (session->paths[1])
        (void)fail_usage(error, "`overhead` compares the phases of one experiment at a time");
    else if (session_flush(session, error))
        return recorded_compare(session->paths[0], error);
    return nullptr;
}

static Findings *find(Call *call, const Plan *plan, GError **error)
{
    Session *session = call->session;
    if (option_value(call, "recorded") || (session->paths && !session_is_live(session)))
        return compare_recorded(call, error);
    if (session->targets->len > 1)
        (void)fail_usage(error, "`overhead` measures one process at a time; name it with -p");
    else if (!session_is_live(session))
        (void)fail_usage(error, "there is nothing to measure: give -p PID, -e FILE or -- PROGRAM, "
                                "or in the shell `attach`, `run` or `open`");
    else
        return (call->own_session ? trial_run : run_beside)(session, plan, error);
    return nullptr;
}

static bool run(Call *call, GError **error)
{
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Plan plan;
    Format format = FORMAT_TEXT;
    if (!read_plan(call, &plan, rates, error) || !call_format(call, &format, error) ||
        !call_make_session(call, KEEP_NOTHING, error))
        return false;
    if (call->program && option_value(call, "recorded"))
        return fail_usage(error, "--recorded does not go with a program");
    if (call->own_session)
        call->own_session->was_switched_off = true;
    if (!call_connect(call, nullptr, error))
        return false;
    g_autoptr(Findings) findings = find(call, &plan, error);
    if (findings)
        findings_show(findings, format, call->out);
    return findings != nullptr;
}

const Command command_overhead = {
    .name = "overhead",
    .group = "Collect",
    .summary = "measure how much dwell, or another tool, slows the target",
    .details =
        "It switches collection on and off in short blocks of random order, for 20 s unless -d "
        "says otherwise, and gives the progress that is lost with a 95% interval. Ctrl-C gives the "
        "result so far. Without --counter or --progress, the kernel's count of read and write "
        "calls, or of CPU time, stands for progress. In a COMMAND, %p is the pid.\n\n"
        "On a saved experiment it compares the phases between `collect on`, `collect off` and "
        "marks.",
    .examples =
        LIST("overhead -p ledgerd -d 500ms --counter entries_posted",
             "overhead -p ledgerd -d 200ms --collector 'while cat /proc/%p/smaps; do :; done'"),
    .shared = TAKES_SOURCE | TAKES_SAVED | TAKES_FORMAT | TAKES_OUTPUT,
    .options = OPTIONS(
        {"counter", 0, "SYMBOL", "progress is this integer: NAME, NAME.MEMBER or 0xADDRESS[:4]"},
        {"progress", 0, "COMMAND", "progress is the running total that this prints"},
        {"collector", 0, "COMMAND", "measure this tool in place of dwell; 30 s"},
        {"rates", 0, "HZ,...", "measure each of these rates; 10 s each"},
        {"recorded", 0, nullptr, "in the shell, compare the phases so far, not measure anew"},
        {"block", 0, "DURATION", "the length of one on or off block"},
        {"settle", 0, "DURATION", "how long the collector gets to start, unmeasured"}),
    .run = run,
};
