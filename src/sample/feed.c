#include "sample/feed.h"

#include "base/clock.h"

/* Stack bytes leave this much for small records, so that those never wait with a thread held. */
enum { RESERVE = FEED_CAPACITY / 4, PATIENCE_US = 500 };

bool feed_has_room(const Feed *feed)
{
    return ring_room(feed->ring) > FEED_CAPACITY / 2;
}

static void *reserve(Feed *feed, RecordType type, size_t size)
{
    void *record = nullptr;
    while (!(record = ring_reserve(feed->ring, (int)type, size))) {
        feed_wake(feed);
        g_usleep(PATIENCE_US);
    }
    return record;
}

static void send_record(Feed *feed, RecordType type, const void *record, size_t size)
{
    memcpy(reserve(feed, type, size), record, size);
    ring_publish(feed->ring);
}

void feed_name(Feed *feed, Subject *subject, const char *name, int64_t at_ns)
{
    NameRecord record = {subject, at_ns, ""};
    g_strlcpy(record.name, name, sizeof record.name);
    send_record(feed, RECORD_THREAD_NAME, &record, sizeof record);
}

void feed_end(Feed *feed, Subject *subject, int64_t at_ns, int64_t run_ns)
{
    TimeRecord record = {.subject = subject, .from_ns = at_ns, .until_ns = at_ns, .run_ns = run_ns};
    send_record(feed, RECORD_THREAD_END, &record, sizeof record);
}

void feed_capture(Feed *feed, const CaptureRecord *capture)
{
    size_t size = capture_size(capture) + capture->kernel_stack_size;
    bool fits = ring_room(feed->ring) > RESERVE + 2 * size;
    size = fits ? size : 0;
    CaptureRecord *record = reserve(feed, RECORD_CAPTURE, sizeof *capture + size);
    memcpy(record, capture, sizeof *capture + size);
    if (!fits) {
        memset(record->parts, 0, sizeof record->parts);
        record->kernel_stack_size = 0;
    }
    if (record->call_site)
        call_site_acquire(record->call_site);
    ring_publish(feed->ring);
    feed->has_captures = true;
}

void feed_time(Feed *feed, TimeRecord time)
{
    send_record(feed, RECORD_TIME, &time, sizeof time);
}

void feed_runnable(Feed *feed, const RunnableRecord *runnable)
{
    send_record(feed, RECORD_RUNNABLE, runnable, sizeof *runnable);
}

void feed_repeat(Feed *feed, const RepeatRecord *repeat)
{
    send_record(feed, RECORD_REPEAT, repeat, sizeof *repeat);
}

void feed_lock(Feed *feed, const LockRecord *lock)
{
    send_record(feed, RECORD_LOCK, lock, sizeof *lock);
}

void feed_tick(Feed *feed, const TickRecord *tick)
{
    send_record(feed, RECORD_TICK, tick, sizeof *tick);
}

void feed_message(Feed *feed, const Message *message)
{
    MessageRecord record = {clock_now_ns(), *message};
    send_record(feed, RECORD_MESSAGE, &record, sizeof record);
    feed_wake(feed);
}

void feed_wake(Feed *feed)
{
    ring_wake(feed->ring);
    feed->has_captures = false;
}
