#include "base/notice.h"
#include "base/path.h"
#include "shell/call.h"
#include "store/file.h"
#include "store/output_file.h"

static bool write_copy(Session *session, OutputFile *file, GError **error)
{
    if (!experiment_copy(session->paths[0], output_file_get_temporary_path(file), error) ||
        !output_file_commit(file, error))
        return false;
    session->is_superseded = !session->is_on;
    return true;
}

/* Whether the experiment to be saved is already the file at `path`. */
static bool is_saved_in_place(const Call *call, const char *path)
{
    if (option_value(call, "pid") || call->program)
        return false;
    if (option_value(call, "experiment"))
        return !path || (option_value(call, "force") &&
                         path_is_same_file(path, option_value(call, "experiment")));
    const Session *session = call->session;
    return session->paths &&
           (path ? path_is_same_file(path, session->paths[0]) : !session->is_scratch);
}

static bool run(Call *call, GError **error)
{
    if (call->operands[0] && option_value(call, "output"))
        return fail_usage(error, "give FILE or -o FILE, not both");
    const char *requested = call->operands[0] ?: option_value(call, "output");
    bool is_in_place = is_saved_in_place(call, requested);
    OutputFlags flags = OUTPUT_EXPERIMENT | output_get_force_flags(option_value(call, "force"));
    /* Before collecting, so that a refusal costs no recording. */
    g_autoptr(OutputFile) file = nullptr;
    if ((requested && !is_in_place && !(file = output_file_open(requested, flags, error))) ||
        !call_open_source(call, COLLECT_USUAL, error) ||
        !session_check_single_experiment(call->session, "save", error))
        return false;
    Session *session = call->session;
    g_autofree char *path = is_in_place ? g_strdup(session->paths[0])
                                        : g_strdup(requested) ?: experiment_find_free_path("test.1.dwell");
    if (is_in_place)
        session->is_numbered = false;
    else if (!(file = file ?: output_file_open(path, OUTPUT_EXPERIMENT, error)) ||
             !write_copy(session, file, error))
        return false;
    notice("the experiment is in %s", path);
    return true;
}

const Command command_save = {
    .name = "save",
    .group = "Experiments",
    .operands = "[FILE]",
    .summary = "keep what has been collected, under a name",
    .details = "Collection goes on if it is on. Once everything has been saved under another name, "
               "the test.N.dwell that dwell chose is removed when the experiment ends.",
    .examples = LIST("attach ledgerd; collect on; wait 0.2; collect off; save monday.dwell"),
    .shared = TAKES_SOURCE | TAKES_SAVED,
    .options = OPTIONS({"output", 'o', "FILE", "the same as the operand"},
                       {"force", 0, nullptr, "replace the file if it exists"}),
    .max_operands = 1,
    .completion = COMPLETE_FILES,
    .run = run,
};
