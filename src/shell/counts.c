#include "shell/counts.h"

#include "report/gaps.h"

bool call_show_calls(Call *call, char *const *paths, const Filter *filter, MetricKind kind,
                     CallGrouping grouping, GError **error)
{
    Format format = FORMAT_TEXT;
    g_autoptr(Calls) calls = call_format(call, &format, error)
                                 ? calls_read(paths, filter, kind, grouping, error)
                                 : nullptr;
    if (!calls)
        return false;
    bool wants_histogram = option_value(call, "histogram") != nullptr;
    g_autoptr(Table) table = wants_histogram ? calls_histogram(calls) : calls_table(calls);
    if (wants_histogram && !table->rows->len)
        return fail(error, "no call was timed; `trace %s` times them, as they return",
                    kind == METRIC_CALLS ? "--latency FUNCTION" : "syscalls");
    if (!call_show(call, table, error))
        return false;
    if (format == FORMAT_TEXT && !wants_histogram)
        calls_print_slowest(calls, call->out);
    report_gaps(calls_profile(calls));
    return true;
}
