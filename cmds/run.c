#include "base/notice.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    Session *session = call->session;
    if (!session_launch(session, call->operands, nullptr, error))
        return false;
    if (session->is_interactive)
        notice("started %s (%d); `wait` waits for it", call->operands[0], session->launch->pid);
    return true;
}

const Command command_run = {
    .name = "run",
    .group = "Process",
    .operands = "PROGRAM [ARGS...]",
    .summary = "start a program and sample it from the beginning",
    .details =
        "The command returns at once. Collection is on unless `collect off` came before, and "
        "takes in the program's children. At the prompt, a program that reads the terminal "
        "gets it during `wait`. If dwell leaves first, the program runs on.",
    .examples = LIST("run sleep 0.2; wait; functions"),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .has_raw_operands = true,
    .completion = COMPLETE_FILES,
    .run = run,
};
