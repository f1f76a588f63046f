#include "record/ledger.h"

#include "base/clock.h"
#include "store/block.h"
#include "store/file.h"

#include <sys/utsname.h>

/* A name given this soon after a thread starts was meant to be its first. */
constexpr int64_t NAMING_GRACE_NS = 200 * NS_PER_MS;
/* The file does not wait longer for a thread that gets no CPU. */
constexpr int64_t MOST_UNSETTLED_NS = 400 * NS_PER_MS;
/* A notice can name a process, and a recording can follow any number of them. */
enum { MAX_NOTICES = 32 };

Ledger *ledger_open(const char *path, bool is_temporary, Tracks *tracks, Namer *namer,
                    GError **error)
{
    static unsigned opened;
    Writer *writer = writer_open_live(path, error);
    if (!writer)
        return nullptr;
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->path = g_strdup(path);
    ledger->is_temporary = is_temporary;
    ledger->writer = writer;
    ledger->stacks = stacks_new(writer, namer, ++opened);
    ledger->waits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    ledger->notices = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    ledger->tracks = tracks;
    ledger->metrics = metrics_new();
    ledger->spans = g_array_new(FALSE, FALSE, sizeof(StoredSpan));
    rows_init(&ledger->process_rows, DROP_PROCESS, nullptr);
    rows_init(&ledger->thread_rows, DROP_THREAD, &ledger->process_rows);
    rows_init(&ledger->wait_rows, DROP_WAIT, &ledger->thread_rows);

    struct utsname host;
    uname(&host);
    WRITE(writer, PUT_FACT, TEXT("version"), TEXT(DWELL_VERSION));
    WRITE(writer, PUT_FACT, TEXT("host"), TEXT(host.nodename));
    WRITE(writer, PUT_FACT, TEXT("kernel"), TEXT(host.release));
    WRITE(writer, PUT_FACT, TEXT("machine"), TEXT(host.machine));
    WRITE(writer, PUT_FACT, TEXT("cpus"), NUMBER(g_get_num_processors()));
    return ledger;
}

void ledger_close(Ledger *ledger)
{
    ledger_end_spans(ledger);
    ledger_commit(ledger);
    FOR_EACH_TRACK (ledger->tracks, track) {
        track->row = track->first_row = track->process->row = 0;
        track->captured = track->current = track->last_running = (Activity){};
        track->clocked = (Clocked){.share = track->clocked.share};
        track->runnable_wait = 0;
        track->wakeups = track->captured_wakeups = track->end_us = 0;
    }
    stacks_free(ledger->stacks);
    writer_close(ledger->writer);
    if (ledger->is_temporary)
        experiment_remove(ledger->path);
    g_hash_table_unref(ledger->waits);
    g_array_unref(ledger->spans);
    g_ptr_array_unref(ledger->metrics);
    rows_clear(&ledger->process_rows);
    rows_clear(&ledger->thread_rows);
    rows_clear(&ledger->wait_rows);
    g_ptr_array_unref(ledger->notices);
    g_free(ledger->path);
    g_free(ledger);
}

int64_t ledger_time_us(Ledger *ledger, int64_t at_ns)
{
    if (!ledger->origin_ns) {
        ledger->origin_ns = at_ns;
        int64_t date_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - at_ns);
        WRITE(ledger->writer, PUT_FACT, TEXT("started_unix_us"), NUMBER(date_ns / NS_PER_US));
    }
    return MAX(at_ns - ledger->origin_ns, 0) / NS_PER_US;
}

void ledger_update_process(Ledger *ledger, const ProcessTrack *process)
{
    if (process->row)
        WRITE(ledger->writer, PUT_PROCESS, ROW_KEY(&ledger->process_rows, process->row),
              NUMBER(process->pid), TEXT(process->name), TEXT(process->command));
}

void ledger_update_thread(Ledger *ledger, const Track *track)
{
    if (track->row)
        WRITE(ledger->writer, PUT_THREAD, ROW_KEY(&ledger->thread_rows, track->row),
              NUMBER(track->process->row), NUMBER(track->subject->tid), TEXT(track->name),
              NUMBER(track->first_row), TEXT(role_names[track->role]));
}

uint32_t ledger_thread_row(Ledger *ledger, Track *track)
{
    if (track->row)
        return track->row;
    if (!track->process->row) {
        track->process->row = rows_add(&ledger->process_rows, 0, 0);
        ledger_update_process(ledger, track->process);
    }
    track->row = rows_add(&ledger->thread_rows, track->first_row, track->process->row);
    track->first_row = track->first_row ?: track->row;
    ledger_update_thread(ledger, track);
    return track->row;
}

