#include "base/notice.h"
#include "base/text.h"
#include "base/units.h"
#include "session/settings.h"
#include "shell/call.h"

#include <math.h>

enum { ON, OFF, STATUS, RESET, FIRST_SETTING };
static const char *const actions[] = {"on",     "off",    "status", "reset", "rate",
                                      "budget", "follow", "kernel", "keep",  "limit",
                                      "engine", "events", nullptr};

static bool show_status(Call *call, GError **error)
{
    const Settings *settings = &call->session->settings;
    const Column columns[] = {
        {"collection", "collection", COLUMN_TEXT},
        {"rate", "rate", COLUMN_INTEGER},
        {"budget_percent", "budget%", COLUMN_PERCENT},
        {"follow", "follow", COLUMN_TEXT},
        {"keep", settings->keep_ns ? "keep" : nullptr, COLUMN_SECONDS},
        {"limit", nullptr, COLUMN_INTEGER},
        {nullptr, settings->limit_bytes ? "limit" : nullptr, COLUMN_TEXT},
        {"engine", "engine", COLUMN_TEXT},
        {"events", settings->events ? "events" : nullptr, COLUMN_TEXT},
        {"collected", "collected", COLUMN_SECONDS},
        {"experiment", "experiment", COLUMN_TEXT},
        {"processes", "processes", COLUMN_TEXT},
    };
    Session *session = call->session;
    g_autoptr(Profile) profile = nullptr;
    if (session->has_collected &&
        !(profile = session_query(session, &(Filter){}, QUERY_OUTLINE, error)))
        return false;
    g_autoptr(GString) processes = g_string_new(nullptr);
    for (guint i = 0; i < session->targets->len; i++) {
        const Target *target = &g_array_index(session->targets, Target, i);
        g_string_append_printf(processes, "%s%s (%d)", i ? ", " : "", target->name, target->pid);
    }
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    TABLE_ADD(table, WORDS(on_off_words[!session->is_on]),
              FIGURE(settings->rate_hz ?: DEFAULT_RATE_HZ),
              FIGURE(session_budget_ppm(session) ? (double)session_budget_ppm(session) / 1e4 : NAN),
              WORDS(on_off_words[!session_follows(session)]),
              FIGURE(settings->keep_ns ? (double)settings->keep_ns / 1e9 : NAN),
              FIGURE(settings->limit_bytes ? (double)settings->limit_bytes : NAN),
              WORDS(size_format(settings->limit_bytes).text), WORDS(engine_names[settings->engine]),
              WORDS(settings->events), SECONDS(profile ? profile->elapsed_us : 0),
              WORDS(profile ? session->paths[0] : nullptr),
              WORDS(processes->len ? processes->str : nullptr));
    return call_show(call, table, error);
}

static bool run(Call *call, GError **error)
{
    Session *session = call->session;
    int action = STATUS;
    if (call->operands[0] && !text_choose(call->operands[0], actions, "action", &action, error))
        return false;
    bool takes_value = action >= FIRST_SETTING;
    if (takes_value != (call->operand_count > 1))
        return fail_usage(error, "`collect %s` takes %s value", actions[action],
                          takes_value ? "one" : "no");
    if (action != STATUS &&
        !call_refuse_options(call, LIST("output", "format"), "any action but `status`", error))
        return false;
    /* Joined, so that "5 min" is understood too. */
    g_autofree char *value = takes_value ? g_strjoinv(" ", call->operands + 1) : nullptr;
    if (takes_value)
        return settings_change(&session->settings, actions[action], value, error) &&
               session_apply_settings(session, error);
    if (action == STATUS)
        return show_status(call, error);
    if (action == RESET)
        return session_reset(session, error);
    session->was_switched_off = action == OFF;
    if (action == ON && !session_is_live(session))
        notice("collection will begin with the next `attach` or `run`");
    return session_switch(session, action == ON, error);
}

const Command command_collect = {
    .name = "collect",
    .group = "Collect",
    .operands = "on|off|status|reset|SETTING VALUE",
    .summary = "switch collection on and off, and set it up",
    .details = "While it is off, nothing is attached and no time is counted.\n\n"
               "  on, off   the first `on` starts an experiment, test.N.dwell\n"
               "  status    what is attached, and how much has been collected\n"
               "  reset     throw away what has been collected, and start afresh\n"
               "  rate      sample exactly this often, from 1 to 10000 Hz\n"
               "  budget    or else at up to 100 Hz, slowing the target by at most this (2%)\n"
               "  follow    on: take in existing and future descendants too\n"
               "  engine    ptrace stops runnable threads; perf never does, but cannot see where\n"
               "            one waits for a CPU; auto is ptrace, helped by perf where it can be\n"
               "  events    also sample stacks on these, for --metric; see `help events`; or off\n"
               "  kernel    on: add the kernel frames of blocked threads (root), or the wait\n"
               "            channel; with perf events, those of running threads too\n"
               "  keep      a flight recorder: drop what is older than this, such as 5min; or off\n"
               "  limit     a size, such as 500M, at which collection stops, or with `keep`, at\n"
               "            which the oldest time goes early; or off",
    .examples = LIST("attach ledgerd; collect rate 500; collect on; wait 0.2; collect off",
                     "collect keep 5min; collect limit 200M; collect status"),
    .shared = TAKES_FORMAT | TAKES_OUTPUT,
    .max_operands = ANY_NUMBER,
    .words = actions,
    .run = run,
};
