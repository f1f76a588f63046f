#include "report/states.h"
#include "base/signals.h"
#include "base/units.h"
#include "shell/windows.h"

static bool show(Call *call, Profile *profile_to_free, GError **error)
{
    g_autoptr(Profile) profile = profile_to_free;
    g_autoptr(Table) table =
        profile ? report_states(profile, option_value(call, "lwp") != nullptr) : nullptr;
    return table && call_show(call, table, error);
}

static bool run(Call *call, GError **error)
{
    if (!call->operands[0])
        return show(call, call_profile(call, QUERY_ANY_STACK | QUERY_THREAD_COUNTS, error), error);
    int64_t interval_ns = 0, count = INT32_MAX;
    Windows windows;
    if (!duration_parse(call->operands[0], &interval_ns, error) ||
        (call->operands[1] &&
         !integer_parse(call->operands[1], 1, INT32_MAX, "the count", &count, error)) ||
        !windows_start(&windows, call, error))
        return false;
    bool done = true;
    while (done && count-- && session_is_live(call->session) && !ferror(call->out)) {
        int64_t left_ns = windows_left_ns(&windows);
        done = session_wait(call->session, MIN(interval_ns, left_ns), error);
        if (signals_pending())
            break;
        done = done && show(call, windows_next(&windows, error), error);
        fflush(call->out);
        if (!windows_left_ns(&windows))
            break;
    }
    signals_clear_interrupt();
    return done && windows_end(&windows, error);
}

const Command command_states = {
    .name = "states",
    .other_name = "prstat",
    .group = "Reports",
    .operands = "[INTERVAL [COUNT]]",
    .summary = "show microstates, as prstat -m does",
    .details =
        "In percent of the time: USR and SYS on a CPU, DFL in page faults, LCK on locks and "
        "conditions, "
        "SLP asleep otherwise, LAT waiting for a CPU. VCX and ICX count voluntary and involuntary "
        "switches. SCL and SIG count system calls and signals under `trace syscalls`. Linux gives "
        "no TRP or TFL. With an interval it repeats until COUNT, the end of -d, or Ctrl-C.",
    .examples = LIST("states -L -e test.1.dwell", "states 200ms 2 -p ledgerd"),
    .shared = IS_REPORT | TAKES_TOP,
    .options = OPTIONS({"lwp", 'L', nullptr, "a row for each thread"},
                       {"microstates", 'm', nullptr, "has no effect"}),
    .max_operands = 2,
    .is_about_time = true,
    .run = run,
};
