/* The text formats of a thread's /proc files. The target chooses the name within them. */
#include "base/clock.h"
#include "proc/task.h"

#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Task flags, from the kernel's include/linux/sched.h. */
enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_FORKNOEXEC = 0x40,
    PF_USER_WORKER = 0x4000,
    PF_KTHREAD = 0x200000
};

/* Reads up to `max` numbers, and says how many there were. */
static size_t parse_numbers(const char *text, int base, uint64_t *numbers, size_t max)
{
    size_t count = 0;
    for (char *end = nullptr; count < max; text = end) {
        uint64_t number = strtoull(text, &end, base);
        if (end == text)
            break;
        numbers[count++] = number;
    }
    return count;
}

bool schedstat_parse(const char *text, Schedstat *schedstat)
{
    uint64_t fields[3];
    if (parse_numbers(text, 10, fields, 3) != 3)
        return false;
    *schedstat = (Schedstat){(int64_t)fields[0], (int64_t)fields[1], (int64_t)fields[2]};
    return true;
}

bool task_run_time_parse(const char *sched_text, int64_t *run_ns)
{
    /* Milliseconds, with six decimals. The key is too long to hide in the thread's name. */
    const char *line = strstr(sched_text, "\nse.sum_exec_runtime ");
    const char *colon = line ? strchr(line, ':') : nullptr,
               *point = colon ? strchr(colon, '.') : nullptr;
    uint64_t whole = 0, part = 0;
    if (!point || !parse_numbers(colon + 1, 10, &whole, 1) ||
        !parse_numbers(point + 1, 10, &part, 1))
        return false;
    *run_ns = (int64_t)(whole * 1000000 + part);
    return true;
}

bool task_position_parse(const char *text, TaskPosition *position)
{
    *position = (TaskPosition){.runnable = g_str_has_prefix(text, "running"), .call.number = -1};
    if (position->runnable)
        return true;
    uint64_t fields[SYSCALL_ARG_COUNT + 3];
    size_t count = parse_numbers(text, 0, fields, G_N_ELEMENTS(fields));
    if (count != 3 && count != G_N_ELEMENTS(fields))
        return false;
    if (count > 3) {
        position->call.number = (long)fields[0];
        memcpy(position->call.args, &fields[1], sizeof position->call.args);
    }
    position->sp = fields[count - 2];
    position->pc = fields[count - 1];
    return true;
}

static int64_t ticks_to_ns(uint64_t ticks)
{
    return (int64_t)(ticks * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK)));
}

/* Older kernels use these flags for other things, but a worker also blocks every signal. */
static bool is_kernel_worker(uint64_t flags, uint64_t first_31_blocked)
{
    return (flags & (PF_IO_WORKER | PF_USER_WORKER)) &&
           (first_31_blocked | signal_bit(SIGKILL) | signal_bit(SIGSTOP)) == INT32_MAX;
}

