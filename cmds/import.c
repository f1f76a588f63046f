#include "import/import.h"
#include "base/clock.h"
#include "base/notice.h"
#include "shell/call.h"
#include "store/file.h"
#include "store/output_file.h"

static bool run(Call *call, GError **error)
{
    int64_t sample_ns = 0;
    if (!option_duration(call, "sample", &sample_ns, error))
        return false;
    if (option_value(call, "sample") && sample_ns < NS_PER_US)
        return fail_usage(error, "--sample must be at least a microsecond");
    if (session_is_live(call->session))
        return fail(error, "a process is attached; `detach` first");
    g_autofree char *path =
        g_strdup(option_value(call, "output")) ?: experiment_find_free_path("test.1.dwell");
    g_autoptr(OutputFile) file = output_file_open(
        path, OUTPUT_EXPERIMENT | output_get_force_flags(option_value(call, "force")), error);
    if (!file ||
        !import_logs(call->operands, output_file_get_temporary_path(file), sample_ns / NS_PER_US,
                     error) ||
        !output_file_commit(file, error))
        return false;
    notice("the experiment is in %s", path);
    return session_open(call->session, (char *[]){path, nullptr}, error);
}

const Command command_import = {
    .name = "import",
    .group = "Experiments",
    .operands = "FILE...",
    .summary = "make an experiment of stacks that another tool has saved",
    .details = "Reads the output of gdb's `thread apply all bt`, pstack, eu-stack and pt-pmp, and "
               "folded stacks; - is standard input. A log has no times or states. Unless --sample "
               "says otherwise a sample counts as a second, and a folded stack's number as "
               "microseconds. States are inferred from the innermost functions. The reports that "
               "follow read the result.",
    .examples = LIST("export folded -e test.1.dwell -o old.folded; import old.folded; functions"),
    .options = OPTIONS({"output", 'o', "FILE", "where to write it; else test.N.dwell"},
                       {"force", 0, nullptr, "replace the file if it exists"},
                       {"sample", 0, "DURATION", "the time that a count of 1 stands for"}),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .completion = COMPLETE_FILES,
    .run = run,
};
