/* One thread, as /proc/PID/task/TID shows it. A failed read means that the thread has gone. */
#pragma once

#include "arch/abi.h"

#include <stddef.h>
#include <sys/types.h>

enum { TASK_NAME_SIZE = 64, TASK_CHANNEL_SIZE = 64 };

typedef struct {
    int64_t run_ns;   /* on a CPU; lags by up to a scheduler tick while it runs */
    int64_t delay_ns; /* on a run queue; a wait is added only once it is over */
    int64_t arrivals; /* how often it has been put on a CPU */
} Schedstat;

/*
 * A kernel without CONFIG_SCHED_INFO has no such file, and one that has it switched off prints
 * zeros. A Schedstat is then put together from other files, at ten times the cost, and says less:
 * - `arrivals` still moves whenever a blocked thread may have run, but already when it is woken,
 *   and it does not tell a queued thread from a running one;
 * - `run_ns` may be whole hundredths of a second;
 * - `delay_ns` stays 0.
 */
bool kernel_has_schedstat();

typedef struct {
    bool runnable; /* the kernel says nothing more of a runnable thread */
    Syscall call;
    uint64_t sp, pc;
} TaskPosition;

/* The memory at a futex, which is far enough to reach any lock's owner. */
typedef struct {
    uint32_t word[5];
} LockWords;

typedef struct {
    char name[TASK_NAME_SIZE];
    char state; /* R, S, D, T, t, Z and so on */
    pid_t parent;
    bool is_kernel_thread;
    bool is_kernel_worker; /* io_uring's or vhost's: in the process, but never in its code */
    bool forked_without_exec;
    bool exiting;
    bool is_32_bit;
    bool is_real_time;
    int nice;
    unsigned cpu;         /* that it was last on */
    uint64_t start_stack; /* changes at an exec */
    uint64_t virtual_bytes;
    int64_t minor_faults, major_faults;
    int64_t user_ns, system_ns, start_ns; /* to 10 ms; the last by CLOCK_BOOTTIME */
} TaskStat;

typedef struct {
    char state;
    pid_t process, tracer;
    pid_t inner_id;                             /* its id in its own pid namespace */
    uid_t uids[3];                              /* real, effective, saved */
    uint64_t pending, blocked, ignored, caught; /* signal sets; see signal_bit */
    uint64_t capabilities, permitted_capabilities;
    int64_t voluntary_switches, involuntary_switches;
    bool has_seccomp, has_no_new_privileges;
} TaskStatus;

/* Totals of the completed read and write system calls, from the file `io`. */
typedef struct {
    int64_t read_bytes, written_bytes, read_calls, write_calls;
    int64_t storage_bytes; /* of those written, to files that a disk backs */
} TaskIo;

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The signals that the kernel discards when they are sent, unless the thread is traced. */
uint64_t task_status_get_discarded_signals(const TaskStatus *status);

bool schedstat_parse(const char *text, Schedstat *schedstat);
bool task_run_time_parse(const char *sched_text, int64_t *run_ns);
bool task_position_parse(const char *text, TaskPosition *position);
bool task_stat_parse(const char *text, TaskStat *stat);
bool task_status_parse(const char *text, TaskStatus *status);
bool task_io_parse(const char *text, TaskIo *io);

/* Reads a small file of the thread's into `buffer` as a string. Sets errno on failure. */
bool task_read_file(pid_t tid, const char *file, char *buffer, size_t size);
bool task_read_schedstat(pid_t tid, Schedstat *schedstat);
bool task_read_stat(pid_t tid, TaskStat *stat);
bool task_read_status(pid_t tid, TaskStatus *status);
bool task_read_io(pid_t tid, TaskIo *io);

/* Up to 10 ms too much. */
int64_t task_age_ns(const TaskStat *stat);

/*
 * The files that are read at every tick, kept open while descriptors last and opened for each
 * read after that. Each belongs to one thread.
 */
typedef enum {
    TASK_SCHEDSTAT,
    TASK_SYSCALL,
    TASK_STAT,
    TASK_CHILDREN,
    TASK_STATUS,
    TASK_SCHED,
    TASK_FILE_COUNT
} TaskFile;

typedef struct {
    pid_t pid, tid;
    int fds[TASK_FILE_COUNT];
} TaskFiles;

void task_files_init(TaskFiles *files, pid_t pid, pid_t tid);
void task_files_close(TaskFiles *files);
bool task_files_schedstat(TaskFiles *files, Schedstat *schedstat);
/* Always false if kernel_syscall_file_is_unsafe(). */
bool task_files_position(TaskFiles *files, TaskPosition *position);
bool task_files_stat(TaskFiles *files, TaskStat *stat);
bool task_files_status(TaskFiles *files, TaskStatus *status);

/*
 * Calls `visit` for each child process of this one thread, until it returns false. Where the kernel
 * lacks CONFIG_PROC_CHILDREN, it is for each child of the thread's process.
 */
void task_files_each_child(TaskFiles *files, bool (*visit)(pid_t child, void *data), void *data);
