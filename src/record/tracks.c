#include "record/tracks.h"

#include "proc/process.h"

#include <linux/futex.h>

static void process_track_free(gpointer data)
{
    ProcessTrack *process = data;
    runtimes_free(process->runtimes);
    space_free(process->space);
    g_hash_table_unref(process->threads);
    g_free(process->command);
    g_free(process);
}

static void track_free(gpointer data)
{
    g_clear_pointer(&((Track *)data)->traced.calls, g_array_unref);
    runtime_track_clear(&((Track *)data)->runtime);
    g_free(((Track *)data)->subject);
    g_free(data);
}

void tracks_init(Tracks *tracks, Library *library, Sites *sites)
{
    *tracks = (Tracks){library, sites,
                       g_hash_table_new_full(nullptr, nullptr, nullptr, process_track_free),
                       g_hash_table_new_full(nullptr, nullptr, track_free, nullptr),
                       g_hash_table_new(nullptr, nullptr)};
}

void tracks_clear(Tracks *tracks)
{
    g_hash_table_unref(tracks->threads);
    g_hash_table_unref(tracks->processes);
    g_hash_table_unref(tracks->by_tid);
}

bool process_track_refresh(ProcessTrack *process, pid_t tid)
{
    process->generation = space_generation(process->space);
    TaskStat stat;
    g_autofree char *command = process_command_line(tid);
    if (!*command || !task_read_stat(process->pid, &stat) ||
        (g_strcmp0(command, process->command) == 0 && strcmp(stat.name, process->name) == 0))
        return false;
    g_strlcpy(process->name, stat.name, sizeof process->name);
    g_free(process->command);
    process->command = g_steal_pointer(&command);
    return true;
}

static pid_t inner_id_of(pid_t tid)
{
    TaskStatus status;
    return task_read_status(tid, &status) ? status.inner_id : tid;
}

Track *tracks_add(Tracks *tracks, Subject *subject, const char *name, int64_t at_ns)
{
    Track *stray = g_hash_table_lookup(tracks->by_tid, GINT_TO_POINTER(subject->tid));
    if (stray && stray->stray_ns && stray->subject->pid == subject->pid) {
        g_free(stray->subject);
        stray->subject = subject;
        stray->stray_ns = 0;
        g_strlcpy(stray->name, name, sizeof stray->name);
        g_hash_table_insert(stray->process->threads, GINT_TO_POINTER(stray->inner_id), stray);
        return subject->recorded = stray;
    }
    ProcessTrack *process = g_hash_table_lookup(tracks->processes, GINT_TO_POINTER(subject->pid));
    if (!process) {
        process = g_new(ProcessTrack, 1);
        *process = (ProcessTrack){.pid = subject->pid,
                                  .threads = g_hash_table_new(nullptr, nullptr),
                                  .space = space_new(tracks->library)};
        process->runtimes = runtimes_new(
            &(RuntimeHost){subject->pid, process->space, tracks->library, tracks->sites});
        process->is_in_namespace = inner_id_of(subject->tid) != subject->tid;
        g_strlcpy(process->name, name, sizeof process->name);
        process_track_refresh(process, subject->tid);
        g_hash_table_insert(tracks->processes, GINT_TO_POINTER(subject->pid), process);
    }
    Track *track = subject->recorded = g_new(Track, 1);
    *track = (Track){.subject = subject,
                     .process = process,
                     .found_ns = at_ns,
                     .clocked.share.pool = &process->share};
    g_strlcpy(track->name, name, sizeof track->name);
    track->inner_id = process->is_in_namespace ? inner_id_of(subject->tid) : subject->tid;
    g_hash_table_insert(process->threads, GINT_TO_POINTER(track->inner_id), track);
    process->thread_count++;
    g_hash_table_add(tracks->threads, track);
    g_hash_table_insert(tracks->by_tid, GINT_TO_POINTER(subject->tid), track);
    return track;
}

static void forget(GHashTable *table, pid_t id, const Track *track)
{
    if (g_hash_table_lookup(table, GINT_TO_POINTER(id)) == track)
        g_hash_table_remove(table, GINT_TO_POINTER(id));
}

void tracks_remove(Tracks *tracks, Track *track)
{
    forget(track->process->threads, track->inner_id, track);
    forget(tracks->by_tid, track->subject->tid, track);
    if (--track->process->thread_count == 0)
        g_hash_table_remove(tracks->processes, GINT_TO_POINTER(track->process->pid));
    g_hash_table_remove(tracks->threads, track);
}

Track *tracks_find(const Tracks *tracks, pid_t pid, pid_t tid)
{
    Track *track = g_hash_table_lookup(tracks->by_tid, GINT_TO_POINTER(tid));
    return track && track->subject->pid == pid ? track : nullptr;
}

Track *tracks_find_or_stray(Tracks *tracks, pid_t pid, pid_t tid, bool any_process, int64_t at_ns)
{
    Track *track = tracks_find(tracks, pid, tid);
    if (track)
        return track;
    const ProcessTrack *process = g_hash_table_lookup(tracks->processes, GINT_TO_POINTER(pid));
    if (tid <= 0 || (!process && !any_process))
        return nullptr;
    TaskStat stat;
    const char *name = task_read_stat(tid, &stat) ? stat.name : "[exited]";
    track = tracks_add(tracks, g_memdup2(&(Subject){pid, tid}, sizeof(Subject)), name, at_ns);
    track->stray_ns = at_ns;
    return track;
}

void tracks_make_stray(Track *track, int64_t at_ns)
{
    forget(track->process->threads, track->inner_id, track);
    track->captured = track->current = (Activity){};
    track->waits_in_runtime = track->may_improve = false;
    track->stray_ns = at_ns;
}

void tracks_remove_strays(Tracks *tracks, int64_t before_ns)
{
    g_autoptr(GPtrArray) strays = g_ptr_array_new();
    FOR_EACH_TRACK (tracks, track)
        if (track->stray_ns && track->stray_ns < before_ns)
            g_ptr_array_add(strays, track);
    for (guint i = 0; i < strays->len; i++)
        tracks_remove(tracks, strays->pdata[i]);
}

Track *tracks_find_inner(const Tracks *tracks, const Track *waiter, pid_t inner_id)
{
    Track *found = g_hash_table_lookup(waiter->process->threads, GINT_TO_POINTER(inner_id));
    if (found || waiter->process->is_in_namespace)
        return found;
    /* The lock may be shared between processes. */
    TaskStatus status;
    const ProcessTrack *other =
        task_read_status(inner_id, &status)
            ? g_hash_table_lookup(tracks->processes, GINT_TO_POINTER(status.process))
            : nullptr;
    return other ? g_hash_table_lookup(other->threads, GINT_TO_POINTER(inner_id)) : nullptr;
}

bool tracks_inner_may_exist(const Track *waiter, pid_t inner_id)
{
    /* The owner of a shared lock may be in any process, of any namespace. */
    if (!(waiter->futex.call.args[1] & FUTEX_PRIVATE_FLAG))
        return true;
    if (!waiter->process->is_in_namespace)
        return process_live_thread(inner_id) == inner_id;
    g_autoptr(GArray) tids = process_list_threads(waiter->process->pid);
    return tids->len != waiter->process->thread_count;
}

Track *tracks_find_lone(const Tracks *tracks, pid_t pid)
{
    const ProcessTrack *process = g_hash_table_lookup(tracks->processes, GINT_TO_POINTER(pid));
    g_autoptr(GList) threads = process ? g_hash_table_get_values(process->threads) : nullptr;
    return threads && !threads->next ? threads->data : nullptr;
}
