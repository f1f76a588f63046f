#include "proc/task.h"

#include "base/clock.h"
#include "base/fd.h"
#include "proc/kernel_version.h"
#include "proc/parents.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { SCHEDSTAT_SIZE = 80, STAT_SIZE = 1024, STATUS_SIZE = 16384 };

static const char *const file_names[TASK_FILE_COUNT] = {"schedstat", "syscall", "stat",
                                                        "children",  "status",  "sched"};

/* Through task/, since /proc/TID/stat would add up the whole process. */
static int open_task_file(pid_t pid, pid_t tid, const char *file)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, file);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int fd, char *buffer, size_t size, off_t offset)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, buffer, size - 1, offset);
    buffer[MAX(length, 0)] = '\0';
    return length >= 0;
}

bool task_read_file(pid_t tid, const char *file, char *buffer, size_t size)
{
    g_auto(Fd) fd = open_task_file(tid, tid, file);
    return read_text(fd, buffer, size, 0);
}

bool task_read_stat(pid_t tid, TaskStat *stat)
{
    char text[STAT_SIZE];
    return task_read_file(tid, "stat", text, sizeof text) && task_stat_parse(text, stat);
}

bool task_read_status(pid_t tid, TaskStatus *status)
{
    char text[STATUS_SIZE];
    return task_read_file(tid, "status", text, sizeof text) && task_status_parse(text, status);
}

bool task_read_io(pid_t tid, TaskIo *io)
{
    char text[256];
    return task_read_file(tid, "io", text, sizeof text) && task_io_parse(text, io);
}

int64_t task_age_ns(const TaskStat *stat)
{
    return MAX(clock_read_ns(CLOCK_BOOTTIME) - stat->start_ns, 0);
}

void task_files_init(TaskFiles *files, pid_t pid, pid_t tid)
{
    *files = (TaskFiles){pid, tid, {[0 ... TASK_FILE_COUNT - 1] = -1}};
}

void task_files_close(TaskFiles *files)
{
    for (int i = 0; i < TASK_FILE_COUNT; i++)
        fd_close(&files->fds[i]);
}

/*
 * Descriptors are handed out lowest first, so the number says how many are in use. The top
 * quarter is left for everything else, and schedstat, which is read most, has first claim.
 */
static bool may_keep(int fd, TaskFile file)
{
    static thread_local struct rlimit limit;
    if (!limit.rlim_cur)
        getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd < limit.rlim_cur / 4 * (file == TASK_SCHEDSTAT ? 3 : 1);
}

static bool read_kept(TaskFiles *files, TaskFile file, char *buffer, size_t size, off_t offset)
{
    int *fd = &files->fds[file];
    if (*fd >= 0)
        return read_text(*fd, buffer, size, offset);
    *fd = open_task_file(files->pid, files->tid, file_names[file]);
    bool done = read_text(*fd, buffer, size, offset);
    if (!may_keep(*fd, file))
        fd_close(fd);
    return done;
}

static gpointer probe_schedstat(gpointer unused)
{
    char text[SCHEDSTAT_SIZE];
    Schedstat own;
    return GINT_TO_POINTER(task_read_file(gettid(), "schedstat", text, sizeof text) &&
                           schedstat_parse(text, &own) && own.arrivals > 0);
}

bool kernel_has_schedstat()
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, probe_schedstat, nullptr) != nullptr;
}

/* `sched` is exact, but came with CONFIG_SCHED_DEBUG only. */
static bool read_run_time(TaskFiles *files, int64_t *run_ns)
{
    char text[STAT_SIZE];
    if (read_kept(files, TASK_SCHED, text, sizeof text, 0) && task_run_time_parse(text, run_ns))
        return true;
    TaskStat stat;
    if (!task_files_stat(files, &stat))
        return false;
    *run_ns = stat.user_ns + stat.system_ns;
    return true;
}

bool task_files_status(TaskFiles *files, TaskStatus *status)
{
    char text[STATUS_SIZE];
    return read_kept(files, TASK_STATUS, text, sizeof text, 0) && task_status_parse(text, status);
}

static bool imitate_schedstat(TaskFiles *files, Schedstat *schedstat)
{
    TaskStatus status;
    if (!task_files_status(files, &status))
        return false;
    /* A switch is counted as the thread leaves its CPU, which one that runs on may never do. */
    *schedstat = (Schedstat){.arrivals = status.voluntary_switches + status.involuntary_switches +
                                         (status.state == 'R')};
    return read_run_time(files, &schedstat->run_ns);
}

bool task_files_schedstat(TaskFiles *files, Schedstat *schedstat)
{
    char text[SCHEDSTAT_SIZE];
    if (!kernel_has_schedstat())
        return imitate_schedstat(files, schedstat);
    return read_kept(files, TASK_SCHEDSTAT, text, sizeof text, 0) &&
           schedstat_parse(text, schedstat);
}

bool task_read_schedstat(pid_t tid, Schedstat *schedstat)
{
    TaskFiles files;
    task_files_init(&files, tid, tid);
    bool done = task_files_schedstat(&files, schedstat);
    task_files_close(&files);
    return done;
}

bool task_files_position(TaskFiles *files, TaskPosition *position)
{
    char text[256];
    return !kernel_syscall_file_is_unsafe() &&
           read_kept(files, TASK_SYSCALL, text, sizeof text, 0) &&
           task_position_parse(text, position);
}

bool task_files_stat(TaskFiles *files, TaskStat *stat)
{
    char text[STAT_SIZE];
    return read_kept(files, TASK_STAT, text, sizeof text, 0) && task_stat_parse(text, stat);
}

static gpointer probe_children(gpointer unused)
{
    char text[2];
    return GINT_TO_POINTER(task_read_file(gettid(), "children", text, sizeof text));
}

static bool kernel_lists_children()
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, probe_children, nullptr) != nullptr;
}

void task_files_each_child(TaskFiles *files, bool (*visit)(pid_t child, void *data), void *data)
{
    char text[4096];
    off_t offset = 0;
    if (!kernel_lists_children()) {
        parents_each_child(files->pid, visit, data);
        return;
    }
    while (read_kept(files, TASK_CHILDREN, text, sizeof text, offset)) {
        /* Each id ends in a space, so one that the buffer cut is left for the next read. */
        char *next = text, *end = nullptr;
        for (long child; (child = strtol(next, &end, 10)) > 0 && *end == ' '; next = end + 1)
            if (!visit((pid_t)child, data))
                return;
        if (next - text < (ptrdiff_t)sizeof text / 2)
            return;
        offset += next - text;
    }
}