void ledger_need(Ledger *ledger, uint32_t thread, const Activity *activity, int64_t until_us)
{
    rows_need(&ledger->thread_rows, thread, until_us);
    rows_need(&ledger->wait_rows, activity->wait, until_us);
    stacks_need(ledger->stacks, activity->stack, until_us);
}

static void write_block(Ledger *ledger, GArray *spans, int64_t metric)
{
    int64_t end_us = spans->len ? block_write_counts(ledger->writer, spans, metric) : 0;
    for (guint i = 0; i < spans->len; i++) {
        const StoredSpan *span = &g_array_index(spans, StoredSpan, i);
        ledger_need(ledger, (uint32_t)span->thread,
                    &(Activity){(uint32_t)span->stack, (uint32_t)span->wait}, end_us);
    }
    g_array_set_size(spans, 0);
}

void ledger_write_spans(Ledger *ledger)
{
    write_block(ledger, ledger->spans, 0);
    for (guint i = 0; i < ledger->metrics->len; i++) {
        Metric *metric = ledger->metrics->pdata[i];
        metric_gather(metric);
        /* What has come since the last tick would otherwise lie outside every period. */
        for (guint j = 0; j < metric->spans->len; j++) {
            int64_t *at_us = &g_array_index(metric->spans, StoredSpan, j).start_us;
            *at_us = MAX(MIN(*at_us, ledger->reached_us - 1), ledger->period_start_us);
        }
        write_block(ledger, metric->spans, metric->id);
    }
}

void ledger_add_count(Ledger *ledger, Metric *metric, Track *track, Activity activity,
                      int64_t at_ns, int64_t count, int step)
{
    uint32_t thread = ledger_thread_row(ledger, track);
    metric_add(metric, &(StoredSpan){thread, activity.stack, activity.state, activity.wait,
                                     ledger_time_us(ledger, at_ns), count, step});
}

static void end_span(Ledger *ledger, Track *track, int64_t at_us)
{
    if (track->is_open)
        track->end_us = MAX(at_us, track->start_us);
    const Activity *activity = &track->current;
    if (track->has_span && track->end_us > track->start_us) {
        StoredSpan span = {ledger_thread_row(ledger, track),
                           activity->stack,
                           activity->state,
                           activity->wait,
                           track->start_us,
                           track->end_us - track->start_us,
                           track->wakeups};
        if (g_array_append_val(ledger->spans, span)->len == BLOCK_SPANS)
            ledger_write_spans(ledger);
        track->wakeups = 0;
    }
    if (track->has_open_row)
        WRITE(ledger->writer, DROP_OPEN_SPAN, NUMBER(track->row));
    track->has_span = track->is_open = track->has_open_row = false;
}

Activity ledger_activity_of(const Track *track, const TimeRecord *time)
{
    return time->state == STATE_AS_CAPTURED
               ? track->captured
               : (Activity){track->captured.stack, track->runnable_wait, time->state};
}

void ledger_add_activity(Ledger *ledger, Track *track, const TimeRecord *time, Activity activity)
{
    bool has_length = time->until_ns > time->from_ns;
    if (!time->counts) {
        track->current = has_length ? activity : track->current;
        return;
    }
    /* No instant is counted twice, whatever the sampler may say of it. */
    int64_t from_us = ledger_time_us(ledger, time->from_ns);
    from_us = MAX(from_us, track->end_us);
    bool is_open = time->until_ns == STILL_GOING;
    /* Only runnable time is joined up: each blocked span is a wait of its own. */
    bool extends = track->has_span && !track->is_open && !is_open && track->end_us == from_us &&
                   memcmp(&activity, &track->current, sizeof activity) == 0;
    if (!extends && (has_length || track->is_open))
        end_span(ledger, track, from_us);
    if (!has_length || !activity.stack)
        return;
    track->current = activity;
    track->start_us = extends ? track->start_us : from_us;
    int64_t until_us = is_open ? from_us : ledger_time_us(ledger, time->until_ns);
    track->end_us = MAX(from_us, until_us);
    if (!state_is_runnable(activity.state)) {
        track->wakeups += track->captured_wakeups;
        track->captured_wakeups = 0;
    }
    track->has_span = true;
    track->is_open = is_open;
}

static void write_period(Ledger *ledger)
{
    if (ledger->has_period)
        WRITE(ledger->writer, PUT_PERIOD, NUMBER(ledger->period_start_us),
              NUMBER(ledger->settled_us));
}

void ledger_settle(Ledger *ledger)
{
    ledger->is_dirty |= ledger->settled_us != ledger->reached_us;
    ledger->settled_us = ledger->reached_us;
}

