#include "report/callers.h"
#include "report/choose.h"
#include "report/gaps.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    uint32_t function = 0;
    g_autoptr(Profile) profile = call_profile(call, QUERY_STACKS, error);
    if (!profile || !choose_function(profile, call->operands[0], &function, error))
        return false;
    g_autoptr(Table) table =
        report_callers(profile, function, option_value(call, "lines") != nullptr);
    bool shown = call_show(call, table, error);
    report_gaps(profile);
    return shown;
}

const Command command_callers = {
    .name = "callers",
    .other_name = "callers-callees",
    .group = "Reports",
    .operands = "[FUNCTION]",
    .summary = "show where a function's time comes from, and where it goes",
    .details =
        "Its callers add up to its total time, and so do its callees with its own time. Recursion "
        "counts once. A part of the name will do. With none, it is the program's own function with "
        "the most CPU time.",
    .examples = LIST("callers post_entry -e test.1.dwell", "callers serve --lines -e test.1.dwell"),
    .shared = IS_REPORT,
    .options = OPTIONS({"lines", 0, nullptr, "a row for each line that makes a call"}),
    .max_operands = 1,
    .completion = COMPLETE_FUNCTIONS,
    .run = run,
};
