/* Signals, threads and children: each comes once, promptly, and with its usual effect. */
#include "torture.h"

#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { QUEUE_DEPTH = 64, PATIENCE_S = 20 };

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static bool wait_for(sem_t *semaphore)
{
    struct timespec deadline = as_timespec(now_ns() + 1000 * MS * PATIENCE_S);
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) == 0;
}

static Scenario *queue;
static sem_t queue_room;
static _Atomic pthread_t receiver;

static void take_queued(int number, siginfo_t *info, void *context)
{
    expect_result(queue, info->si_value.sival_int, (int)queue->received++);
    sem_post(&queue_room);
}

static void make_queue(Scenario *s)
{
    queue = s;
    sem_init(&queue_room, 0, QUEUE_DEPTH);
    handle(SIGRTMIN, take_queued);
}

static void receive_queued(Scenario *s)
{
    receiver = pthread_self();
    spin_ns(MS);
}

static void send_queued(Scenario *s)
{
    if (receiver && !wait_for(&queue_room))
        expect(s, 0, false);
    else if (receiver)
        pthread_sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = (int)s->sent++});
}

static sigjmp_buf recovery;
static volatile char *forbidden;
static void *volatile fault_address;

static void recover(int number, siginfo_t *info, void *context)
{
    fault_address = info->si_code == SEGV_ACCERR ? info->si_addr : NULL;
    siglongjmp(recovery, 1);
}

static void make_faults(Scenario *s)
{
    forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, recover);
}

static void fault(Scenario *s)
{
    volatile char *address = forbidden + s->calls % 4096;
    if (sigsetjmp(recovery, 1) == 0)
        *address = 1;
    expect(s, 0, fault_address == address);
}

static _Thread_local volatile sig_atomic_t handled;

static void count_signal(int number, siginfo_t *info, void *context)
{
    handled++;
}

static void await_profiling_timer(Scenario *s)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid();
    handle(SIGPROF, count_signal);
    must(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    handled = 0;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100 * US}, NULL);
    for (int64_t end = now_ns() + 1000 * MS * PATIENCE_S; !handled && now_ns() < end;)
        continue;
    timer_delete(timer);
    expect_result(s, handled, 1);
}

static sem_t listening;
static _Atomic pthread_t listener;

static void make_epoll(Scenario *s)
{
    s->fds[0] = epoll_create1(0);
}

static void make_interruption(Scenario *s)
{
    make_epoll(s);
    sem_init(&listening, 0, 0);
    handle(SIGUSR1, count_signal);
    struct sigaction action;
    sigaction(SIGUSR1, NULL, &action);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR1, &action, NULL);
}

/* A real signal's EINTR must not be repaired away. */
static void await_interruption(Scenario *s, int is_raw)
{
    sigset_t usr1, none;
    sigemptyset(&none);
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &usr1, NULL);
    listener = pthread_self();
    handled = 0;
    sem_post(&listening);
    struct epoll_event event;
    long result =
        is_raw ? syscall(SYS_epoll_pwait, s->fds[0], &event, 1, 1000 * PATIENCE_S, &none, _NSIG / 8)
               : epoll_pwait(s->fds[0], &event, 1, 1000 * PATIENCE_S, &none);
    expect(s, result, result == -1 && errno == EINTR && handled == 1);
}

/* On Arm, what tells a cut call from a handler's return depends on the code that makes the call. */
static void be_interrupted(Scenario *s)
{
    static char room[1 << 16];
    stack_t alternate = {room, random_below(2) ? SS_DISABLE : 0, sizeof room};
    sigaltstack(&alternate, NULL);
    await_interruption(s, random_below(2) != 0);
}

static void interrupt(Scenario *s)
{
    sem_wait(&listening);
    spin_ns((int64_t)random_below(20) * US);
    pthread_kill(listener, SIGUSR1);
}

/* The child waits for a word, since one that ends while popen has signals blocked wakes anyone. */
static void run_child(Scenario *s)
{
    FILE *child = popen("read word; exit 7", "w");
    must(child);
    fputs("go\n", child);
    fflush(child);
    spin_ns((int64_t)random_below(1000) * US);
    int status = pclose(child);
    expect(s, status, WEXITSTATUS(status) == 7);
}

/* The ignored SIGCHLD of another thread's child must not wake this one. */
static void sleep_beside_children(Scenario *s)
{
    struct epoll_event event;
    expect_result(s, epoll_wait(s->fds[0], &event, 1, 20), 0);
}

static void *give_back(void *value)
{
    return value;
}

static void make_thread(Scenario *s)
{
    pthread_t thread;
    void *value = NULL;
    expect(s, 0,
           pthread_create(&thread, NULL, give_back, s) == 0 && pthread_join(thread, &value) == 0 &&
               value == s);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"queued", make_queue, receive_queued, send_queued},
        {"segv", make_faults, fault},
        {"sigprof", NULL, await_profiling_timer},
        {"real-eintr", make_interruption, be_interrupted, interrupt},
        {"popen", make_epoll, run_child, sleep_beside_children},
        {"threads", NULL, make_thread},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
