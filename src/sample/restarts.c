#include "sample/restarts.h"

#include "base/clock.h"

#include <linux/kvm.h>
#include <string.h>

enum { MAX_RESTARTS = 3 };

/* These may run in the kernel for ever, polling or as a guest, and lose nothing by a restart. */
static bool keeps_its_progress(const char *name, const Syscall *call)
{
    return g_str_has_prefix(name, "epoll_") || strcmp(name, "io_uring_enter") == 0 ||
           (strcmp(name, "ioctl") == 0 && (uint32_t)call->args[1] == KVM_RUN);
}

/*
 * Some calls throw their work away at a signal, as fallocate does on tmpfs. One that takes longer
 * than a tick would never end. It differs from a wait in that it has not slept between the stops,
 * and from a loop of reads in that only the interrupted ones have returned.
 */
void restarts_note(Watched *thread, const char *name, const Syscall *call)
{
    Restarts *restarts = &thread->restarts;
    TaskStatus status;
    TaskStat stat;
    TaskIo io = {};
    if ((name && keeps_its_progress(name, call)) || !task_files_status(&thread->files, &status))
        return;
    task_read_io(thread->files.tid, &io);
    bool is_again = status.voluntary_switches <= restarts->switches + 1 &&
                    io.read_calls <= restarts->read_calls + 2;
    *restarts = (Restarts){.count = is_again ? restarts->count + 1 : 1,
                           .switches = status.voluntary_switches,
                           .read_calls = io.read_calls,
                           .call = call->number};
    if (restarts->count >= MAX_RESTARTS && task_files_stat(&thread->files, &stat)) {
        restarts->user_ns = stat.user_ns;
        restarts->system_ns = stat.system_ns;
    }
}

/* Only a stop could say for sure. The margin is for the kernel's rough split of CPU time. */
bool restarts_may_be_in_call(Watched *thread)
{
    enum { SYSTEM_MARGIN = 8 };
    Restarts *restarts = &thread->restarts;
    TaskIo io;
    if (restarts->count < MAX_RESTARTS)
        return false;
    int64_t system_ns = MAX(thread->stat.system_ns - restarts->system_ns, 0);
    if (thread->stat.user_ns - restarts->user_ns > 20 * NS_PER_MS + system_ns / SYSTEM_MARGIN ||
        (thread->is_blocked && thread->blocked_call != restarts->call) ||
        (task_read_io(thread->files.tid, &io) && io.read_calls > restarts->read_calls))
        restarts->count = 0;
    return restarts->count;
}
