#include "sample/position.h"

#include "base/clock.h"
#include "proc/kernel_version.h"

/* More CPU time than it takes to go from a stop back into the wait, even under emulation. */
constexpr int64_t RESTART_RUN_NS = NS_PER_MS;

/* Covers the innermost return addresses, which differ once the thread has left the wait. */
static guint hash_innermost_frames(Watched *thread, uint64_t sp)
{
    uint8_t bytes[256];
    size_t size = memory_read(&thread->process->memory, thread->files.tid, sp, bytes, sizeof bytes);
    g_autoptr(GBytes) frames = g_bytes_new_static(bytes, size);
    return g_bytes_hash(frames);
}

void position_note_stop(Watched *thread, const TaskPosition *position, const Schedstat *schedstat)
{
    if (kernel_syscall_file_is_unsafe())
        thread->stopped_wait = (StoppedWait){.position = *position,
                                             .schedstat = *schedstat,
                                             .hash = hash_innermost_frames(thread, position->sp)};
}

static bool is_in_stopped_wait(Watched *thread)
{
    const StoppedWait *wait = &thread->stopped_wait;
    Schedstat now;
    return wait->position.pc && task_files_schedstat(&thread->files, &now) &&
           now.arrivals <= wait->schedstat.arrivals + 1 &&
           now.run_ns - wait->schedstat.run_ns < RESTART_RUN_NS &&
           hash_innermost_frames(thread, wait->position.sp) == wait->hash;
}

static bool read_from_wait_channel(Watched *thread)
{
    char channel[TASK_CHANNEL_SIZE];
    TaskStat stat;
    /* The kernel shows start_stack only to those who may trace the thread. */
    if (!task_read_file(thread->files.tid, "wchan", channel, sizeof channel) ||
        !task_files_stat(&thread->files, &stat) || !stat.start_stack)
        return false;
    thread->position = (TaskPosition){.runnable = stat.state == 'R', .call.number = -1};
    thread->channel = wait_channel_classify(channel);
    thread->is_opaque = stat.state != 'S' || !thread->process || !is_in_stopped_wait(thread);
    if (!thread->is_opaque)
        thread->position = thread->stopped_wait.position;
    return true;
}

bool position_read(Watched *thread)
{
    return kernel_syscall_file_is_unsafe() ? read_from_wait_channel(thread)
                                           : task_files_position(&thread->files, &thread->position);
}

bool position_is_runnable(Watched *thread)
{
    TaskPosition position;
    TaskStat stat;
    return kernel_syscall_file_is_unsafe()
               ? task_files_stat(&thread->files, &stat) && stat.state == 'R'
               : task_files_position(&thread->files, &position) && position.runnable;
}

/* A 64-bit program may have code and a stack below 4 GiB. `stat` may predate an exec. */
const Abi *position_get_abi(const Watched *thread)
{
    bool is_low = thread->position.sp <= UINT32_MAX && thread->position.pc <= UINT32_MAX;
    return is_low && thread->stat.is_32_bit ? &abi_compat : &abi_native;
}

const char *position_get_syscall(const Watched *thread)
{
    if (position_is_opaque(thread))
        return thread->channel ? thread->channel->syscall : nullptr;
    return abi_syscall_name(position_get_abi(thread), &thread->position.call);
}
