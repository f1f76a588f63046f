#include "shell/origins.h"
#include "source/listing.h"

static bool run(Call *call, GError **error)
{
    Format format = FORMAT_TEXT;
    g_autoptr(Profile) profile =
        call_format(call, &format, error) ? call_profile_for_origins(call, error) : nullptr;
    g_autoptr(Origins) origins = profile ? call_origins(call, profile, true, error) : nullptr;
    g_autoptr(Table) table =
        origins ? report_disasm(origins, call->operands[0], format, error) : nullptr;
    return table && call_show(call, table, error);
}

const Command command_disasm = {
    .name = "disasm",
    .group = "Reports",
    .operands = "[FUNCTION]",
    .summary = "show a function's instructions with the seconds spent on each",
    .details = "Without an operand it shows the program's hottest function. The code comes from an "
               "archive, or from a binary with the recorded build id. A thread stops after a slow "
               "instruction, so that one's time tends to stand at the next.",
    .examples = LIST("disasm main -p ledgerd -d 500ms"),
    .shared = IS_REPORT,
    .options = OPTIONS(ORIGIN_OPTIONS),
    .max_operands = 1,
    .completion = COMPLETE_FUNCTIONS,
    .run = run,
};
