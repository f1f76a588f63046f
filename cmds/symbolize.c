#include "base/notice.h"
#include "base/text.h"
#include "record/rename.h"
#include "shell/call.h"
#include "store/file.h"
#include "store/output_file.h"

static bool run(Call *call, GError **error)
{
    const char *from = call->operands[0], *to = option_value(call, "output");
    const char *debug_path = option_value(call, "debug-path") ?: call->session->settings.debug_path;
    /* Always on a copy, so that an interruption costs nothing. */
    g_autoptr(OutputFile) file =
        output_file_open(to ?: from, OUTPUT_EXPERIMENT | (to ? 0 : OUTPUT_REPLACE), error);
    if (!file)
        return false;
    const char *draft = output_file_get_temporary_path(file);
    unsigned improved = 0;
    if (!experiment_copy(from, draft, error) ||
        !experiment_rename_frames(draft, debug_path, &improved, error) ||
        !output_file_commit(file, error))
        return false;
    notice("found better names for %u module%s; the experiment is in %s", improved,
           text_plural(improved), to ?: from);
    return true;
}

const Command command_symbolize = {
    .name = "symbolize",
    .group = "Experiments",
    .operands = "FILE",
    .summary = "give an experiment the names that its binaries lacked",
    .details =
        "This works on any machine. Debug files are matched by build id, and are looked for in "
        "the debug path (as NAME, NAME.debug or .build-id/xx/yyyy.debug), in /usr/lib/debug, "
        "and on the servers in DEBUGINFOD_URLS if that is set.",
    .examples = LIST("symbolize test.1.dwell --debug-path /srv/symbols -o named.dwell"),
    .options = OPTIONS({"debug-path", 0, "DIR[:DIR]", "also look here for debug files"},
                       {"output", 'o', "FILE", "write a new file, and leave this one as it is"}),
    .min_operands = 1,
    .max_operands = 1,
    .completion = COMPLETE_FILES,
    .run = run,
};
