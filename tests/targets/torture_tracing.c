/* Programs that behave differently when any of their threads is traced, whatever call it is in. */
#include "torture.h"

#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void forbid_restart_syscall(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* After a stop, the kernel would resume each of these with restart_syscall. */
static void wait_under_seccomp(Scenario *s)
{
    static int word;
    if (!s->sent++)
        forbid_restart_syscall();
    struct timespec time = as_timespec((1 + (int64_t)random_below(30)) * US);
    spin_ns((int64_t)random_below(5) * US);
    expect_result(s, nanosleep(&time, NULL), 0);
    expect_error(s, syscall(SYS_futex, &word, FUTEX_WAIT, 0, &time), ETIMEDOUT);
    expect_result(s, poll(NULL, 0, random_below(16) == 0), 0);
}

static void make_epoll(Scenario *s)
{
    signal(SIGHUP, SIG_IGN);
    s->fds[0] = epoll_create1(0);
}

static void wait_in_epoll(Scenario *s)
{
    struct epoll_event event;
    s->anomalies += epoll_wait(s->fds[0], &event, 1, 20) != 0;
}

/* Until then the main thread blocks signals to create threads, and none is discarded. */
static _Atomic bool is_computing;

static void compute(Scenario *s)
{
    is_computing = true;
    spin_ns(MS);
}

/* One is ignored by request, and the other by default. */
static void send_ignored_signal(Scenario *s)
{
    sleep_ns(100 * US);
    s->calls += is_computing && kill(getpid(), random_below(2) ? SIGHUP : SIGWINCH) == 0;
}

/* Its children outlive any limit on age, and exit while it computes. */
static void compute_beside_children(Scenario *s)
{
    enum { CHILD_COUNT = 64 };
    while (s->sent < CHILD_COUNT) {
        int64_t lifetime_ns = (random_below(64) ? 5 : 1200) * MS + (int64_t)random_below(MS);
        pid_t child = fork();
        if (child == 0) {
            sleep_ns(lifetime_ns);
            _exit(0);
        }
        s->sent += child > 0;
    }
    spin_ns(MS);
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0) {
        s->sent--;
        s->calls++;
    }
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"seccomp", NULL, wait_under_seccomp},
        {"ignored-signal", make_epoll, wait_in_epoll, send_ignored_signal, compute},
        {"ignored-sigchld", make_epoll, wait_in_epoll, compute_beside_children},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
