#include "query/query.h"

#include "base/hash.h"
#include "query/cells.h"
#include "query/holders.h"
#include "query/reader.h"

#include <string.h>

/* What is known of one thread so far. */
typedef struct {
    Span latest;
    int64_t reached_us;
    int64_t waited_us; /* in its present wait, which may have had several holders */
} Progress;

typedef struct {
    Profile *profile;
    QueryScope scope;
    const SpanReader *spans; /* may be nullptr */
    Cells *cells;

    /* For the file in hand. */
    const Sieve *sieve;
    const Holders *holders; /* nullptr unless culprits are wanted */
    Progress *threads;      /* by each thread's first index */
    const uint32_t *nodes;  /* the node that each is counted under */
} Tally;

static double variance_of(const Span *span)
{
    return span->metric ? (double)span->length_us * (double)(span->length_us - 1) : 1;
}

/* A span counts every arrival on a CPU, and the kernel knows how many followed a preemption. */
static double voluntary_wakeups(const Span *span, const Thread *thread)
{
    int64_t switches = thread->voluntary_switches + thread->involuntary_switches;
    return span->metric || !span->wakeups
               ? 0
               : (double)span->wakeups *
                     (switches ? (double)thread->voluntary_switches / (double)switches : 1);
}

/* `span` is a piece that lies within the filter's times, and has one culprit. */
static void add_piece(Tally *tally, Span span, Context culprit, int64_t waited_us)
{
    Profile *profile = tally->profile;
    Context *context = &span.context;
    if (context->state == STATE_RUNNING) {
        profile->running_us += span.length_us;
        profile->in_calls_us += context->wait ? span.length_us : 0;
    }
    if (tally->sieve->filter->blames && culprit.node)
        context->node = culprit.node;
    if (!sieve_keeps(tally->sieve, context))
        return;
    profile->total_us += span.length_us;
    profile->incomplete_us +=
        tally->sieve->nodes[context->node] & SIEVE_INCOMPLETE ? span.length_us : 0;
    Thread *thread = &g_array_index(profile->threads, Thread, context->thread);
    thread->wall_us += span.length_us;
    context->node = tally->nodes ? tally->nodes[context->node] : context->node;
    if (tally->spans)
        tally->spans->visit(profile, &span, tally->spans->data);

    Context key = {tally->scope & QUERY_ANY_THREAD && !thread->role ? 0 : context->thread,
                   tally->scope & QUERY_ANY_STACK ? 0 : context->node,
                   tally->scope & QUERY_ANY_WAIT ? 0 : context->wait, context->state};
    if (state_is_runnable(key.state) && key.node && span.length_us <= UINT32_MAX &&
        !(key.wait | culprit.thread | span.metric | span.wakeups))
        cells_add_plain(tally->cells, &key, (uint32_t)span.length_us);
    else
        cells_add(tally->cells, &(Cell){key, culprit, span.length_us, waited_us, variance_of(&span),
                                        voluntary_wakeups(&span, thread)});
}

static Progress *progress_of(Tally *tally, const Span *span)
{
    return &tally->threads[profile_thread(tally->profile, span->context.thread)->first];
}

/* One of a JVM monitor's waiters wakes at lengthening intervals, only to sleep again. */
static Span join_to_latest(const Profile *profile, const Span *latest, const Span *span)
{
    enum { LONG_SLEEP_US = 50000 };
    bool goes_on = span->context.state == STATE_LOCK_WAIT && latest->length_us >= LONG_SLEEP_US &&
                   span->wakeups <= 1 && latest->start_us + latest->length_us == span->start_us &&
                   profile_wait(profile, span->context.wait)->kind == WAIT_MONITOR &&
                   memcmp(&latest->context, &span->context, sizeof(Context)) == 0;
    return goes_on ? (Span){span->context, latest->start_us, latest->length_us + span->length_us}
                   : *span;
}

static void tally_span(const Span *span, void *data)
{
    Tally *tally = data;
    Progress *thread = progress_of(tally, span);
    Span piece = *span, whole = join_to_latest(tally->profile, &thread->latest, span);
    Interval rest = {span->start_us, span->start_us + span->length_us}, kept;
    for (; sieve_next_overlap(tally->sieve, rest, &kept); rest.start_us = kept.end_us) {
        Context culprit = {};
        if (tally->holders && profile_wait(tally->profile, span->context.wait)->holder)
            culprit =
                holders_find_culprit(tally->holders, &span->context, kept.start_us, &kept.end_us);
        piece.start_us = kept.start_us;
        piece.length_us = kept.end_us - kept.start_us;
        bool goes_on = !piece.wakeups && thread->latest.context.state == span->context.state &&
                       thread->reached_us == kept.start_us;
        thread->waited_us = (goes_on ? thread->waited_us : 0) + piece.length_us;
        thread->reached_us = kept.end_us;
        thread->latest = whole;
        add_piece(tally, piece, culprit,
                  state_is_runnable(span->context.state) ? 0 : thread->waited_us);
        piece.wakeups = 0;
    }
}

static void tally_count(const Span *span, void *tally)
{
    add_piece(tally, *span, (Context){}, 0);
}

