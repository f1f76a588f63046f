#include "record/retention.h"

#include "base/clock.h"

/* Old time goes in steps of this part of what is kept, since each step visits every row. */
enum { STEPS = 8 };
/* For the commit that ends collection, and the names that are still to come. */
enum { LAST_WRITES_BYTES = 48 << 10 };
constexpr int64_t LEAST_KEPT_US = US_PER_S;

static void drop_before(Ledger *ledger, int64_t at_us)
{
    ledger_write_spans(ledger);
    FOR_EACH_TRACK (ledger->tracks, track) {
        int64_t now_us = ledger->reached_us;
        ledger_need(ledger, track->row ?: track->first_row, &track->current, now_us);
        ledger_need(ledger, 0, &track->captured, now_us);
        ledger_need(ledger, 0, &track->last_running, now_us);
        ledger_need(ledger, 0, &track->clocked.activity, now_us);
        ledger_need(ledger, 0, &track->clocked.queued, now_us);
        for (guint i = 0; track->traced.calls && i < track->traced.calls->len; i++)
            stacks_need(ledger->stacks, g_array_index(track->traced.calls, OpenCall, i).stack,
                        now_us);
        rows_need(&ledger->wait_rows, track->runnable_wait, now_us);
        rows_need(&ledger->process_rows, track->process->row, now_us);
    }
    Writer *writer = ledger->writer;
    writer_drop_before(writer, at_us);
    if (ledger->swept_us <= at_us)
        WRITE(writer, DROP_SWEEPS_FROM, NUMBER(0));
    stacks_drop_before(ledger->stacks, at_us);
    rows_drop_before(&ledger->wait_rows, at_us, writer, ledger->waits);
    rows_drop_before(&ledger->thread_rows, at_us, writer, nullptr);
    rows_drop_before(&ledger->process_rows, at_us, writer, nullptr);
    ledger->period_start_us = MAX(ledger->period_start_us, at_us);
    ledger->dropped_us = at_us;
}

bool retention_apply(Ledger *ledger, const Bounds *bounds)
{
    int64_t keep_us = bounds->keep_us;
    if (keep_us && ledger->reached_us - ledger->dropped_us > keep_us + keep_us / STEPS)
        drop_before(ledger, ledger->reached_us - keep_us);
    writer_set_limit(ledger->writer, bounds->limit_bytes);
    if (!bounds->limit_bytes)
        return true;

    ledger_write_spans(ledger);
    int64_t size = writer_size(ledger->writer);
    int64_t growth = MAX(size - (ledger->size_bytes ?: size), 0);
    int64_t room =
        bounds->limit_bytes - MIN(2 * growth, bounds->limit_bytes / 4) - LAST_WRITES_BYTES;
    while (keep_us && size > room && ledger->reached_us - ledger->dropped_us > LEAST_KEPT_US) {
        drop_before(ledger, ledger->dropped_us + (ledger->reached_us - ledger->dropped_us) / STEPS);
        size = writer_size(ledger->writer);
    }
    ledger->size_bytes = size;
    return size <= room;
}
