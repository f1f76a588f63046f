#include "proc/parents.h"

#include "base/clock.h"
#include "proc/process.h"
#include "proc/task.h"

#include <stdlib.h>
#include <string.h>

/* An orphan changes its parent with no sign, so the list is read anew this often. */
constexpr int64_t REREAD_NS = NS_PER_S;

static GHashTable *parents; /* pid -> its parent's */
G_LOCK_DEFINE_STATIC(parents);
static long newest_pid;
static int64_t reread_ns;

static long read_newest_pid()
{
    g_autofree char *text = nullptr;
    const char *last = g_file_get_contents("/proc/loadavg", &text, nullptr, nullptr)
                           ? strrchr(text, ' ')
                           : nullptr;
    return last ? strtol(last, nullptr, 10) : 0;
}

static void refresh()
{
    long newest = read_newest_pid();
    bool is_stale = clock_now_ns() >= reread_ns;
    if (!is_stale && newest == newest_pid)
        return;
    newest_pid = newest;
    reread_ns = is_stale ? clock_now_ns() + REREAD_NS : reread_ns;

    g_autoptr(GHashTable) known = parents;
    parents = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) pids = process_list();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        gpointer parent = nullptr;
        TaskStat stat;
        /* The parent has the lower pid as a rule, so one that has gone is missed by now. */
        bool is_known =
            !is_stale &&
            g_hash_table_lookup_extended(known, GINT_TO_POINTER(pid), nullptr, &parent) &&
            (!parent || g_hash_table_contains(parents, parent));
        if (!is_known)
            parent = GINT_TO_POINTER(task_read_stat(pid, &stat) ? stat.parent : 0);
        g_hash_table_insert(parents, GINT_TO_POINTER(pid), parent);
    }
}

void parents_each_child(pid_t parent, bool (*visit)(pid_t child, void *data), void *data)
{
    G_LOCK(parents);
    refresh();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, parents);
    TaskStat stat;
    for (gpointer pid, listed; g_hash_table_iter_next(&entries, &pid, &listed);)
        /* Its pid may be another's by now. */
        if (GPOINTER_TO_INT(listed) == parent && task_read_stat(GPOINTER_TO_INT(pid), &stat) &&
            stat.parent == parent && !visit(GPOINTER_TO_INT(pid), data))
            break;
    G_UNLOCK(parents);
}
