#include "import/infer.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { FRAMES_TO_SEARCH = 7 };

/* The C library's calls that block as a rule, by the kernel's names for them. */
static const char *const blocking_calls[] = {
    "read",       "readv",           "pread64",   "write",      "writev",       "pwrite64",
    "fsync",      "fdatasync",       "recv",      "recvfrom",   "recvmsg",      "send",
    "sendto",     "sendmsg",         "accept",    "accept4",    "connect",      "poll",
    "ppoll",      "select",          "pselect",   "epoll_wait", "epoll_pwait",  "epoll_pwait2",
    "nanosleep",  "clock_nanosleep", "pause",     "sigwait",    "sigwaitinfo",  "sigtimedwait",
    "sigsuspend", "wait4",           "waitpid",   "waitid",     "io_getevents", "io_uring_enter",
    "msgrcv",     "semop",           "semtimedop"};

static const struct {
    const char *pattern;
    WaitKind kind;
} waiters[] = {
    {"pthread_cond_*wait*", WAIT_CONDITION},    {"pthread_mutex_*lock*", WAIT_MUTEX},
    {"pthread_rwlock_*[dr]lock*", WAIT_RWLOCK}, {"pthread_*join*", WAIT_JOIN},
    {"pthread_barrier_wait", WAIT_BARRIER},     {"sem_*wait*", WAIT_SEMAPHORE},
    {"new_sem_wait*", WAIT_SEMAPHORE},
};

/* `__GI___libc_read` is `read`. */
static const char *plain_name(const LogFrame *frame)
{
    const char *name = frame->name + strspn(frame->name, "_");
    if (g_str_has_prefix(name, "GI_"))
        name += strlen("GI") + strspn(name + strlen("GI"), "_");
    return g_str_has_prefix(name, "libc_") ? name + strlen("libc_") : name;
}

static WaitKind kind_of_waiter(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waiters); i++)
        if (fnmatch(waiters[i].pattern, name, 0) == 0)
            return waiters[i].kind;
    return WAIT_NONE;
}

Inference infer_wait(const LogFrame *frames, guint count)
{
    /* These make the call for the frame above them. */
    while (count > 1 && (strstr(frames->name, "syscall_cancel") ||
                         g_str_equal(frames->name, "__kernel_vsyscall"))) {
        frames++;
        count--;
    }
    const char *leaf = plain_name(frames);
    for (size_t i = 0; i < G_N_ELEMENTS(blocking_calls); i++)
        if (strcmp(leaf, blocking_calls[i]) == 0)
            return (Inference){blocking_calls[i], WAIT_NONE};
    if (IS_AMONG(leaf, "syscall", "liburing::??", "libaio::??"))
        return (Inference){"", WAIT_NONE};

    if (fnmatch("futex_*wait*", leaf, 0) != 0 && !g_str_has_prefix(leaf, "lll_lock_wait") &&
        !g_str_has_prefix(leaf, "do_futex_wait")) {
        /* A thread that is in the locking function itself is taking a free mutex, or spinning. */
        WaitKind kind = kind_of_waiter(leaf);
        return kind && kind != WAIT_MUTEX ? (Inference){"futex", kind} : (Inference){};
    }
    WaitKind kind = WAIT_NONE;
    for (guint i = 1; i < MIN(count, FRAMES_TO_SEARCH) && !kind; i++)
        kind = kind_of_waiter(plain_name(&frames[i]));
    return (Inference){"futex", kind ?: WAIT_FUTEX};
}
