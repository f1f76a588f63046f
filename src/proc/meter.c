#include "proc/meter.h"

#include "base/clock.h"
#include "proc/process.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Schedstat schedstat;
    int64_t voluntary, involuntary;
} ThreadTotals;

struct Meter {
    pid_t pid;
    Use totals;          /* of the whole process, at the last reading */
    GHashTable *threads; /* tid -> ThreadTotals */
};

static GHashTable *threads_new()
{
    return g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
}

Meter *meter_new(pid_t pid)
{
    return g_memdup2(&(Meter){.pid = pid, .threads = threads_new()}, sizeof(Meter));
}

void meter_free(Meter *meter)
{
    g_hash_table_unref(meter->threads);
    g_free(meter);
}

/* Outside task/, the kernel adds up all threads, the ended ones too. */
static char *read_process_file(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    char *text = nullptr;
    return g_file_get_contents(path, &text, nullptr, nullptr) ? g_steal_pointer(&text) : nullptr;
}

static double io_total(const char *text, const char *key)
{
    const char *line = text ? strstr(text, key) : nullptr;
    return line ? g_ascii_strtod(line + strlen(key), nullptr) : NAN;
}

static bool read_totals(pid_t pid, Use *totals)
{
    clockid_t clock = 0;
    TaskStat stat;
    g_autofree char *text = read_process_file(pid, "stat"), *io = read_process_file(pid, "io");
    if (!text || !task_stat_parse(text, &stat) || clock_getcpuclockid(pid, &clock) != 0)
        return false;
    *totals = (Use){
        (double)clock_now_ns() / 1e9,
        {[USED_CPU] = (double)clock_read_ns(clock) / 1e9,
         [USED_SYSTEM] = (double)stat.system_ns / 1e9,
         [USED_QUEUE] = kernel_has_schedstat() ? 0 : NAN,
         [USED_MINOR_FAULTS] = (double)stat.minor_faults,
         [USED_MAJOR_FAULTS] = (double)stat.major_faults,
         [USED_CALLS] = io_total(io, "syscr:") + io_total(io, "syscw:"),
         [USED_BYTES] = io_total(io, "rchar:") + io_total(io, "wchar:")},
    };
    return true;
}

/* `before` is nullptr for a thread that is new, all of whose counts then fall in this reading. */
static bool read_thread(pid_t tid, const ThreadTotals *before, ThreadTotals *now, Use *use,
                        GArray *threads)
{
    if (!task_read_schedstat(tid, &now->schedstat))
        return false;
    if (before && memcmp(&before->schedstat, &now->schedstat, sizeof now->schedstat) == 0) {
        *now = *before;
        return true;
    }
    TaskStatus status;
    if (!task_read_status(tid, &status))
        return false;
    now->voluntary = status.voluntary_switches;
    now->involuntary = status.involuntary_switches;
    /* Counts that fall belong to another thread, which has been given the same id. */
    bool is_same = before && now->schedstat.run_ns >= before->schedstat.run_ns &&
                   now->schedstat.delay_ns >= before->schedstat.delay_ns &&
                   now->voluntary >= before->voluntary && now->involuntary >= before->involuntary;
    ThreadTotals start = is_same ? *before : (ThreadTotals){};
    ThreadUse own = {.tid = tid,
                     .cpu = (double)(now->schedstat.run_ns - start.schedstat.run_ns) / 1e9,
                     .queue = (double)(now->schedstat.delay_ns - start.schedstat.delay_ns) / 1e9};
    own.queue = kernel_has_schedstat() ? own.queue : NAN;
    use->amounts[USED_QUEUE] += own.queue;
    use->amounts[USED_VOLUNTARY] += (double)(now->voluntary - start.voluntary);
    use->amounts[USED_INVOLUNTARY] += (double)(now->involuntary - start.involuntary);
    TaskStat stat;
    if (threads && is_same && task_read_stat(tid, &stat)) {
        g_strlcpy(own.name, stat.name, sizeof own.name);
        g_array_append_val(threads, own);
    }
    return true;
}

bool meter_read(Meter *meter, Use *use, GArray *threads)
{
    Use totals;
    if (!read_totals(meter->pid, &totals))
        return false;
    use->seconds = totals.seconds - meter->totals.seconds;
    for (int i = 0; i < USED_COUNT; i++)
        use->amounts[i] = totals.amounts[i] - meter->totals.amounts[i];
    meter->totals = totals;

    g_autoptr(GHashTable) earlier = meter->threads;
    meter->threads = threads_new();
    g_autoptr(GArray) tids = process_list_threads(meter->pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        ThreadTotals now;
        if (read_thread(tid, g_hash_table_lookup(earlier, GINT_TO_POINTER(tid)), &now, use,
                        threads))
            g_hash_table_insert(meter->threads, GINT_TO_POINTER(tid), g_memdup2(&now, sizeof now));
    }
    return process_live_thread(meter->pid) != 0;
}
