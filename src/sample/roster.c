#include "sample/roster.h"

#include "base/clock.h"
#include "proc/process.h"

#include <unistd.h>

/* Bounds one update, however fast the target forks; the rest is found at the next. */
enum { MAX_NEW_THREADS = 4096 };
enum { LEAST_OVERLAP = 64 };

static void process_free(gpointer data)
{
    Process *process = data;
    g_hash_table_unref(process->threads);
    memory_close(&process->memory);
    maps_free(process->maps);
    call_sites_unref(process->hazards.sites);
    g_free(process);
}

static void watched_free(Watched *thread)
{
    hold_forget(&thread->hold);
    task_files_close(&thread->files);
    g_free(thread);
}

void roster_init(Roster *roster, Feed *feed)
{
    *roster = (Roster){.feed = feed,
                       .processes = g_hash_table_new_full(nullptr, nullptr, nullptr, process_free),
                       .threads = g_ptr_array_new()};
    task_files_init(&roster->keeper, 0, 0);
}

void roster_clear(Roster *roster)
{
    for (guint i = 0; i < roster->threads->len; i++)
        watched_free(roster->threads->pdata[i]);
    g_ptr_array_unref(roster->threads);
    g_hash_table_unref(roster->processes);
    task_files_close(&roster->keeper);
}

/* A child that has not called exec has its parent's code at the same addresses. */
static ProcessHazards inherit_hazards(const Roster *roster, const TaskStat *stat)
{
    const Process *parent = g_hash_table_lookup(roster->processes, GINT_TO_POINTER(stat->parent));
    bool is_fork = parent && parent->hazards.start_stack == stat->start_stack;
    return (ProcessHazards){.sites =
                                is_fork ? call_sites_ref(parent->hazards.sites) : call_sites_new(),
                            .start_stack = stat->start_stack,
                            .exec_ns = clock_now_ns() - task_age_ns(stat)};
}

static void add_process(Roster *roster, pid_t pid, pid_t root)
{
    TaskStat stat;
    if (g_hash_table_contains(roster->processes, GINT_TO_POINTER(pid)) || pid == getpid() ||
        !task_read_stat(pid, &stat) || (stat.exiting && !process_live_thread(pid)))
        return;
    Process *process = g_new(Process, 1);
    *process = (Process){.pid = pid,
                         .root = root,
                         .start_ns = stat.start_ns,
                         .threads = g_hash_table_new(nullptr, nullptr),
                         .memory = MEMORY_INIT,
                         .stillness.odds = 1,
                         .maps_lacking = true,
                         .hazards = inherit_hazards(roster, &stat)};
    g_hash_table_insert(roster->processes, GINT_TO_POINTER(pid), process);
}

void roster_add(Roster *roster, pid_t pid)
{
    add_process(roster, pid, pid);
}

void roster_mark_gone(Roster *roster, Watched *thread, int64_t at_ns)
{
    if (thread->subject)
        feed_end(roster->feed, g_steal_pointer(&thread->subject), at_ns, thread->seen.run_ns);
    thread->has_gone = roster->has_gone_threads = true;
    thread->pending.is_owed = false;
    if (thread->process) {
        g_hash_table_remove(thread->process->threads, GINT_TO_POINTER(thread->files.tid));
        call_sites_note_exit(thread->process->hazards.sites, thread->files.tid);
    }
    thread->process = nullptr;
    thread->share.pool = nullptr;
}

static gboolean descends_from(gpointer pid, gpointer process, gpointer root)
{
    return !root || ((Process *)process)->root == GPOINTER_TO_INT(root);
}

void roster_remove(Roster *roster, pid_t root, int64_t at_ns)
{
    for (guint i = 0; i < roster->threads->len; i++) {
        Watched *thread = roster->threads->pdata[i];
        if (thread->process && descends_from(nullptr, thread->process, GINT_TO_POINTER(root)))
            roster_mark_gone(roster, thread, at_ns);
    }
    g_hash_table_foreach_remove(roster->processes, descends_from, GINT_TO_POINTER(root));
    if (!root || root == roster->keeper_root)
        roster->keeper.pid = 0;
}

