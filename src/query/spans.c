/* The part of reader.h that streams: spans, counts, sweeps and counters. */
#include "query/reading.h"
#include "store/block.h"

/* What the kernel counted but did not sample, or lost, is spread over the samples. */
static void take_as_count(Reader *reader, const StoredSpan *stored, Span *span)
{
    const MetricInfo *metric = profile_metric(reader->profile, reader->metric);
    double scale = metric->sampled && (metric->total > metric->sampled ||
                                       (metric->total && metric->kind == METRIC_EVENT))
                       ? (double)metric->total / (double)metric->sampled
                       : 1;
    bool is_kept = stored->start_us >= reader->kept.start_us &&
                   sieve_overlap_us(reader->sieve, span->start_us, span->start_us + 1);
    reader->fraction += is_kept ? MIN((double)stored->length_us * scale, MAX_TIME_US) : 0;
    span->length_us = is_kept ? llround(reader->fraction) : 0;
    reader->fraction -= (double)span->length_us;
    span->metric = reader->metric;
    /* It is the function that was called, whatever its first instruction has been inlined from. */
    while ((metric->kind == METRIC_CALLS || metric->kind == METRIC_LATENCY) &&
           node_place(reader->profile, span->context.node)->is_inlined)
        span->context.node = node_parent(reader->profile, span->context.node);
}

static bool visit_span(Reader *reader, const StoredSpan *stored)
{
    Span span = {.context.state = (ThreadState)stored->state,
                 .wakeups = CLAMP(stored->wakeups, 0, INT32_MAX)};
    if (!is_time(stored->start_us) || !is_time(stored->length_us) || stored->state < 0 ||
        stored->state >= STATE_COUNT ||
        !resolve(reader->threads, stored->thread, &span.context.thread) || !span.context.thread ||
        !resolve(reader->nodes, stored->stack, &span.context.node) || !span.context.node ||
        !resolve(reader->waits, stored->wait, &span.context.wait))
        return false;
    span.start_us = MAX(stored->start_us, reader->kept.start_us);
    span.length_us = MIN(stored->start_us + stored->length_us, reader->kept.end_us) - span.start_us;
    if (reader->metric)
        take_as_count(reader, stored, &span);
    if (span.length_us <= 0)
        return true;
    reader->total_us += span.length_us;
    if (reader->total_us >= MAX_TOTAL_US / 64)
        return false;
    reader->visit(&span, reader->visit_data);
    return true;
}

/* In batches, since looking a stack up misses the cache. */
static bool read_block(Reader *reader, sqlite3_stmt *row)
{
    enum { BATCH = 32 };
    const uint8_t *bytes = sqlite3_column_blob(row, 0);
    if (!bytes)
        return false;
    BlockCursor cursor = {bytes, bytes + sqlite3_column_bytes(row, 0)};
    StoredSpan next = {}, batch[BATCH];
    for (size_t count = BATCH; count == BATCH;) {
        for (count = 0; count < BATCH && block_next(&cursor, &next);) {
            if (reader->wants_only_waits && !next.wait)
                continue;
            if (next.stack < reader->nodes->len)
                __builtin_prefetch(&g_array_index(reader->nodes, uint32_t, next.stack));
            batch[count++] = next;
        }
        for (size_t i = 0; i < count; i++)
            if (!visit_span(reader, &batch[i]))
                return false;
    }
    return !cursor.is_damaged;
}

/* Its columns are a StoredSpan's. */
static bool read_lone_span(Reader *reader, sqlite3_stmt *row)
{
    return visit_span(reader,
                      &(StoredSpan){number(row, 0), number(row, 1), number(row, 2), number(row, 3),
                                    number(row, 4), number(row, 5), number(row, 6)});
}