static void add_to_thread(const Span *span, void *data)
{
    Profile *profile = data;
    Thread *thread = &g_array_index(profile->threads, Thread, span->context.thread);
    *(profile_metric(profile, span->metric)->kind == METRIC_SIGNALS ? &thread->signals
                                                                    : &thread->syscalls) +=
        span->length_us;
}

static bool tally_recorded(Tally *tally, Reader *reader, GError **error)
{
    const Sieve *sieve = tally->sieve;
    if (!reader_add_counters(reader, sieve, error))
        return false;
    if ((tally->scope & QUERY_THREAD_COUNTS) &&
        (!reader_each_count(reader, sieve, metric_kind_names[METRIC_SYSCALLS], add_to_thread,
                            tally->profile, error) ||
         !reader_each_count(reader, sieve, metric_kind_names[METRIC_SIGNALS], add_to_thread,
                            tally->profile, error)))
        return false;
    return sieve->filter->metric
               ? reader_each_count(reader, sieve, sieve->filter->metric, tally_count, tally, error)
               : reader_each_span(reader, sieve, tally_span, tally, error);
}

static void tally_sweep(const Span *span, void *data)
{
    Tally *tally = data;
    progress_of(tally, span)->latest = *span;
    if (!(tally->scope & QUERY_RECORDED))
        add_piece(tally, *span, (Context){}, 0);
}

/* nullptr if each is counted as itself. */
static uint32_t *choose_nodes(const Tally *tally, const Filter *filter)
{
    uint32_t *nodes = filter->folds ? filter_fold_nodes(filter, tally->profile) : nullptr;
    if (!(tally->scope & QUERY_ANY_ADDRESS))
        return nodes;
    uint32_t *merged = profile_merge_by_function(tally->profile);
    if (!nodes)
        return merged;
    for (guint node = 0; node < tally->profile->nodes->len; node++)
        nodes[node] = merged[nodes[node]];
    g_free(merged);
    return nodes;
}

static bool tally_file(Tally tally, Reader *reader, const Filter *filter, GError **error)
{
    Profile *profile = tally.profile;
    g_auto(Sieve) sieve = {};
    sieve_init(&sieve, filter, profile);
    g_autofree Progress *threads = g_new0(Progress, profile->threads->len);
    g_autofree uint32_t *nodes = choose_nodes(&tally, filter);
    g_autoptr(Holders) holders = nullptr;
    bool is_recorded = tally.scope & QUERY_RECORDED;
    if (is_recorded && !filter->metric && ((tally.scope & QUERY_CULPRITS) || filter->blames) &&
        !holders_read(reader, &sieve, profile, &holders, error))
        return false;
    cells_make_room(tally.cells, profile);
    tally.sieve = &sieve;
    tally.holders = holders;
    tally.threads = threads;
    tally.nodes = nodes;
    if (tally.spans && tally.spans->begin)
        tally.spans->begin(profile, tally.spans->data);
    if ((is_recorded && !tally_recorded(&tally, reader, error)) ||
        ((tally.scope & QUERY_SWEEPS) && !reader_each_sweep(reader, tally_sweep, &tally, error)))
        return false;

    for (guint i = 0; i < profile->threads->len; i++) {
        Span *latest = &threads[i].latest;
        if (!latest->context.thread || !sieve_keeps(&sieve, &latest->context))
            continue;
        if (filter->folds)
            latest->context.node = nodes[latest->context.node];
        g_array_append_vals(profile->latest, latest, 1);
    }
    const GArray *periods = profile_recording(profile, profile->recordings->len - 1)->periods;
    for (guint i = 0; i < periods->len; i++) {
        Interval period = g_array_index(periods, Interval, i);
        profile->elapsed_us += sieve_overlap_us(&sieve, period.start_us, period.end_us);
    }
    return true;
}

static int compare_by_thread(gconstpointer a, gconstpointer b, gpointer profile)
{
    const Thread *left = profile_thread(profile, ((const Span *)a)->context.thread);
    const Thread *right = profile_thread(profile, ((const Span *)b)->context.thread);
    return COMPARE(profile_process(profile, left->process)->pid,
                   profile_process(profile, right->process)->pid)
               ?: COMPARE(left->tid, right->tid);
}

Profile *query_run(char *const *paths, const Filter *filter, QueryScope scope, GError **error)
{
    return query_run_reading(paths, filter, scope, nullptr, error);
}

Profile *query_run_reading(char *const *paths, const Filter *filter, QueryScope scope,
                           const SpanReader *spans, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Cells) cells = cells_new();
    profile->metric =
        filter->metric ? g_string_chunk_insert(profile->strings, filter->metric) : nullptr;
    g_auto(Interned) interned = {};
    interned_init(&interned);
    for (; *paths; paths++) {
        g_autoptr(Reader) reader =
            reader_open(*paths, profile, &interned, scope == QUERY_OUTLINE, error);
        if (!reader || !tally_file((Tally){profile, scope, spans, cells}, reader, filter, error))
            return nullptr;
    }
    cells_collect(cells, profile->cells);
    g_array_sort_with_data(profile->latest, compare_by_thread, profile);
    return filter_check(filter, profile, error) ? g_steal_pointer(&profile) : nullptr;
}
