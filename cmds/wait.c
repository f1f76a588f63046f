#include "base/signals.h"
#include "base/units.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    int64_t duration_ns = FOREVER;
    /* Joined, so that "500 ms" is understood too. */
    g_autofree char *text = g_strjoinv(" ", call->operands);
    if ((*text && !duration_parse(text, &duration_ns, error)) ||
        !session_wait(call->session, duration_ns, error))
        return false;
    if (duration_ns == FOREVER || call->shell->must_quit || call->shell->has_lost_reader)
        signals_clear_interrupt();
    return !signals_pending() || fail(error, "interrupted");
}

const Command command_wait = {
    .name = "wait",
    .other_name = "cont",
    .group = "Process",
    .operands = "[DURATION]",
    .summary = "let time pass, or wait for the target to exit",
    .details = "Triggers fire and `control` is answered meanwhile. It ends early when every "
               "attached process has exited. With no duration, Ctrl-C is its "
               "ordinary end and a script goes on; with one, Ctrl-C stops the script.",
    .examples = LIST("attach ledgerd; collect on; wait 500ms; functions"),
    .max_operands = 2,
    .run = run,
};
