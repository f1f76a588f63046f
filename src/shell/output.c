#include "shell/output.h"

#include "base/error.h"

#include <errno.h>
#include <sys/wait.h>

bool output_open(Output *output, Redirect redirect, const char *destination, GError **error)
{
    *output = (Output){.destination = g_strdup(destination)};
    if (redirect != REDIRECT_PIPE) {
        output->file = output_file_open(
            destination, redirect == REDIRECT_APPEND ? OUTPUT_APPEND : OUTPUT_REPLACE, error);
        output->stream = output->file ? output_file_get_stream(output->file) : nullptr;
        return output->file != nullptr;
    }
    fflush(nullptr);
    /* The user typed the command. */
    output->stream = popen(destination, "we"); /* NOLINT(*-command-processor,cert-env33-c) */
    /* popen says ENOMEM, whatever the cause. */
    int cause = output->stream || g_file_test("/bin/sh", G_FILE_TEST_EXISTS) ? errno : ENOENT;
    return output->stream ||
           fail(error, "cannot run /bin/sh for '%s': %s", destination, g_strerror(cause));
}

bool check_shell_status(const char *command, int status, GError **error)
{
    if (WIFSIGNALED(status))
        return fail(error, "'%s' was ended by a signal: %s", command,
                    g_strsignal(WTERMSIG(status)));
    return status == 0 || fail(error, "'%s' exited with status %d", command, WEXITSTATUS(status));
}

bool output_close(Output *output, bool succeeded, GError **error)
{
    g_autofree char *destination = g_steal_pointer(&output->destination);
    FILE *stream = g_steal_pointer(&output->stream);
    g_autoptr(OutputFile) file = g_steal_pointer(&output->file);
    if (file)
        return succeeded && output_file_commit(file, error);
    if (!stream)
        return succeeded;
    succeeded = succeeded && output_flush(stream, destination, error);
    int status = pclose(stream);
    return succeeded && check_shell_status(destination, status, error);
}
