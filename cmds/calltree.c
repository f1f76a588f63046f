#include "report/calltree.h"
#include "base/units.h"
#include "report/gaps.h"
#include "shell/call.h"

#include <string.h>

enum { USUAL_LEAST_PPM = 10000 };

static bool run(Call *call, GError **error)
{
    TreeStyle style = {option_value(call, "bottom-up") != nullptr,
                       option_value(call, "threads") != nullptr, USUAL_LEAST_PPM, MAX_TREE_DEPTH};
    const char *least = option_value(call, "min");
    if (least && (strcmp(least, "0") == 0 || strcmp(least, "0%") == 0))
        style.least_ppm = 0;
    else if (least && !percent_parse(least, &style.least_ppm, error))
        return false;
    if (!option_integer(call, "depth", 1, MAX_TREE_DEPTH, &style.max_depth, error))
        return false;
    g_autoptr(Profile) profile = call_profile(
        call, QUERY_ANY_ADDRESS | QUERY_ANY_WAIT | (style.by_thread ? 0 : QUERY_ANY_THREAD), error);
    if (!profile)
        return false;
    g_autoptr(Table) table = report_calltree(profile, &style);
    bool shown = call_show(call, table, error);
    report_gaps(profile);
    return shown;
}

const Command command_calltree = {
    .name = "calltree",
    .group = "Reports",
    .summary = "show the tree of calls, with the time in each branch",
    .details =
        "A function directly below another, with no fork drawn, is its only callee of any weight. "
        "With --threads, percentages are of each thread's own time.",
    .examples = LIST("calltree -e test.1.dwell --threads --fold system",
                     "calltree -e test.1.dwell --bottom-up --state running --min 5"),
    .shared = IS_REPORT,
    .options = OPTIONS(
        {"bottom-up", 0, nullptr, "begin where the time is spent, and go on to the callers"},
        {"threads", 0, nullptr, "a tree for each thread"},
        {"min", 0, "PERCENT", "lump smaller branches together; 1%, or 0 for none"},
        {"depth", 0, "N", "only this many levels"}),
    .run = run,
};
