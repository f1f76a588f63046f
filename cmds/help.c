#include "shell/help.h"
#include "perf/event.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    if (!call->operands[0]) {
        help_print_overview(call->shell->commands, call->out);
        return true;
    }
    if (g_ascii_strcasecmp(call->operands[0], "events") == 0) {
        event_list(call->operands[1], call->out);
        return true;
    }
    const Command *command = shell_resolve_command(call->shell, call->operands[0], error);
    if (command)
        help_print_command(command, call->out);
    return command != nullptr;
}

const Command command_help = {
    .name = "help",
    .group = "Shell",
    .operands = "[COMMAND|events [TEXT]]",
    .summary = "list the commands, or explain one",
    .examples = LIST("help functions", "help events"),
    .max_operands = 2,
    .completion = COMPLETE_COMMANDS,
    .run = run,
};
