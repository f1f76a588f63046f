/* Threads that make frequent system calls. The arguments are what they do, and their number. */
#include "target.h"

#include <stdbool.h>
#include <sys/syscall.h>

NOINLINE static void compute(void)
{
    spin_ns(20 * US);
    KEEP_FRAME();
}

NOINLINE static void ask(void)
{
    syscall(SYS_getppid);
    KEEP_FRAME();
}

static void *asker(void *unused)
{
    for (;;) {
        compute();
        ask();
    }
    return NULL;
}

static _Atomic int usual_turns = 3;

NOINLINE static void yield_usually(void)
{
    sched_yield();
    KEEP_FRAME();
}

NOINLINE static void yield_seldom(void)
{
    sched_yield();
    compute();
    KEEP_FRAME();
}

static void *yielder(void *unused)
{
    for (;;) {
        for (int i = 0; i < usual_turns; i++) {
            yield_usually();
            compute();
        }
        yield_seldom();
    }
    return NULL;
}

/* These three differ in nothing that /proc shows. */
#define NAP(name, length_ns)                                                                       \
    NOINLINE static void name(void)                                                                \
    {                                                                                              \
        nap(length_ns);                                                                            \
        KEEP_FRAME();                                                                              \
    }

NOINLINE static void nap(int64_t length_ns)
{
    sleep_ns(length_ns);
    KEEP_FRAME();
}

NAP(nap_usually, MS)
NAP(nap_seldom, MS + 1)
NAP(nap_for_good, 1000000 * MS)

static void *napper(void *unused)
{
    while (usual_turns) {
        for (int i = 0; i < usual_turns; i++)
            nap_usually();
        nap_seldom();
    }
    nap_for_good();
    KEEP_FRAME();
    return NULL;
}

/* Is found queued at the end of its wait, and runs elsewhere. */
static void *server(void *unused)
{
    for (;;) {
        nap(100 * US);
        for (int i = 0; i < 10; i++)
            compute();
    }
    return NULL;
}

static void end_usual_turns(const char *line)
{
    usual_turns = 0;
    say("ended");
}

int main(int argc, char **argv)
{
    bool yields = strcmp(argv[1], "yield") == 0, naps = strcmp(argv[1], "nap") == 0;
    bool serves = strcmp(argv[1], "serve") == 0;
    if (yields || serves)
        keep_to_one_cpu();
    for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
        start_thread_named("busy",
                           yields   ? yielder
                           : naps   ? napper
                           : serves ? server
                                    : asker,
                           NULL);
    obey(end_usual_turns);
}
