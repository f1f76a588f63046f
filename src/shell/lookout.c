#include "shell/lookout.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "proc/task.h"
#include "report/deadlock.h"
#include "report/describe.h"
#include "report/idle.h"

typedef struct {
    Schedstat schedstat;
    int64_t since_us;
} Rest;

void lookout_pause(Lookout *lookout)
{
    g_clear_pointer(&lookout->now, profile_free);
    g_clear_pointer(&lookout->lately, profile_free);
    g_clear_pointer(&lookout->path, g_free);
}

void lookout_clear(Lookout *lookout)
{
    lookout_pause(lookout);
    g_clear_pointer(&lookout->rests, g_hash_table_unref);
}

/*
 * A thread that has not been on a CPU since the look before was in one wait all through the sweep.
 */
static void time_waits(Lookout *lookout)
{
    g_autoptr(GHashTable) before = lookout->rests;
    lookout->rests = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    int64_t now_us = clock_now_ns() / NS_PER_US;
    for (guint i = 0; i < lookout->now->latest->len; i++) {
        Span *span = &g_array_index(lookout->now->latest, Span, i);
        pid_t tid = profile_thread(lookout->now, span->context.thread)->tid;
        Rest rest = {.since_us = now_us};
        if (!state_is_runnable(span->context.state) && task_read_schedstat(tid, &rest.schedstat)) {
            const Rest *last = before ? g_hash_table_lookup(before, GINT_TO_POINTER(tid)) : nullptr;
            if (last && last->schedstat.arrivals == rest.schedstat.arrivals)
                rest = *last;
            g_hash_table_insert(lookout->rests, GINT_TO_POINTER(tid),
                                g_memdup2(&rest, sizeof rest));
        }
        span->start_us = rest.since_us;
        span->length_us = now_us - rest.since_us;
    }
}

bool lookout_look(Lookout *lookout, Session *session, bool wants_lately, GError **error)
{
    g_clear_pointer(&lookout->now, profile_free);
    g_clear_pointer(&lookout->lately, profile_free);
    if (!session_sweep(session, 0, error) ||
        !(lookout->now = session_query(session, &(Filter){}, QUERY_SWEEPS, error)))
        return false;
    time_waits(lookout);

    const GArray *periods = profile_recording(lookout->now, 0)->periods;
    Filter window = {.from_us = lookout->reached_us};
    window.to_us = periods->len ? g_array_index(periods, Interval, periods->len - 1).end_us : 0;
    bool goes_on =
        g_strcmp0(lookout->path, session->paths[0]) == 0 && window.to_us > window.from_us;
    g_free(lookout->path);
    lookout->path = g_strdup(session->paths[0]);
    lookout->reached_us = window.to_us;
    return !wants_lately || !goes_on ||
           (lookout->lately = query_run(session->paths, &window, QUERY_RECORDED, error));
}

char *lookout_count_threads(const Lookout *lookout, const Condition *condition)
{
    g_auto(Sieve) sieve = {};
    sieve_init(&sieve, &condition->filter, lookout->now);
    int count = 0;
    for (guint i = 0; i < lookout->now->latest->len; i++)
        count += sieve_keeps(&sieve, &profile_latest(lookout->now, i)->context);
    return condition_is_met_by(condition, count)
               ? g_strdup_printf("%d thread%s", count, text_plural(count))
               : nullptr;
}

static char *find_function(const Profile *profile, const Condition *condition)
{
    g_auto(Sieve) sieve = {};
    sieve_init(&sieve, &condition->filter, profile);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Context *context = &profile_cell(profile, i)->context;
        if (!sieve_keeps(&sieve, context))
            continue;
        g_autofree char *thread = describe_thread(profile, context->thread);
        /* The outermost frame that is kept is the one that matches. */
        uint32_t node = context->node;
        while (sieve.nodes[node_parent(profile, node)] & SIEVE_KEPT)
            node = node_parent(profile, node);
        g_autofree char *name = text_printable(node_function(profile, node)->name);
        return g_strdup_printf("%s was seen in %s", thread, name);
    }
    return nullptr;
}

char *lookout_find_function(const Lookout *lookout, const Condition *condition)
{
    return find_function(lookout->now, condition)
               ?: (lookout->lately ? find_function(lookout->lately, condition) : nullptr);
}

char *lookout_find_stuck(const Lookout *lookout, const Condition *condition, int64_t told_ns)
{
    const Profile *profile = lookout->now;
    g_auto(Sieve) sieve = {};
    sieve_init(&sieve, &condition->filter, profile);
    g_autoptr(Idleness) idleness = idleness_new(profile);
    for (guint i = 0; i < profile->latest->len; i++) {
        const Span *span = profile_latest(profile, i);
        Cell cell = {span->context, .longest_us = profile->elapsed_us};
        if (!span->length_us || span->length_us * NS_PER_US < condition->amount ||
            span->start_us * NS_PER_US + condition->amount <= told_ns ||
            !sieve_keeps(&sieve, &span->context) ||
            judge_waiting(idleness, &cell, nullptr) == WAITING_FOR_WORK)
            continue;
        g_autofree char *waiter = describe_waiter(profile, &span->context);
        return g_strdup_printf("for at least %s, %s",
                               duration_format(span->length_us * NS_PER_US).text, waiter);
    }
    return nullptr;
}

char *lookout_find_deadlock(const Lookout *lookout, int64_t *told)
{
    g_autoptr(GPtrArray) deadlocks = find_deadlocks(lookout->now);
    bool is_new = deadlocks->len > *told;
    *told = deadlocks->len;
    g_ptr_array_add(deadlocks, nullptr);
    return is_new ? g_strchomp(g_strjoinv("", (char **)deadlocks->pdata)) : nullptr;
}
