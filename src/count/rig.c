#include "count/rig.h"

#include "proc/process.h"

#include <unistd.h>

/*
 * A thread that starts while they are being opened may have been missed, or may be counted twice.
 */
enum { MAX_OPENING_TRIES = 3 };
enum { RING_BYTES = 8 << 20 };

static bool add_pid(pid_t pid, void *pids)
{
    return g_array_append_val((GArray *)pids, pid) != nullptr;
}

static GArray *list_threads(const Rig *rig, pid_t pid)
{
    g_autoptr(GArray) pids =
        pid ? g_array_append_vals(g_array_new(FALSE, FALSE, sizeof pid), &pid, 1)
            : g_array_copy(rig->roots);
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint i = 0; i < pids->len; i++) {
        pid_t process = g_array_index(pids, pid_t, i);
        if ((process == getpid() && i) || !g_hash_table_add(seen, GINT_TO_POINTER(process)))
            continue;
        g_autoptr(GArray) own = process_list_threads(process);
        g_array_append_vals(tids, own->data, own->len);
        for (guint j = 0; rig->follows && process != getpid() && j < own->len; j++) {
            TaskFiles files;
            task_files_init(&files, process, g_array_index(own, pid_t, j));
            task_files_each_child(&files, add_pid, pids);
            task_files_close(&files);
        }
    }
    return tids;
}

static bool has_newcomer(const GArray *before, const GArray *after)
{
    g_autoptr(GHashTable) known = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < before->len; i++)
        g_hash_table_add(known, GINT_TO_POINTER(g_array_index(before, pid_t, i)));
    for (guint i = 0; i < after->len; i++)
        if (!g_hash_table_contains(known, GINT_TO_POINTER(g_array_index(after, pid_t, i))))
            return true;
    return false;
}

static bool open_for(Rig *rig, PerfCounter *counter, GArray *tids, const char *rule, GError **error)
{
    rig->rings = rig->rings ?: perf_rings_new(RING_BYTES, error);
    return rig->rings &&
           perf_counter_open(counter, rig->rings, &(PerfScope){tids, rig->follows, rule}, error);
}

bool rig_prepare(Rig *rig, PerfCounter *counter, pid_t pid, const char *rule, GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(GArray) before = list_threads(rig, pid);
        if (!open_for(rig, counter, before, rule, error))
            return false;
        g_autoptr(GArray) after = list_threads(rig, pid);
        if (!has_newcomer(before, after))
            break;
        if (tries == MAX_OPENING_TRIES) {
            if (!rig->has_warned)
                rig_tell(rig, "threads keep starting, so one that began just as counting did may "
                              "be left out of the counts");
            rig->has_warned = true;
            break;
        }
        perf_counter_close(counter);
    }
    return true;
}

bool rig_open(Rig *rig, PerfCounter *counter, pid_t pid, const char *rule, GError **error)
{
    bool is_open = rig_prepare(rig, counter, pid, rule, error);
    perf_counter_start(counter);
    return is_open;
}

bool rig_open_everywhere(Rig *rig, PerfCounter *counter, GError **error)
{
    g_autoptr(GArray) all =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), &(pid_t){-1}, 1);
    bool is_open = open_for(rig, counter, all, nullptr, error);
    perf_counter_start(counter);
    return is_open;
}

Track *rig_track(const Rig *rig, const PerfSample *sample)
{
    bool is_target = rig->follows;
    for (guint i = 0; !is_target && i < rig->roots->len; i++)
        is_target = g_array_index(rig->roots, pid_t, i) == sample->pid;
    return tracks_find_or_stray(rig->ledger->tracks, sample->pid, sample->tid, is_target,
                                sample->at_ns);
}

void rig_tell(const Rig *rig, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    rig->tell(rig->tell_data, text);
}

void rig_refuse(const Rig *rig, Metric *metric, const GError *cause)
{
    if (g_strcmp0(metric->note, cause->message) != 0)
        rig_tell(rig, "cannot count %s%s: %s; sampling by the clock goes on",
                 metric->kind == METRIC_CALLS ? "the calls of " : "", metric->name, cause->message);
    g_free(metric->note);
    metric->note = g_strdup(cause->message);
    rig->ledger->is_dirty = true;
}

void feeder_read(Feeder *feeder)
{
    if (!feeder->counter.fds)
        return;
    int64_t total = perf_counter_total(&feeder->counter, &feeder->metric->is_estimate);
    feeder->metric->total += total - feeder->total;
    feeder->total = total;
}

void feeder_close(Feeder *feeder)
{
    if (!feeder->counter.fds)
        return;
    perf_counter_stop(&feeder->counter);
    perf_rings_drain(feeder->rig->rings, INT64_MAX);
    feeder_read(feeder);
    perf_counter_close(&feeder->counter);
    feeder->total = 0;
}
