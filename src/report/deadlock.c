#include "report/deadlock.h"

#include "base/text.h"
#include "report/describe.h"

/*
 * A wait is one span only while its thread has not run and its lock's owner, read at every tick,
 * has not changed. Spans that overlap by whole ticks therefore held all at the same instant.
 */
enum { CONFIRMING_TICKS = 3, CONFIRMING_US = 50000 };

char *describe_waiter(const Profile *profile, const Context *context)
{
    const Wait *wait = profile_wait(profile, context->wait);
    g_autofree char *thread = describe_thread(profile, context->thread);
    g_autofree char *what = describe_wait(profile, context);
    g_autofree char *site = describe_site(profile, context->node);
    g_autofree char *holder =
        wait->holder
            ? describe_thread(profile, wait->holder)
            : g_strdup_printf("%d%s", wait->other, wait->other_is_gone ? ", which has exited" : "");
    g_autofree char *activity = describe_activity(profile, context);
    bool is_held = wait->kind && wait->kind != WAIT_JOIN && wait->other;
    g_autofree char *text =
        is_held ? g_strdup_printf("%s waits for %s, held by %s, in %s", thread, what, holder, site)
                : g_strdup_printf("%s is %s", thread, activity);
    return text_printable(text);
}

typedef struct {
    const Profile *profile;
    int64_t needed_us;
    guint *next; /* by index in `latest`: 1 + that of the thread it waits on for good; or 0 */
} Graph;

static const Wait *endless_wait(const Graph *graph, guint index)
{
    const Span *span = profile_latest(graph->profile, index);
    const Wait *wait = profile_wait(graph->profile, span->context.wait);
    bool is_asleep =
        span->context.state == STATE_LOCK_WAIT || span->context.state == STATE_COND_WAIT;
    return is_asleep && !wait->is_timed && span->length_us >= graph->needed_us ? wait : nullptr;
}

static guint next_of(const Graph *graph, guint index)
{
    return graph->next[index] - 1;
}

/* Those that wait behind the deadlock without being part of it. */
static guint count_behind(const Graph *graph, guint member, guint members)
{
    guint count = 0, total = graph->profile->latest->len;
    for (guint start = 0; start < total; start++) {
        guint at = start;
        for (guint steps = 0; at != member && graph->next[at] && steps < total; steps++)
            at = next_of(graph, at);
        count += at == member;
    }
    return count - members;
}

static char *describe_deadlock(const Graph *graph, guint first)
{
    g_autoptr(GString) lines = g_string_new(nullptr);
    int64_t start_us = 0, end_us = INT64_MAX;
    guint members = 0, at = first;
    do {
        const Span *span = profile_latest(graph->profile, at);
        g_autofree char *line = describe_waiter(graph->profile, &span->context);
        g_string_append_printf(lines, "  %s\n", line);
        start_us = MAX(start_us, span->start_us);
        end_us = MIN(end_us, span->start_us + span->length_us);
        members++;
    } while (graph->next[at] && (at = next_of(graph, at)) != first);
    if (end_us - start_us < graph->needed_us)
        return nullptr;
    guint behind = count_behind(graph, first, members);
    if (behind)
        g_string_append_printf(lines, "  %u more thread%s behind\n", behind,
                               behind == 1 ? " waits" : "s wait");
    if (members > 1)
        return g_strdup_printf("DEADLOCK: %u threads wait for each other.\n%s", members,
                               lines->str);
    return g_strdup_printf("DEADLOCK: %s.\n%s",
                           graph->next[first] ? "a thread waits for a lock that it holds itself"
                                              : "a thread has exited while holding a lock",
                           lines->str);
}

GPtrArray *find_deadlocks(const Profile *profile)
{
    guint count = profile->latest->len;
    g_autofree guint *next = g_new0(guint, count);
    g_autofree guint *visited = g_new0(guint, count);
    Graph graph = {profile,
                   MAX(CONFIRMING_US, (int64_t)(CONFIRMING_TICKS * profile_interval_us(profile))),
                   next};
    for (guint i = 0; i < count; i++) {
        const Wait *wait = endless_wait(&graph, i);
        const Span *holder = wait ? latest_of_thread(profile, wait->holder) : nullptr;
        next[i] = holder ? (guint)(holder - profile_latest(profile, 0)) + 1 : 0;
    }
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) orphans = g_hash_table_new(nullptr, nullptr);
    for (guint start = 0; start < count; start++) {
        guint at = start;
        for (; !visited[at] && next[at]; at = next_of(&graph, at))
            visited[at] = start + 1;
        const Wait *wait = endless_wait(&graph, start);
        bool is_orphaned = wait && wait->other_is_gone &&
                           g_hash_table_add(orphans, GSIZE_TO_POINTER(wait->address));
        char *text =
            is_orphaned || visited[at] == start + 1 ? describe_deadlock(&graph, at) : nullptr;
        if (text)
            g_ptr_array_add(found, text);
    }
    return found;
}