void ledger_add_tick(Ledger *ledger, const TickRecord *tick, int64_t rate_hz)
{
    int64_t from_us = ledger_time_us(ledger, tick->from_ns);
    if (!ledger->has_period || from_us != ledger->reached_us) {
        ledger_settle(ledger);
        write_period(ledger);
        ledger->period_start_us = ledger->settled_us = from_us;
    }
    ledger->has_period = ledger->is_dirty = true;
    ledger->reached_us = ledger_time_us(ledger, tick->until_ns);
    int64_t settled_us =
        ledger_time_us(ledger, MAX(tick->settled_ns, tick->until_ns - MOST_UNSETTLED_NS));
    ledger->settled_us = MAX(ledger->settled_us, settled_us);
    cost_add_tick(&ledger->cost, tick, rate_hz);
}

void ledger_add_mark(Ledger *ledger, const char *name, int64_t at_ns)
{
    int64_t at_us = ledger_time_us(ledger, at_ns);
    WRITE(ledger->writer, PUT_MARK, NUMBER(at_us), TEXT(name));
}

void ledger_add_notice(Ledger *ledger, const char *text)
{
    if (!text || ledger->notices->len == MAX_NOTICES ||
        g_ptr_array_find_with_equal_func(ledger->notices, text, g_str_equal, nullptr))
        return;
    g_ptr_array_add(ledger->notices, g_strdup(text));
    g_autofree char *lines = g_strjoinv("\n", (char **)ledger->notices->pdata);
    WRITE(ledger->writer, PUT_FACT, TEXT("notice"), TEXT(lines));
}

void ledger_add_sweep(Ledger *ledger, int64_t number)
{
    WRITE(ledger->writer, DROP_SWEEPS_FROM, NUMBER(number));
    ledger->swept_us = number ? ledger->swept_us : ledger->reached_us;
    FOR_EACH_TRACK (ledger->tracks, track) {
        /* Its time may have gone to a sample of the kernel's, but the stop is where it is now. */
        Activity stopped = {track->captured.stack, track->runnable_wait, track->current.state};
        const Activity *activity =
            track->was_stopped && track->current.stack && stopped.state == STATE_RUNNING
                ? &stopped
                : &track->current;
        uint32_t thread = activity->stack ? ledger_thread_row(ledger, track) : 0;
        ledger_need(ledger, thread, activity, ledger->reached_us);
        if (thread)
            WRITE(ledger->writer, PUT_SWEEP, NUMBER(number), NUMBER(thread),
                  NUMBER(activity->stack), NUMBER(activity->state), NUMBER(activity->wait));
    }
}

void ledger_rename(Ledger *ledger, Track *track, const char *name, int64_t at_ns)
{
    bool keeps_row = track->row == track->first_row && track->subject->tid != track->subject->pid &&
                     at_ns - track->found_ns < NAMING_GRACE_NS;
    if (!keeps_row && track->has_span) {
        bool goes_on = track->is_open;
        end_span(ledger, track, ledger_time_us(ledger, at_ns));
        track->has_span = track->is_open = goes_on;
        track->start_us = track->end_us;
    }
    g_strlcpy(track->name, name, sizeof track->name);
    if (!keeps_row)
        track->row = 0;
    else
        ledger_update_thread(ledger, track);
}

void ledger_end_thread(Ledger *ledger, Track *track, int64_t at_ns)
{
    if (track->has_span)
        end_span(ledger, track, ledger_time_us(ledger, at_ns));
}

void ledger_end_spans(Ledger *ledger)
{
    ledger_settle(ledger);
    FOR_EACH_TRACK (ledger->tracks, track)
        end_span(ledger, track, ledger->reached_us);
}

/* An open span has a row of its own kind, which ends at the last tick: a sleeper costs no write. */
static void bring_up_to_date(Ledger *ledger, Track *track)
{
    const Activity *activity = &track->current;
    if (!track->is_open) {
        end_span(ledger, track, 0);
    } else if (!track->has_open_row) {
        uint32_t thread = ledger_thread_row(ledger, track);
        WRITE(ledger->writer, PUT_OPEN_SPAN, NUMBER(thread), NUMBER(track->start_us),
              NUMBER(activity->stack), NUMBER(activity->state), NUMBER(activity->wait),
              NUMBER(track->wakeups));
        track->has_open_row = true;
    }
}

bool ledger_commit(Ledger *ledger)
{
    FOR_EACH_TRACK (ledger->tracks, track)
        bring_up_to_date(ledger, track);
    ledger_write_spans(ledger);
    if (ledger->is_dirty) {
        write_period(ledger);
        cost_write(&ledger->cost, ledger->writer);
        for (guint i = 0; i < ledger->metrics->len; i++)
            metric_write_row(ledger->metrics->pdata[i], ledger->writer);
    }
    ledger->is_dirty = false;
    return writer_commit(ledger->writer);
}
