/*
 * A setuid copy of this program must run with its owner's id, though the process that execs it has
 * been sampled. The copy's path is this program's with "-setuid" appended.
 */
#include "torture.h"

#include <limits.h>
#include <sys/wait.h>

static const char *program;

static void run_setuid_copy(Scenario *s)
{
    int status = 0;
    pid_t child = fork();
    /* The first exec ends the time in which dwell expects one. */
    if (child == 0)
        _exit(execl(program, program, "--exec", NULL));
    must(waitpid(child, &status, 0) == child);
    expect_result(s, status, 0);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {{"setuid-exec", NULL, run_setuid_copy}, {NULL}};
    program = argv[0];
    if (argc == 2 && strcmp(argv[1], "--exec") == 0) {
        char copy[PATH_MAX];
        snprintf(copy, sizeof copy, "%s-setuid", program);
        spin_ns(MS + now_ns() % MS);
        return execl(copy, copy, "--check", "argument", NULL);
    }
    if (argc == 3 && strcmp(argv[1], "--check") == 0)
        return geteuid() != 0 || strcmp(argv[2], "argument") != 0 || !getenv("PATH");
    return run_scenarios(scenarios, argv);
}
