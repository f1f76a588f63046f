#include "base/notice.h"
#include "base/text.h"
#include "session/settings.h"
#include "shell/counts.h"

static void list(const Settings *settings, FILE *out)
{
    g_auto(GStrv) patterns = g_strsplit(settings->functions ?: "", "\n", -1);
    for (char **pattern = patterns; *pattern; pattern++)
        print_safely(out, "%s%s\n", *pattern, settings->times_calls ? " --latency" : "");
    if (settings->syscalls)
        fprintf(out, "syscalls %s\n", settings->syscalls);
}

static bool remove_all(Session *session, GError **error)
{
    session->settings.functions = session->settings.syscalls = nullptr;
    session->settings.times_calls = false;
    return session_apply_settings(session, error) &&
           (!session->client || session_ask(session, ASK_PROBE, 0, nullptr, error));
}

static bool run_once(Call *call, const char *names, GError **error)
{
    g_auto(Filter) filter = {};
    option_set(call, "trace", names);
    char *const *paths = call_experiments(call, &filter, error);
    return paths &&
           call_show_calls(call, paths, &filter,
                           call->session->settings.functions ? METRIC_CALLS : METRIC_SYSCALLS,
                           CALLS_BY_CALLEE, error);
}

static bool run(Call *call, GError **error)
{
    Session *session = call->session;
    g_autofree char *names = g_strjoinv("\n", call->operands);
    if (call_names_source(call))
        return run_once(call, names, error);
    const char *context = "`trace` in the shell, which only sets what is counted; see `calls`";
    bool adds_names = *names && g_ascii_strcasecmp(names, "off") != 0;
    if (!adds_names && option_value(call, "latency"))
        return fail_usage(error, "--latency goes with the FUNCTION to trace");
    bool times_calls = g_hash_table_remove(call->options, "latency");
    if (!call_refuse_collection(call, context, error) ||
        !call_refuse_options(call, LIST("histogram", "format"), context, error) ||
        (*names && !call_refuse_options(call, LIST("output"), context, error)))
        return false;
    if (!*names) {
        list(&session->settings, call->out);
        return true;
    }
    if (g_ascii_strcasecmp(names, "off") == 0)
        return remove_all(session, error);

    Settings before = session->settings;
    session->settings.times_calls |= times_calls;
    if (!settings_change(&session->settings, "trace", names, error) ||
        (session->settings.functions &&
         !session_add_probes(session, session->settings.functions, error))) {
        session->settings = before;
        return false;
    }
    if (!session_apply_settings(session, error))
        return false;
    if (session->was_switched_off)
        notice("counting will begin with `collect on`");
    return session->was_switched_off || session_switch(session, true, error);
}

const Command command_trace = {
    .name = "trace",
    .group = "Collect",
    .operands = "[FUNCTION...|syscalls [NAME...]|off]",
    .summary = "count every call of some functions, or every system call",
    .details =
        "A name may have * and ?, and MODULE: before it. It switches collection on, unless that "
        "has been switched off, and "
        "`calls` or `syscalls` then shows the counts. Root gets uprobes, and others up to four "
        "hardware breakpoints; "
        "system calls need root. A function that is called too often for the budget is given up. "
        "Java and Python methods can only be sampled.",
    .examples = LIST("attach ledgerd; trace post_entry 'pop*n'; wait 0.3; calls",
                     "trace syscalls futex read -p ledgerd -d 300ms"),
    .shared = TAKES_SOURCE | TAKES_FORMAT | TAKES_OUTPUT,
    .options = OPTIONS(HISTOGRAM_OPTION),
    .max_operands = ANY_NUMBER,
    .words = LIST("syscalls", "off"),
    .completion = COMPLETE_FUNCTIONS,
    .run = run,
};
