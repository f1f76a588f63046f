#include "report/idle.h"

#include "proc/sockets.h"
#include "query/system.h"
#include "report/describe.h"

#include <string.h>

enum { OWN_FRAMES_TO_SEARCH = 6, MID_WORK_FORKS = 3, MID_WORK_DEPTH = 8, FORK_SHARE = 50 };

struct Idleness {
    const Profile *profile;
    guint8 *forks;  /* by node: at how many of its callers real work turns off elsewhere */
    guint8 *depths; /* by node: how many frames of the program's own lead to it */
};

/*
 * A worker waits for work at one fork in its stack: its loop, with all the work down the other way.
 * A wait in the middle of a request lies below several, since the request has steps before and
 * after.
 */
Idleness *idleness_new(const Profile *profile)
{
    guint count = profile->nodes->len;
    g_autofree uint32_t *merged = profile_merge_by_function(profile);
    g_autofree int64_t *work_us = g_new0(int64_t, count);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        /* One that is queued in a system call has mostly just been woken from it. */
        bool is_work = cell->context.state == STATE_RUNNING ||
                       (cell->context.state == STATE_CPU_WAIT && !cell->context.wait);
        work_us[merged[cell->context.node]] += is_work ? cell->weight_us : 0;
    }
    for (uint32_t node = count - 1; node; node--)
        work_us[merged[node_parent(profile, node)]] += work_us[node];

    Idleness *idleness = g_new(Idleness, 1);
    *idleness = (Idleness){profile, g_malloc0(count), g_malloc0(count)};
    for (uint32_t node = 1; node < count; node++) {
        uint32_t parent = node_parent(profile, node);
        bool is_fork = is_own_code(profile, parent) && is_own_code(profile, node) &&
                       work_us[merged[parent]] - work_us[merged[node]] > work_us[0] / FORK_SHARE;
        bool is_frame = is_own_code(profile, node) && !node_place(profile, node)->is_inlined;
        idleness->forks[node] = MIN(idleness->forks[parent] + is_fork, G_MAXUINT8);
        idleness->depths[node] = MIN(idleness->depths[parent] + is_frame, G_MAXUINT8);
    }
    return idleness;
}

void idleness_free(Idleness *idleness)
{
    g_free(idleness->forks);
    g_free(idleness->depths);
    g_free(idleness);
}

/* InnoDB's row locks and PostgreSQL's table locks sleep on conditions and in epoll_wait. */
static uint32_t find_lock_function(const Profile *profile, uint32_t node)
{
    for (int seen = 0; node && seen < OWN_FRAMES_TO_SEARCH; node = node_parent(profile, node)) {
        if (!is_own_code(profile, node))
            continue;
        seen++;
        if (is_lock_function_name(node_function(profile, node)->name))
            return node;
    }
    return 0;
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && !g_pattern_match_simple(*patterns, text))
        patterns++;
    return *patterns != nullptr;
}

static bool awaits_work(const Wait *wait)
{
    static const char *const always[] = {
        "epoll_*wait*",    "*select*",        "accept*",       "*nanosleep",     "pause",
        "rt_sigtimedwait", "rt_sigsuspend",   "io_*getevents", "io_uring_enter", "restart_syscall",
        "msgrcv",          "mq_timedreceive", nullptr};
    static const char *const inputs[] = {"read", "readv", "recv*", "*poll", nullptr};
    /*
     * Where requests come from. A peer that the program has called, or a child, owes it an answer.
     */
    static const char *const sources[] = {
        "",       SOCKET_FROM_CLIENT "*", "anon_inode:*", "pipe", "unix socket",
        "socket", "/dev/pts/*",           "/dev/tty*",    nullptr};
    static const char *const worker_loops[] = {"io_wq*_worker*", "io_sq_thread*", "vhost_task_fn*",
                                               nullptr};
    return matches_any(wait->syscall, always) ||
           (!*wait->syscall && matches_any(wait->object, worker_loops)) ||
           strcmp(wait->object, "any child") == 0 ||
           (matches_any(wait->syscall, inputs) && matches_any(wait->object, sources));
}

Waiting judge_waiting(const Idleness *idleness, const Cell *cell, uint32_t *node)
{
    const Profile *profile = idleness->profile;
    const Context *context = &cell->context;
    const Wait *wait = profile_wait(profile, context->wait);
    /* A bare futex is as often a parked worker as a lock, and a lock would change hands. */
    bool is_parked = wait->kind == WAIT_FUTEX && context->state == STATE_LOCK_WAIT &&
                     (wait->is_timed || cell->longest_us >= profile->elapsed_us / 4);
    if (context->state != STATE_COND_WAIT && !is_parked &&
        (context->state != STATE_SYSCALL || !awaits_work(wait)))
        return WAITING_OR_BUSY;
    uint32_t lock = wait->kind == WAIT_JOIN ? 0 : find_lock_function(profile, context->node);
    if (node)
        *node = lock ?: named_own_node(profile, context->node);
    if (lock)
        return WAITING_FOR_OWN_LOCK;
    return context->state == STATE_COND_WAIT && idleness->forks[context->node] >= MID_WORK_FORKS &&
                   idleness->depths[context->node] >= MID_WORK_DEPTH
               ? WAITING_MID_WORK
               : WAITING_FOR_WORK;
}
