#include "trace/hold.h"

#include "base/signals.h"
#include "trace/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* WNOWAIT leaves a signal with its thread, so that it is not lost if dwell dies just now. */
enum { PEEK = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL };

typedef enum { EVENT_INTERRUPT, EVENT_JOB_STOP, EVENT_SIGNAL, EVENT_EXEC, EVENT_DEATH } EventKind;

typedef struct {
    EventKind kind;
    int signal; /* to pass on; 0 unless the kind is EVENT_SIGNAL */
} Event;

static GQueue in_flight = G_QUEUE_INIT;
/* The ids of threads that were killed before they could be let go. */
static GSList *dying;

static Hold *hold_of(GList *link)
{
    return (Hold *)((char *)link - offsetof(Hold, link));
}

static Event classify(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED || info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        return (Event){EVENT_DEATH, 0};
    int signal = info->si_status & 0xff;
    if (info->si_status >> 8 == PTRACE_EVENT_EXEC)
        return (Event){EVENT_EXEC, 0};
    if (info->si_status >> 8 == PTRACE_EVENT_STOP)
        return (Event){signal == SIGTRAP ? EVENT_INTERRUPT : EVENT_JOB_STOP, 0};
    return (Event){EVENT_SIGNAL, signal};
}

/* Until its tracer has waited for it, a dead thread's real parent hears nothing. */
static void reap(pid_t tid)
{
    siginfo_t info;
    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
}

/* False if the thread is not traced. */
static bool reap_if_dead(pid_t tid)
{
    siginfo_t info = {};
    bool is_traced = waitid(P_PID, (id_t)tid, &info, PEEK) == 0;
    if (info.si_pid && classify(&info).kind == EVENT_DEATH)
        reap(info.si_pid);
    return is_traced;
}

static void reap_the_dead(int signal)
{
    int saved_errno = errno;
    for (GList *link = in_flight.head; link; link = link->next)
        reap_if_dead(hold_of(link)->tracee.tid);
    for (GSList *link = dying; link; link = link->next)
        reap_if_dead(GPOINTER_TO_INT(link->data));
    errno = saved_errno;
}

/* Never PTRACE_CONT, which would undo a Ctrl-Z. It fails if the thread was killed in its stop. */
static void detach(pid_t tid, int signal)
{
    if (ptrace(PTRACE_DETACH, tid, nullptr, GINT_TO_POINTER(signal)) != 0)
        dying = g_slist_prepend(dying, GINT_TO_POINTER(tid));
}

void hold_signal_stops(bool wanted)
{
    static int current = -1;
    struct sigaction action = {.sa_handler = reap_the_dead,
                               .sa_flags = SA_RESTART | (wanted ? 0 : SA_NOCLDSTOP)};
    if (current != wanted)
        sigaction(SIGCHLD, &action, nullptr);
    current = wanted;
}

void hold_rehearse(pid_t tid)
{
    watchdog_reset();
    /* Neither does anything, since the thread is not traced. */
    Machine machine;
    siginfo_t info;
    waitid(P_ALL, 0, &info, PEEK | __WNOTHREAD);
    machine_read(tid, &machine);
}

/*
 * SEIZE waits for an exec in progress, and the exec waits until we have reaped the siblings that
 * it has killed. So while other threads are seized, their deaths must be able to break in.
 */
static bool seize(pid_t tid)
{
    sigset_t deaths = SIGNAL_SET(SIGCHLD);
    while (dying && !reap_if_dead(GPOINTER_TO_INT(dying->data)))
        dying = g_slist_delete_link(dying, dying);
    bool exposed = in_flight.length > 0 || dying;
    if (exposed)
        pthread_sigmask(SIG_UNBLOCK, &deaths, nullptr);
    /* If the interrupt is late, a program that is exec'd meanwhile must not start: see setuid.h. */
    bool seized = ptrace(PTRACE_SEIZE, tid, nullptr, GINT_TO_POINTER(PTRACE_O_TRACEEXEC)) == 0;
    if (seized)
        ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
    if (exposed)
        pthread_sigmask(SIG_BLOCK, &deaths, nullptr);
    return seized;
}

bool hold_request(Hold *hold, pid_t pid, pid_t tid, void *owner)
{
    if (!watchdog_reset() || !seize(tid))
        return false;
    hold->is_active = true;
    hold->tracee.pid = pid;
    hold->tracee.tid = tid;
    hold->link = (GList){.data = owner};
    g_queue_push_tail_link(&in_flight, &hold->link);
    return true;
}

void hold_forget(Hold *hold)
{
    if (hold->is_active)
        g_queue_unlink(&in_flight, &hold->link);
    hold->is_active = false;
}

static void serve_stop(Hold *hold, Event event, const HoldHandler *handler)
{
    Tracee *tracee = &hold->tracee;
    tracee->memory = nullptr;
    tracee->blocked_argument = (FirstArgument){};
    handler->stopping(hold, handler->data);
    if (!machine_read(tracee->tid, &tracee->machine))
        return; /* it has been killed, which the next event will say */
    handler->stopped(hold, handler->data);
    tracee->signal = event.signal;
    tracee->is_job_stopped |= event.kind == EVENT_JOB_STOP;
    Repair repair = repair_syscall(tracee);
    detach(tracee->tid, event.signal);
    hold_forget(hold);
    handler->released(hold, repair, handler->data);
}

bool hold_serve_one(const HoldHandler *handler)
{
    if (in_flight.length)
        watchdog_reset();
    siginfo_t info = {};
    if (waitid(P_ALL, 0, &info, PEEK | __WNOTHREAD) != 0 || !info.si_pid)
        return false;
    Event event = classify(&info);
    /* Until this event is consumed, requests fail for a thread that has taken its leader's id. */
    if (event.kind == EVENT_EXEC)
        waitid(P_PID, (id_t)info.si_pid, &(siginfo_t){}, WSTOPPED | WNOHANG | __WALL);
    GList *link = in_flight.head;
    while (link && hold_of(link)->tracee.tid != info.si_pid)
        link = link->next;
    Hold *hold = link ? hold_of(link) : nullptr;

    if (event.kind == EVENT_DEATH) {
        reap(info.si_pid);
        if (hold)
            hold_forget(hold);
    } else if (!hold) {
        /* A thread that exec'd while seized, and now reports under its leader's id. */
        detach(info.si_pid, event.signal);
    } else if (event.kind == EVENT_EXEC) {
        /* It is still within execve, and now stops again before the program's first instruction. */
        ptrace(PTRACE_INTERRUPT, info.si_pid, nullptr, nullptr);
        ptrace(PTRACE_CONT, info.si_pid, nullptr, nullptr);
    } else {
        serve_stop(hold, event, handler);
    }
    return true;
}

const GQueue *hold_in_flight()
{
    return &in_flight;
}

void hold_verify(Hold *hold)
{
    siginfo_t info;
    if (hold->is_active && waitid(P_PID, (id_t)hold->tracee.tid, &info, PEEK | __WNOTHREAD) != 0)
        hold_forget(hold);
}