bool task_stat_parse(const char *text, TaskStat *stat)
{
    /* Field numbers as in proc(5). */
    enum {
        PPID = 4,
        FLAGS = 9,
        MINFLT,
        MAJFLT = 12,
        UTIME = 14,
        STIME,
        NICE = 19,
        STARTTIME = 22,
        VSIZE,
        STARTSTACK = 28,
        BLOCKED = 32,
        PROCESSOR = 39,
        RT_PRIORITY
    };

    /* The name may hold anything, parentheses too; nothing after it can. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t fields[RT_PRIORITY + 1] = {};
    if (parse_numbers(close + 3, 10, &fields[PPID], RT_PRIORITY - PPID + 1) <= STARTTIME - PPID)
        return false;
    *stat = (TaskStat){
        .state = close[2],
        .parent = (pid_t)fields[PPID],
        .is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
        .is_kernel_worker = is_kernel_worker(fields[FLAGS], fields[BLOCKED]),
        .forked_without_exec = fields[FLAGS] & PF_FORKNOEXEC,
        .exiting = fields[FLAGS] & PF_EXITING,
        .is_32_bit = fields[STARTSTACK] && fields[STARTSTACK] <= UINT32_MAX,
        .is_real_time = fields[RT_PRIORITY],
        .nice = (int)fields[NICE],
        .cpu = (unsigned)fields[PROCESSOR],
        .start_stack = fields[STARTSTACK],
        .virtual_bytes = fields[VSIZE],
        .minor_faults = (int64_t)fields[MINFLT],
        .major_faults = (int64_t)fields[MAJFLT],
        .user_ns = ticks_to_ns(fields[UTIME]),
        .system_ns = ticks_to_ns(fields[STIME]),
        .start_ns = ticks_to_ns(fields[STARTTIME]),
    };
    memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
    return true;
}

/* The kernel escapes newlines in the name here, so a key at the start of a line is its own. */
static size_t status_numbers(const char *text, const char *key, int base, uint64_t *numbers,
                             size_t max)
{
    const char *line = strstr(text, key);
    return line ? parse_numbers(line + strlen(key), base, numbers, max) : 0;
}

static uint64_t status_number(const char *text, const char *key, int base)
{
    uint64_t number = 0;
    status_numbers(text, key, base, &number, 1);
    return number;
}

bool task_status_parse(const char *text, TaskStatus *status)
{
    enum { MAX_NAMESPACE_DEPTH = 33 };
    uint64_t uids[3], ids[MAX_NAMESPACE_DEPTH];
    if (status_numbers(text, "\nUid:", 10, uids, 3) != 3)
        return false;
    size_t depth = status_numbers(text, "\nNSpid:", 10, ids, G_N_ELEMENTS(ids));
    const char *state = strstr(text, "\nState:\t");
    *status = (TaskStatus){
        .state = (char)(state ? state[strlen("\nState:\t")] : '?'),
        .process = (pid_t)status_number(text, "\nTgid:", 10),
        .tracer = (pid_t)status_number(text, "\nTracerPid:", 10),
        .inner_id = (pid_t)(depth ? ids[depth - 1] : status_number(text, "\nPid:", 10)),
        .uids = {(uid_t)uids[0], (uid_t)uids[1], (uid_t)uids[2]},
        .pending = status_number(text, "\nSigPnd:", 16) | status_number(text, "\nShdPnd:", 16),
        .blocked = status_number(text, "\nSigBlk:", 16),
        .ignored = status_number(text, "\nSigIgn:", 16),
        .caught = status_number(text, "\nSigCgt:", 16),
        .capabilities = status_number(text, "\nCapEff:", 16),
        .permitted_capabilities = status_number(text, "\nCapPrm:", 16),
        .voluntary_switches = (int64_t)status_number(text, "\nvoluntary_ctxt_switches:", 10),
        .involuntary_switches = (int64_t)status_number(text, "\nnonvoluntary_ctxt_switches:", 10),
        .has_seccomp = status_number(text, "\nSeccomp:", 10) != 0,
        .has_no_new_privileges = status_number(text, "\nNoNewPrivs:", 10) != 0,
    };
    return true;
}

uint64_t task_status_get_discarded_signals(const TaskStatus *status)
{
    uint64_t ignored_by_default =
        signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);
    return (status->ignored | (ignored_by_default & ~status->caught)) & ~status->blocked;
}

bool task_io_parse(const char *text, TaskIo *io)
{
    *io = (TaskIo){.read_bytes = (int64_t)status_number(text, "rchar:", 10),
                   .written_bytes = (int64_t)status_number(text, "wchar:", 10),
                   .read_calls = (int64_t)status_number(text, "syscr:", 10),
                   .write_calls = (int64_t)status_number(text, "syscw:", 10),
                   .storage_bytes = (int64_t)status_number(text, "\nwrite_bytes:", 10)};
    return strstr(text, "syscw:") != nullptr;
}
