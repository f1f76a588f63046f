/* The command table, in the order that `help` shows it. A new command is a file and a row. */
#include "shell/start.h"

#define COMMANDS(ROW)                                                                              \
    ROW(attach)                                                                                    \
    ROW(run)                                                                                       \
    ROW(detach)                                                                                    \
    ROW(wait)                                                                                      \
    ROW(where)                                                                                     \
    ROW(threads)                                                                                   \
    ROW(thread)                                                                                    \
    ROW(syncs)                                                                                     \
    ROW(collect)                                                                                   \
    ROW(collector)                                                                                 \
    ROW(mark)                                                                                      \
    ROW(record)                                                                                    \
    ROW(when)                                                                                      \
    ROW(trace)                                                                                     \
    ROW(overhead)                                                                                  \
    ROW(control)                                                                                   \
    ROW(save)                                                                                      \
    ROW(snapshot)                                                                                  \
    ROW(open)                                                                                      \
    ROW(header)                                                                                    \
    ROW(archive)                                                                                   \
    ROW(import)                                                                                    \
    ROW(symbolize)                                                                                 \
    ROW(summary)                                                                                   \
    ROW(pmp)                                                                                       \
    ROW(functions)                                                                                 \
    ROW(callers)                                                                                   \
    ROW(calltree)                                                                                  \
    ROW(lines)                                                                                     \
    ROW(annotate)                                                                                  \
    ROW(disasm)                                                                                    \
    ROW(objects)                                                                                   \
    ROW(states)                                                                                    \
    ROW(locks)                                                                                     \
    ROW(syscalls)                                                                                  \
    ROW(calls)                                                                                     \
    ROW(timeline)                                                                                  \
    ROW(diff)                                                                                      \
    ROW(top)                                                                                       \
    ROW(sql)                                                                                       \
    ROW(export)                                                                                    \
    ROW(help)                                                                                      \
    ROW(source)                                                                                    \
    ROW(alias)                                                                                     \
    ROW(set)                                                                                       \
    ROW(filter)                                                                                    \
    ROW(history)                                                                                   \
    ROW(echo)                                                                                      \
    ROW(quit)

#define DECLARE(name) extern const Command command_##name;
#define ADDRESS(name) &command_##name,

COMMANDS(DECLARE)

static const Command *const commands[] = {COMMANDS(ADDRESS) nullptr};

int main(int argc, char **argv)
{
    return shell_start(commands, argv);
}