/* A thread that is still seized stays, so that its stop is served and its call repaired. */
static void drop_gone_threads(Roster *roster)
{
    guint kept = 0;
    roster->has_gone_threads = false;
    for (guint i = 0; i < roster->threads->len; i++) {
        Watched *thread = roster->threads->pdata[i];
        if (thread->has_gone)
            hold_verify(&thread->hold);
        if (thread->has_gone && !thread->hold.is_active) {
            watched_free(thread);
            continue;
        }
        roster->has_gone_threads |= thread->has_gone;
        roster->threads->pdata[kept++] = thread;
    }
    g_ptr_array_set_size(roster->threads, (gint)kept);
}

typedef struct {
    Roster *roster;
    pid_t root;
} Adoption;

static bool adopt(pid_t child, void *data)
{
    const Adoption *adoption = data;
    add_process(adoption->roster, child, adoption->root);
    return true;
}

/* Only a thread that has run can have a new child. */
static void find_children(Roster *roster, guint first)
{
    for (guint i = first; roster->follows && i < roster->threads->len; i++) {
        Watched *thread = roster->threads->pdata[i];
        if (thread->ran && thread->process)
            task_files_each_child(&thread->files, adopt,
                                  &(Adoption){roster, thread->process->root});
        thread->ran = false;
    }
}

/* The kernel lists threads by age, so the new ones all follow the last that is known. */
static GArray *list_youngest(const Process *process, guint known)
{
    for (guint overlap = LEAST_OVERLAP;; overlap *= 4) {
        guint skipped = known - MIN(overlap, known);
        g_autoptr(GArray) tids = process_list_threads_from(process->pid, skipped);
        if (!skipped ||
            (tids->len && g_hash_table_contains(process->threads,
                                                GINT_TO_POINTER(g_array_index(tids, pid_t, 0)))))
            return g_steal_pointer(&tids);
    }
}

static gboolean find_threads(gpointer pid, gpointer data, gpointer roster_data)
{
    Process *process = data;
    Roster *roster = roster_data;
    guint known = g_hash_table_size(process->threads);
    const Watched *leader = g_hash_table_lookup(process->threads, pid);
    /* Of a thousand sleeping children, none has to be asked. */
    if (known == 1 && leader && watched_is_dormant(leader) && leader->subject &&
        !process->has_stirred)
        return FALSE;
    process->has_stirred = false;
    if (leader && (leader->subject || known > 1) && process_count_threads(process->pid) == known)
        return FALSE;

    TaskStat stat;
    if (!task_read_stat(process->pid, &stat) || stat.start_ns != process->start_ns ||
        (stat.exiting && !process_live_thread(process->pid))) {
        g_autoptr(GList) left = g_hash_table_get_values(process->threads);
        for (GList *link = left; link; link = link->next)
            roster_mark_gone(roster, link->data, ((Watched *)link->data)->looked_ns);
        return TRUE;
    }
    g_autoptr(GArray) tids = list_youngest(process, known);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (g_hash_table_contains(process->threads, GINT_TO_POINTER(tid)))
            continue;
        Watched *thread = g_new(Watched, 1);
        *thread = (Watched){.process = process,
                            .share.pool = &process->share,
                            .blocked_call = -1,
                            .was_on_cpu = true,
                            .ran = true};
        task_files_init(&thread->files, process->pid, tid);
        g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
        g_ptr_array_add(roster->threads, thread);
    }
    return FALSE;
}

guint roster_update(Roster *roster)
{
    if (roster->has_gone_threads)
        drop_gone_threads(roster);
    guint first_new = roster->threads->len, listed = 0;
    if (roster->follows && roster->keeper.pid)
        task_files_each_child(&roster->keeper, adopt, &(Adoption){roster, roster->keeper_root});
    /* Each round takes in one more generation. */
    do {
        find_children(roster, listed);
        listed = roster->threads->len;
        g_hash_table_foreach_remove(roster->processes, find_threads, roster);
    } while (roster->follows && listed < roster->threads->len &&
             listed < first_new + MAX_NEW_THREADS);
    return first_new;
}
