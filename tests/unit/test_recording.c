/* The namer's shutdown, the ledger's notices, and the order in which events are drained. */
#include "query/query.h"
#include "record/ledger.h"
#include "store/file.h"

/* events.c, with its use of perf replaced by the fakes below. */
#define events_open events_open_under_test
#define events_attend events_attend_under_test
#define events_read events_read_under_test
#define rig_prepare fake_prepare
#define perf_rings_drain fake_drain
#define perf_counter_close fake_close
#include "count/events.c" /* NOLINT(bugprone-suspicious-include) */

static unsigned drain_count, close_count;

bool fake_prepare(Rig *rig, PerfCounter *counter, pid_t pid, const char *rule, GError **error)
{
    return true;
}

void fake_drain(PerfRings *rings, int64_t until_ns)
{
    drain_count++;
}

void fake_close(PerfCounter *counter)
{
    close_count++;
}

static void test_period_change_defers_close_until_drained()
{
    Rig rig = {};
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(event_free);
    Event *event = g_new(Event, 1);
    *event = (Event){.total.rig = &rig, .calm_ns = INT64_MAX};
    g_ptr_array_add(events, event);
    set_period(event, 1);

    int64_t drained_ns = clock_now_ns() - 1;
    event->spare_samples = -1;
    events_attend(events, drained_ns);
    g_assert_cmpuint(event->sampler->attributes.sample_period, >, 1);
    events_attend(events, drained_ns);
    g_assert_cmpuint(drain_count, ==, 0);
    g_assert_cmpuint(close_count, ==, 0);
    events_attend(events, clock_now_ns());
    g_assert_cmpuint(close_count, ==, 1);
}

/* g_test_init makes a failed assertion in GLib fatal. */
static void test_namer_closes_with_queued_jobs()
{
    enum { JOB_COUNT = 20000 };
    Ring *ring = ring_new(1 << 16);
    Image *image = image_new(1, "/nonexistent", nullptr, -1);
    Namer *namer = namer_new(ring);
    for (uint32_t row = 1; row <= JOB_COUNT; row++)
        namer_ask(namer, &(NameJob){.image = image, .address = row, .row = row});
    g_assert_cmpuint(namer_backlog(namer), ==, JOB_COUNT);
    namer_free(namer);
    image_free(image);
    ring_free(ring);
}

static void test_ledger_stores_each_distinct_notice()
{
    g_autofree char *path = experiment_create_temporary(nullptr);
    Tracks tracks = {};
    tracks_init(&tracks, nullptr, nullptr);
    Ledger *ledger = ledger_open(path, false, &tracks, nullptr, nullptr);
    ledger_add_notice(ledger, "first");
    ledger_add_notice(ledger, "second");
    ledger_add_notice(ledger, "first");
    ledger_close(ledger);
    tracks_clear(&tracks);
    g_autoptr(Profile) profile =
        query_run((char *[]){path, nullptr}, &(Filter){}, QUERY_OUTLINE, nullptr);
    experiment_remove(path);
    g_assert_cmpstr(recording_text(profile_recording(profile, 0), "notice"), ==, "first\nsecond");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/events/period-change", test_period_change_defers_close_until_drained);
    g_test_add_func("/namer/close", test_namer_closes_with_queued_jobs);
    g_test_add_func("/ledger/notices", test_ledger_stores_each_distinct_notice);
    return g_test_run();
}
