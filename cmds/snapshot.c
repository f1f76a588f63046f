#include "session/snapshot.h"
#include "base/notice.h"
#include "shell/call.h"
#include "shell/output.h"

#include <string.h>

/* The name is an argument and no part of the command's text, so nothing in it is run. */
static bool hand_over(const char *command, const char *name, GError **error)
{
    g_autoptr(GString) script = g_string_new(command);
    if (!g_string_replace(script, "%f", "\"$1\"", 0) && !strstr(command, "$1"))
        g_string_append(script, " \"$1\"");
    g_autofree char *path = g_canonicalize_filename(name, nullptr);
    char *argv[] = {"/bin/sh", "-c", script->str, "sh", path, nullptr};
    int status = 0;
    fflush(nullptr);
    return g_spawn_sync(nullptr, argv, nullptr, G_SPAWN_DEFAULT, nullptr, nullptr, nullptr, nullptr,
                        &status, error) &&
           check_shell_status(command, status, error);
}

static bool run(Call *call, GError **error)
{
    SnapshotRequest request = {call->operands[0],
                               .replace = option_value(call, "force") != nullptr};
    if (!option_duration(call, "last", &request.last_ns, error) ||
        !option_integer(call, "rotate", 1, INT32_MAX, &request.rotate, error) ||
        !snapshot_check(&request, error) || !call_open_source(call, COLLECT_USUAL, error))
        return false;
    g_autofree char *name = snapshot_take(call->session, &request, error);
    if (!name)
        return false;
    if (!*name) {
        notice("nothing has been collected since the last snapshot");
        return true;
    }
    notice("the snapshot is in %s", name);
    return !option_value(call, "exec") || hand_over(option_value(call, "exec"), name, error);
}

const Command command_snapshot = {
    .name = "snapshot",
    .group = "Experiments",
    .operands = "NAME",
    .summary = "write the time since the last snapshot to a file of its own",
    .details =
        "The name's ending gives the format: .dwell, or one that `export` knows. In it, %p is the "
        "pid, %h the host and %t the time in UTC. Collection goes on, and one snapshot begins "
        "where the last "
        "of the same NAME ended. Only files that this dwell has written are rotated away.",
    .examples = LIST("attach ledgerd; collect on; wait 0.2; snapshot %p-%t.dwell --rotate 24",
                     "attach ledgerd; collect on; wait 0.2; snapshot %t.folded --exec 'gzip %f'"),
    .shared = TAKES_SOURCE,
    .options =
        OPTIONS({"last", 0, "DURATION", "go back this far instead"},
                {"rotate", 0, "N", "keep only the latest N files"},
                {"exec", 0, "COMMAND", "then run this; %f is the file, which is otherwise added"},
                {"force", 0, nullptr, "replace the file if it exists"}),
    .min_operands = 1,
    .max_operands = 1,
    .completion = COMPLETE_FILES,
    .run = run,
};