bool reader_each_span(Reader *reader, const Sieve *sieve, SpanVisitor visit, void *data,
                      GError **error)
{
    const GArray *windows = sieve->windows;
    if (!windows->len)
        return true;
    reader->visit = visit;
    reader->visit_data = data;
    /*
     * A flight recorder drops the start of a span, and a commit can fall in the middle of a tick.
     */
    reader->kept = recording_extent(reader->recording);
    g_autofree char *blocks =
        g_strdup_printf("SELECT spans FROM block WHERE end_us > %ld AND start_us < %ld",
                        g_array_index(windows, Interval, 0).start_us,
                        g_array_index(windows, Interval, windows->len - 1).end_us);
    g_autofree char *open_spans =
        g_strdup_printf("SELECT thread, stack, state, wait, start_us, %ld, wakeups FROM open_span",
                        reader->kept.end_us);
    return reader_each_row(reader, "block", blocks, read_block, error) &&
           reader_each_row(reader, "open_span", open_spans, read_lone_span, error);
}

bool reader_each_wait(Reader *reader, const Sieve *sieve, SpanVisitor visit, void *data,
                      GError **error)
{
    reader->wants_only_waits = true;
    bool done = reader_each_span(reader, sieve, visit, data, error);
    reader->wants_only_waits = false;
    return done;
}

static bool read_count_block(Reader *reader, sqlite3_stmt *row)
{
    return resolve(reader->metrics, number(row, 1), &reader->metric) &&
           (!metric_is_called(profile_metric(reader->profile, reader->metric),
                              reader->metric_name) ||
            read_block(reader, row));
}

bool reader_each_count(Reader *reader, const Sieve *sieve, const char *name, SpanVisitor visit,
                       void *data, GError **error)
{
    reader->visit = visit;
    reader->visit_data = data;
    reader->sieve = sieve;
    reader->metric_name = name;
    reader->kept = recording_extent(reader->recording);
    g_autofree char *sql = g_strdup_printf(
        "SELECT spans, metric FROM count_block WHERE end_us > %ld", sieve->filter->from_us);
    bool done = reader_each_row(reader, "count_block", sql, read_count_block, error);
    reader->metric = 0;
    return done;
}

bool reader_each_sweep(Reader *reader, SpanVisitor visit, void *data, GError **error)
{
    reader->visit = visit;
    reader->visit_data = data;
    reader->kept = (Interval){0, MAX_TIME_US};
    return reader_each_row(reader, "sweep",
                           "SELECT thread, stack, state, wait, number, 1, 0 FROM sweep",
                           read_lone_span, error);
}

static bool ends_in_window(const Reader *reader, int64_t end_us)
{
    return is_time(end_us) && sieve_overlap_us(reader->sieve, end_us - 1, end_us) > 0;
}

static bool read_usage(Reader *reader, sqlite3_stmt *row)
{
    uint32_t index = 0;
    if (!resolve(reader->threads, number(row, 1), &index))
        return false;
    Thread *thread = &g_array_index(reader->profile->threads, Thread, index);
    int64_t *sums[] = {&thread->user_us, &thread->system_us, &thread->voluntary_switches,
                       &thread->involuntary_switches};
    for (int i = 0; i < (int)G_N_ELEMENTS(sums) && ends_in_window(reader, number(row, 0)); i++)
        *sums[i] += count_at(row, 2 + i);
    return true;
}

static bool read_pressure(Reader *reader, sqlite3_stmt *row)
{
    if (!ends_in_window(reader, number(row, 0)))
        return true;
    reader->pressure_length_us += (double)count_at(row, 1);
    for (int i = 0; i < PRESSURE_COUNT; i++)
        reader->pressure_us[i] += (double)count_at(row, 2 + i);
    return true;
}

bool reader_add_counters(Reader *reader, const Sieve *sieve, GError **error)
{
    reader->sieve = sieve;
    if (!reader_each_row(
            reader, "usage",
            "SELECT end_us, thread, user_us, system_us, voluntary, involuntary FROM usage",
            read_usage, error) ||
        !reader_each_row(
            reader, "pressure",
            "SELECT end_us, length_us, cpu_us, memory_us, io_us, throttled_us FROM pressure",
            read_pressure, error))
        return false;
    for (int i = 0; i < PRESSURE_COUNT && reader->pressure_length_us > 0; i++) {
        double share = MIN(reader->pressure_us[i] / reader->pressure_length_us, 1);
        reader->profile->pressure[i] = MAX(reader->profile->pressure[i], share);
    }
    return true;
}
