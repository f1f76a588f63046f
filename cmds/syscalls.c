#include "report/syscalls.h"
#include "report/gaps.h"
#include "shell/counts.h"

static const char *const groupings[] = {"call", "object", "caller", "thread", nullptr};
static const char *const orders[] = {"time", "running", "longest", "wakeups", nullptr};
static const char *const order_columns[] = {nullptr, "running", "longest", "wakeups_per_second"};

enum { BY_THREAD = SYSCALLS_BY_CALLER + 1 };

static bool was_traced(char *const *paths)
{
    g_autoptr(Profile) outline = query_run(paths, &(Filter){}, QUERY_OUTLINE, nullptr);
    const MetricInfo *traced = outline ? profile_find_metric(outline, METRIC_SYSCALLS) : nullptr;
    return traced && !*traced->note;
}

static bool run(Call *call, GError **error)
{
    int grouping = -1, order = 0;
    g_auto(Filter) filter = {};
    if (!option_choice(call, "by", groupings, &grouping, error) ||
        !option_choice(call, "sort", orders, &order, error))
        return false;
    if ((grouping == BY_THREAD || option_value(call, "histogram")) &&
        !call_refuse_options(call, LIST("sort"), "--by thread or --histogram", error))
        return false;
    if (option_value(call, "histogram") && grouping != BY_THREAD && grouping > SYSCALLS_BY_CALL)
        return fail_usage(error, "--histogram goes with --by call or --by thread");
    char *const *paths = call_experiments(call, &filter, error);
    if (!paths)
        return false;
    if (grouping == BY_THREAD || option_value(call, "histogram") ||
        (grouping <= SYSCALLS_BY_CALL && !order && was_traced(paths)))
        return call_show_calls(call, paths, &filter, METRIC_SYSCALLS,
                               grouping == BY_THREAD ? CALLS_BY_THREAD : CALLS_BY_CALLEE, error);
    grouping = grouping < 0 ? SYSCALLS_BY_CALLER : grouping;
    g_autoptr(Profile) profile =
        query_run(paths, &filter, QUERY_RECORDED | QUERY_ANY_THREAD, error);
    if (!profile)
        return false;
    g_autoptr(Table) table = report_syscalls(profile, (SyscallGrouping)grouping);
    if (order)
        table_sort(table, order_columns[order]);
    bool shown = call_show(call, table, error);
    report_gaps(profile);
    return shown;
}

const Command command_syscalls = {
    .name = "syscalls",
    .group = "Reports",
    .summary = "show the time in system calls, what they were on, and who made them",
    .details = "`longest` is the longest single wait seen, to the nearest tick. Wake-ups are an "
               "estimate: a "
               "thread's own are counted, and go to the place where it is next seen blocked. After "
               "`trace syscalls` it shows exact counts and latencies, by call or by thread; the "
               "sampled table is then had with --by caller or --by object.",
    .examples = LIST("syscalls -p ledgerd -d 500ms --by object",
                     "syscalls -e test.1.dwell --syscall futex --sort wakeups"),
    .shared = IS_REPORT | TAKES_TOP,
    .options =
        OPTIONS({"by", 0, "DETAIL", "call, object, caller (the default) or thread", groupings},
                {"sort", 0, "ORDER", "time (the default), running, longest or wakeups", orders},
                HISTOGRAM_OPTION),
    .is_about_time = true,
    .run = run,
};
