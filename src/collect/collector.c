#include "collect/collector.h"

#include "base/fd.h"
#include "collect/recorder.h"
#include "proc/process.h"
#include "sample/feed.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { HEAP_STEP = 8 << 20 };

static SamplerSetup setup;
static _Atomic pid_t sampler_tid;

/*
 * The other threads read the target's files, and one that is truncated or malformed can crash
 * them. The process then lives on until the sampler has released every thread.
 */
static void die_after_sampler(int number)
{
    setup.abandon = true;
    while (gettid() != sampler_tid && !setup.has_returned)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, nullptr);
    raise(number);
}

static void take_over_signals()
{
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGABRT, 0}; *fault; fault++) {
        sigdelset(&blocked, *fault);
        struct sigaction action = {.sa_handler = die_after_sampler, .sa_flags = SA_RESETHAND};
        struct sigaction before;
        /* A sanitizer's handler says more. */
        if (sigaction(*fault, nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(*fault, &action, nullptr);
    }
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

/* Once there are threads, each growth of the descriptor table stalls for milliseconds. */
static void make_room_for_files()
{
    enum { AMPLE = 1 << 15 };
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    close(dup2(STDIN_FILENO, (int)MIN(files.rlim_max, AMPLE) - 1));
}

static gpointer run_sampler(gpointer unused)
{
    sampler_tid = gettid();
    sampler_run(&setup);
    return nullptr;
}

void collector_run(int socket, pid_t front, const Launch *launch)
{
    setpgid(0, 0);
    setup = (SamplerSetup){.socket = socket, .front = front};
    setup.keeper = launch ? launch_fork_keeper(launch) : 0;
    fd_keep_only(&socket, 1);
    take_over_signals();
    prctl(PR_SET_NAME, COLLECTOR_NAME);
    make_room_for_files();
    /* Or a thread's heap would grow by a page at a time, with a system call for each. */
    mallopt(M_TOP_PAD, HEAP_STEP);

    setup.ring = ring_new(FEED_CAPACITY);
    GThread *sampler = g_thread_new(COLLECTOR_NAME, run_sampler, nullptr);
    /* The recorder and the namer are in no hurry, and should not preempt the target on waking. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
    recorder_run(&setup);
    g_thread_join(sampler);
    ring_free(setup.ring);
}
