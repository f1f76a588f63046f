#include "shell/origins.h"
#include "source/listing.h"

enum { USUAL_CONTEXT = 3, MAX_CONTEXT = 1000000 };

static bool run(Call *call, GError **error)
{
    int64_t context = USUAL_CONTEXT;
    Format format = FORMAT_TEXT;
    if (!option_integer(call, "context", 0, MAX_CONTEXT, &context, error) ||
        !call_format(call, &format, error))
        return false;
    g_autoptr(Profile) profile = call_profile_for_origins(call, error);
    g_autoptr(Origins) origins = profile ? call_origins(call, profile, true, error) : nullptr;
    g_autoptr(Table) table =
        origins ? report_annotate(origins, call->operands[0], (int)context, format, error)
                : nullptr;
    return table && call_show(call, table, error);
}

const Command command_annotate = {
    .name = "annotate",
    .group = "Reports",
    .operands = "[FUNCTION|FILE]",
    .summary = "show source lines with the seconds spent on each",
    .details = "Without an operand it shows the program's hottest function. A line's total "
               "includes what it calls and what is inlined there. A source file is read only from "
               "an archive, through a source-map, or if a binary on this machine names it.",
    .examples =
        LIST("annotate -p ledgerd -d 500ms", "annotate -e test.1.dwell --source-map /build=."),
    .shared = IS_REPORT,
    .options =
        OPTIONS({"context", 0, "N", "lines to show around each that has time; 3"}, ORIGIN_OPTIONS),
    .max_operands = 1,
    .completion = COMPLETE_FUNCTIONS,
    .run = run,
};
