#include "shell/dbx.h"

#include <glib.h>

static const struct {
    const char *names, *advice;
} table[] = {
    {"stop stopi break", "it never stops the target; `when in FUNCTION { where }` shows a "
                         "function's stack once it is seen"},
    {"step stepi next nexti", "it never stops the target; `where` shows where each thread is now, "
                              "and `wait` lets time pass"},
    {"print display dump examine assign call whatis regs",
     "it reads stacks, not variables; gdb or dbx can attach while collection is off"},
    {"up down frame", "`where` shows every frame, with its line"},
    {"debug", "`attach PID|NAME` takes a running process, and `run PROGRAM ARGS...` starts one"},
    {"rerun runargs", "`run PROGRAM ARGS...` starts a program"},
    {"check uncheck showleaks showmemuse", "it does not check memory; `when memory > SIZE { ... }` "
                                           "catches growth, and valgrind finds leaks"},
    {"kill", "it never ends the target; `detach` lets it go, and `!kill PID` ends it"},
    {"status", "`when` lists the triggers, and `collect status` shows the collection"},
    {"delete clear handler", "`when delete N|all` deletes triggers, and `when` lists them"},
    {"catch ignore intercept",
     "the target's signals and exceptions pass untouched; `when exit { ... }` reports on a crash"},
    {"sync",
     "`syncs` lists the locks that are waited for, and `thread TID -blockedby` names a holder"},
    {"dbxenv", "`set` shows and changes settings"},
    {"metrics sort limit fsummary fsingle", "`functions` takes --sort, -n and --focus"},
    {"csingle csort", "`functions --focus REGEX` keeps the stacks through a function"},
    {"thread_select lwp_select sample_select filters",
     "`filter` takes --thread, --phase, --from and --to"},
    {"thread_list lwp_list lwp", "`threads` lists the threads, and `thread TID` shows one"},
    {"experiment_list sample_list statistics",
     "`header` describes the experiment and lists its marks"},
    {"open_exp add_exp drop_exp", "`open FILE...` reads one experiment, or merges several"},
    {"outfile appendfile", "any command can end in > FILE or >> FILE"},
};

const char *dbx_advice(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        g_auto(GStrv) names = g_strsplit(table[i].names, " ", -1);
        if (g_strv_contains((const char *const *)names, lower))
            return table[i].advice;
    }
    return nullptr;
}
