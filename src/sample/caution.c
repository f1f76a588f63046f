#include "sample/caution.h"

#include "base/clock.h"
#include "base/text.h"
#include "proc/access.h"
#include "proc/async_io.h"
#include "proc/process.h"
#include "sample/hazards.h"
#include "sample/position.h"
#include "sample/restarts.h"

#include <signal.h>

/* By this age, a thread has been found in its usual wait. */
constexpr int64_t NEW_THREAD_NS = 100 * NS_PER_MS;
constexpr int64_t DESCRIPTOR_SCAN_INTERVAL_NS = 250 * NS_PER_MS;
constexpr int64_t ASYNC_SCAN_INTERVAL_NS = 20 * NS_PER_MS;

enum { DESCRIPTOR_SCAN_SHARE = 200 };

/* A setuid program that is exec'd under an unprivileged tracer runs without its privilege. */
static bool may_exec_setuid(const Watched *thread, const ThreadIdentity *identity)
{
    static int privileged = -1;
    if (privileged < 0)
        privileged = access_is_privileged();
    return !privileged && thread->stat.forked_without_exec && identity->tid == identity->pid &&
           identity->is_young;
}

static bool has_new_thread(const Process *process)
{
    return clock_read_ns(CLOCK_BOOTTIME) - process->hazards.newest_thread_ns < NEW_THREAD_NS ||
           process_count_threads(process->pid) > g_hash_table_size(process->threads);
}

static bool note_child(pid_t child, void *has_child)
{
    *(bool *)has_child = true;
    return false;
}

/*
 * The kernel discards an ignored signal unless the thread that it is addressed to is traced: the
 * leader for a signal to the process, the parent for SIGCHLD. While that thread is in a stop, the
 * kernel wakes another for the signal, and dwell cannot repair the other's call.
 */
static StopVeto check_ignored_signals(Watched *thread, const ThreadIdentity *identity)
{
    bool is_leader = identity->tid == identity->pid, has_child = false;
    bool is_known = call_sites_has_interruptible_sibling(thread->process->hazards.sites, identity);
    if (!is_known && !(is_leader && has_new_thread(thread->process)))
        return VETO_NONE;
    TaskStatus status;
    task_files_each_child(&thread->files, note_child, &has_child);
    if ((!is_leader && !has_child) || !task_files_status(&thread->files, &status))
        return VETO_NONE;
    uint64_t signals = has_child ? signal_bit(SIGCHLD) & ~status.ignored : 0;
    /* A thread of which nothing is known yet counts only against signals that are expected. */
    if (is_leader)
        signals |=
            is_known ? UINT64_MAX : status.ignored & ~(signal_bit(SIGPIPE) | signal_bit(SIGXFSZ));
    if (!(signals & task_status_get_discarded_signals(&status)))
        return VETO_NONE;
    return is_known ? VETO_IGNORED_SIGNAL : VETO_PROBATION;
}

static bool may_read_device_asynchronously(Watched *thread, int64_t now_ns)
{
    ProcessHazards *hazards = &thread->process->hazards;
    if (now_ns >= hazards->descriptor_scan_ns) {
        int64_t start_ns = clock_now_ns();
        hazards->has_async_device =
            async_io_may_read_device(thread->files.tid, hazards->has_sqpoll);
        hazards->descriptor_scan_ns =
            start_ns +
            MAX((clock_now_ns() - start_ns) * DESCRIPTOR_SCAN_SHARE,
                hazards->uses_async_io ? ASYNC_SCAN_INTERVAL_NS : DESCRIPTOR_SCAN_INTERVAL_NS);
    }
    return hazards->has_async_device;
}

StopVeto caution_find_veto(Watched *thread, int64_t now_ns)
{
    /* A stop would truncate a worker's request, whose result goes to the program directly. */
    if (thread->stat.is_kernel_worker || (thread->stat.is_32_bit && !READS_COMPAT))
        return VETO_UNSUPPORTED;
    const ProcessHazards *hazards = &thread->process->hazards;
    ThreadIdentity identity = hazards_get_identity(thread);
    if (hazards->has_leak_sanitizer)
        return VETO_LEAK_SANITIZER;
    if (thread->copies_files || call_sites_may_truncate(hazards->sites, &identity))
        return VETO_TRUNCATION;
    if (restarts_may_be_in_call(thread))
        return VETO_RESTART_LOOP;
    if (may_exec_setuid(thread, &identity))
        return VETO_SETUID;
    return may_read_device_asynchronously(thread, now_ns)
               ? VETO_ASYNC_IO
               : check_ignored_signals(thread, &identity);
}

bool caution_allows_waking(Watched *thread)
{
    enum { TIMEOUT_ARGUMENT = 3 };
    const char *name = position_get_syscall(thread) ?: "";
    uint64_t timeout = thread->position.call.args[TIMEOUT_ARGUMENT];
    bool has_arguments = !position_is_opaque(thread);
    if (IS_AMONG(name, "ppoll", "select", "pselect6", "wait4", "waitid", "pause", "rt_sigsuspend",
                 "restart_syscall", "flock") ||
        (IS_AMONG(name, "epoll_wait", "epoll_pwait") && (int)timeout < 0) ||
        (strcmp(name, "futex") == 0 && has_arguments && !timeout))
        return true;
    /* These keep their deadline through restart_syscall, which dwell avoids under seccomp. */
    TaskStatus status;
    return IS_AMONG(name, "futex", "poll", "nanosleep", "clock_nanosleep") &&
           task_files_status(&thread->files, &status) && !status.has_seccomp;
}
