#include "shell/call.h"
#include "shell/triggers.h"

static bool run(Call *call, GError **error)
{
    bool adds_trigger = call->operand_count && g_ascii_strcasecmp(call->operands[0], "delete") != 0;
    if (!adds_trigger && !call_refuse_options(call, LIST("holdoff", "once", "thread"),
                                              "listing or deleting triggers", error))
        return false;
    if (call->operand_count)
        return call_refuse_options(call, LIST("output", "format"),
                                   "changing a trigger; it goes after a command in the braces",
                                   error) &&
               triggers_change(call, error);
    g_autoptr(Table) table = triggers_list(call->shell->triggers);
    return call_show(call, table, error);
}

const Command command_when = {
    .name = "when",
    .group = "Collect",
    .operands = "[CONDITION { COMMANDS } | delete N|all]",
    .summary = "run commands when something happens",
    .details =
        "Alone, it lists the triggers. They fire whenever dwell waits, with collection on or "
        "off, so a script needs a `wait` after them. The braces may span lines.\n\n"
        "  every 10s, after 1min  on a timer\n"
        "  signal USR1            dwell gets USR1 or USR2\n"
        "  cpu > 150%             over one second; 100% is one CPU\n"
        "  memory > 2G            resident\n"
        "  free < 200M            on the machine, or within the target's cgroup limit\n"
        "  heap > 90%             a JVM's old generation, of the most that it may have\n"
        "  8 threads lock-wait    that many or more are in that state\n"
        "  stuck 5s [THREAD]      a thread stays in one wait, and not for work\n"
        "  in REGEX               a function is seen on a stack\n"
        "  deadlock               one is proven\n"
        "  exit                   an attached process has exited",
    .examples = LIST("attach ledgerd; when every 200ms { pmp >> stacks.txt }; wait 500ms",
                     "when stuck 5s { where; save stuck.dwell } --once; when; when delete 1",
                     "when exit { summary }; run sleep 0.2; wait"),
    .shared = TAKES_FORMAT | TAKES_OUTPUT,
    .options =
        OPTIONS({"holdoff", 0, "DURATION", "rest after firing; 1min from cpu to deadlock, else 0"},
                {"once", 0, nullptr, "delete the trigger when it fires"},
                {"thread", 0, "NAME|TID", "only these threads count; a name may have wildcards"}),
    .max_operands = ANY_NUMBER,
    .words = LIST("every", "after", "signal", "cpu", "memory", "free", "heap", "stuck", "in",
                  "deadlock", "exit", "delete"),
    .completion = COMPLETE_FUNCTIONS,
    .run = run,
};
