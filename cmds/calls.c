#include "shell/counts.h"

static const char *const groupings[] = {"function", "thread", "caller", nullptr};

static bool run(Call *call, GError **error)
{
    if ((option_value(call, "by") &&
         !call_refuse_options(call, LIST("threads", "callers"), "--by", error)) ||
        (option_value(call, "threads") &&
         !call_refuse_options(call, LIST("callers"), "--threads", error)))
        return false;
    int grouping = option_value(call, "threads")   ? CALLS_BY_THREAD
                   : option_value(call, "callers") ? CALLS_BY_CALLER
                                                   : CALLS_BY_CALLEE;
    g_auto(Filter) filter = {};
    char *const *paths = option_choice(call, "by", groupings, &grouping, error)
                             ? call_experiments(call, &filter, error)
                             : nullptr;
    return paths &&
           call_show_calls(call, paths, &filter, METRIC_CALLS, (CallGrouping)grouping, error);
}

const Command command_calls = {
    .name = "calls",
    .group = "Reports",
    .summary = "show how often each traced function was called",
    .details = "The counts are exact, unless it says from when they are partial. Latencies are "
               "within 5%, and include the probes. "
               "~cost is the time that the probes have taken from the target.",
    .examples = LIST("calls -p ledgerd -d 300ms --trace post_entry --by thread",
                     "calls -p ledgerd -d 300ms --trace popen --latency"),
    .shared = IS_REPORT | TAKES_TOP,
    .options = OPTIONS({"by", 0, "DETAIL", "function (the default), thread or caller", groupings},
                       {"threads", 0, nullptr, "the same as --by thread"},
                       {"callers", 0, nullptr, "the same as --by caller"}, HISTOGRAM_OPTION),
    .run = run,
};
