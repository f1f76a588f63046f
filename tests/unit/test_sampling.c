/* Seeded properties of the parts that the sampler is built from. */
#include "base/clock.h"
#include "base/histogram.h"
#include "sample/budget.h"
#include "sample/ring.h"
#include "sample/share.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { RECORDS = 50000, CAPACITY = 256 << 10 };

static size_t size_of_record(int number)
{
    return 1 + (size_t)number * 7919 % (number % 100 ? 300 : 60000);
}

static gpointer produce(gpointer ring)
{
    for (int number = 0; number < RECORDS; number++) {
        void *record = nullptr;
        while (!(record = ring_reserve(ring, number, size_of_record(number))))
            g_thread_yield();
        memset(record, number, size_of_record(number));
        ring_publish(ring);
    }
    return nullptr;
}

static void test_ring_keeps_order_and_contents()
{
    Ring *ring = ring_new(CAPACITY);
    GThread *producer = g_thread_new("producer", produce, ring);
    for (int number = 0, type = 0; number < RECORDS; number++) {
        const guint8 *record = nullptr;
        while (!(record = ring_peek(ring, &type)))
            g_thread_yield();
        g_assert_cmpint(type, ==, number);
        g_assert_true(record[0] == (guint8)number &&
                      record[size_of_record(number) - 1] == record[0]);
        ring_consume(ring);
    }
    g_thread_join(producer);
    ring_free(ring);
}

static void test_quantiles_are_within_two_percent()
{
    g_autofree Histogram *histogram = g_new0(Histogram, 1);
    g_assert_cmpint(histogram_quantile(histogram, 0.5), ==, 0);
    for (int64_t value = 1; value <= 100000; value++)
        histogram_add(histogram, value);
    for (int percent = 1; percent <= 100; percent++)
        g_assert_cmpfloat_with_epsilon((double)histogram_quantile(histogram, percent / 100.0),
                                       1000.0 * percent, 20.0 * percent);
}

static void test_doubtful_samples_follow_the_kernel()
{
    enum { SAMPLES = 5000 };
    for (int64_t percent = 0; percent <= 100; percent += 5) {
        Share share = {};
        int running = 0;
        for (int i = 0; i < SAMPLES; i++) {
            share_add_kernel(&share, percent, 100 - percent);
            ThreadState state = share_settle(&share, 100);
            share_add_sample(&share, state, 100);
            running += state == STATE_RUNNING;
        }
        g_assert_cmpfloat_with_epsilon(100.0 * running / SAMPLES, (double)percent, 0.6);
    }
}

static void test_threads_that_seldom_run_are_judged_together()
{
    enum { THREADS = 50, TICKS = 20 };
    Share pool = {}, threads[THREADS];
    int running = 0;
    for (int i = 0; i < THREADS; i++)
        threads[i] = (Share){.pool = &pool};
    for (int tick = 0; tick < TICKS; tick++) {
        for (int i = 0; i < THREADS; i++) {
            share_add_kernel(&threads[i], 2, 98);
            ThreadState state = i == tick ? share_settle(&threads[i], 100) : STATE_CPU_WAIT;
            share_add_sample(&threads[i], state, 100);
            running += state == STATE_RUNNING;
        }
    }
    g_assert_cmpint(running, >=, TICKS - 2);
}

/* As on a busy server, where each tick finds many threads just preempted and one really running. */
static void test_caught_samples_have_first_claim()
{
    enum { THREADS = 50, TICKS = 400, PREEMPTED = 10 };
    Share pool = {}, threads[THREADS];
    int caught = 0, doubtful = 0;
    for (int i = 0; i < THREADS; i++)
        threads[i] = (Share){.pool = &pool};
    for (int tick = 0; tick < TICKS; tick++) {
        for (int i = 0; i < THREADS; i++) {
            Share *thread = &threads[(i + tick) % THREADS];
            share_add_kernel(thread, 2, 98);
            ThreadState state = i < PREEMPTED    ? share_settle(thread, 100)
                                : i == PREEMPTED ? share_settle_caught(thread, 100)
                                                 : STATE_CPU_WAIT;
            share_add_sample(thread, state, 100);
            *(i == PREEMPTED ? &caught : &doubtful) += state == STATE_RUNNING;
        }
    }
    g_assert_cmpint(caught, >=, TICKS - 5);
    g_assert_cmpint(doubtful, <=, 5);
}

/* A crowd has a tenth of one CPU, and the last tick comes fifty ticks late. */
static void check_late_tick(int ticks)
{
    enum { THREADS = 100, USUAL_NS = 10000 };
    for (int is_stopped = 0; is_stopped < 2; is_stopped++) {
        Share pool = {}, threads[THREADS];
        int64_t running_ns = 0, counted_ns = 0;
        for (int i = 0; i < THREADS; i++)
            threads[i] = (Share){.pool = &pool};
        for (int i = 0; i < THREADS * ticks; i++) {
            Share *thread = &threads[i % THREADS];
            int64_t weight_ns = i < THREADS * (ticks - 1) ? USUAL_NS : 50 * USUAL_NS;
            int64_t run_ns = weight_ns / 10 / THREADS;
            share_add_kernel(thread, run_ns, weight_ns - run_ns);
            ThreadState state = is_stopped ? share_settle_caught(thread, weight_ns)
                                           : share_settle_clocked(thread, weight_ns, true);
            share_add_sample(thread, state, weight_ns);
            running_ns += state == STATE_RUNNING ? weight_ns : 0;
            counted_ns += run_ns;
        }
        g_assert_cmpfloat_with_epsilon((double)running_ns, (double)counted_ns, 6 * USUAL_NS);
    }
}

static void test_a_late_tick_adds_no_running_time()
{
    check_late_tick(300);
    check_late_tick(2);
}

/* The kernel has counted only half of the waiting, since the rest has not ended. */
static void test_waits_that_have_not_ended_add_no_running_time()
{
    enum { THREADS = 100, TICKS = 300, TICK_NS = 10000, RUN_NS = TICK_NS / 4 / THREADS };
    Share pool = {}, threads[THREADS];
    int running = 0;
    for (int i = 0; i < THREADS; i++)
        threads[i] = (Share){.pool = &pool};
    for (int i = 0; i < THREADS * TICKS; i++) {
        Share *thread = &threads[i % THREADS];
        share_add_kernel(thread, RUN_NS, TICK_NS / 2);
        ThreadState state = share_settle(thread, TICK_NS);
        share_add_sample(thread, state, TICK_NS);
        running += state == STATE_RUNNING;
    }
    g_assert_cmpfloat_with_epsilon(running, TICKS / 4.0, 3);
}

/* Each thread has run for a moment, and none of their waits has ended. */
static void test_a_crowd_is_known_by_its_samples()
{
    enum { THREADS = 100, TICKS = 20, TICK_NS = 10000 };
    Share pool = {}, threads[THREADS];
    int running = 0;
    for (int i = 0; i < THREADS; i++) {
        threads[i] = (Share){.pool = &pool};
        share_add_kernel(&threads[i], TICK_NS / 20, 0);
        share_add_sample(&threads[i], STATE_CPU_WAIT, TICK_NS);
    }
    for (int i = 0; i < THREADS * TICKS; i++) {
        ThreadState state = share_settle_clocked(&threads[i % THREADS], TICK_NS, true);
        share_add_sample(&threads[i % THREADS], state, TICK_NS);
        running += state == STATE_RUNNING;
    }
    g_assert_cmpfloat_with_epsilon(running, THREADS / 20.0, 6);
}

static void test_a_thread_that_always_seems_runnable_is_held_near_the_kernels_count()
{
    enum { TICKS = 1000, TICK_NS = 10000 };
    for (int percent = 50; percent <= 100; percent += 50) {
        Share share = {};
        int runnable = 0;
        for (int i = 0; i < TICKS; i++) {
            share_add_kernel(&share, TICK_NS * percent / 100, 0);
            if (share_is_far_too_runnable(&share, TICK_NS))
                continue;
            share_add_sample(&share, STATE_RUNNING, TICK_NS);
            runnable++;
        }
        g_assert_cmpint(runnable, >=, TICKS * percent / 100);
        g_assert_cmpint(runnable, <=, TICKS * (percent + 7) / 100);
    }
}

static void test_no_more_threads_run_at_the_first_tick_than_there_are_cpus()
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN), running = 0;
    Share pool = {};
    for (long i = 0; i < 8 * cpus; i++) {
        Share thread = {.pool = &pool};
        ThreadState state = share_settle(&thread, NS_PER_MS);
        share_add_sample(&thread, state, NS_PER_MS);
        running += state == STATE_RUNNING;
    }
    g_assert_cmpfloat_with_epsilon((double)running, (double)cpus, 0.1 * (double)cpus);
}

static int64_t settled_interval_ns(Budget *budget, int64_t cpu_ns, bool is_contended)
{
    int64_t interval_ns = 10 * NS_PER_MS;
    for (int i = 0; i < 300; i++) {
        Toll toll = {.run_ns = interval_ns, .queued_ns = is_contended ? NS_PER_S : 0};
        interval_ns = budget_next_interval(budget, &toll, cpu_ns, interval_ns, 10 * NS_PER_MS);
    }
    return interval_ns;
}

static void test_budget_backs_off_and_recovers()
{
    Budget budget = {.limit = 0.02};
    g_assert_cmpint(settled_interval_ns(&budget, NS_PER_MS, false), ==, 10 * NS_PER_MS);
    g_assert_cmpint(settled_interval_ns(&budget, NS_PER_MS, true), >=, 50 * NS_PER_MS);
    g_assert_cmpint(settled_interval_ns(&budget, 10 * NS_PER_US, true), ==, 10 * NS_PER_MS);
    /* The target has its CPU, but its clients would lose theirs. */
    Toll crowded = {.run_ns = 10 * NS_PER_MS, .crowding = 1};
    g_assert_cmpint(
        budget_next_interval(&budget, &crowded, 2 * NS_PER_MS, 10 * NS_PER_MS, 10 * NS_PER_MS), >,
        20 * NS_PER_MS);
    g_assert_cmpint(settled_interval_ns(&(Budget){}, NS_PER_MS, true), ==, 10 * NS_PER_MS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/sampling/ring", test_ring_keeps_order_and_contents);
    g_test_add_func("/sampling/quantiles", test_quantiles_are_within_two_percent);
    g_test_add_func("/sampling/share", test_doubtful_samples_follow_the_kernel);
    g_test_add_func("/sampling/pool", test_threads_that_seldom_run_are_judged_together);
    g_test_add_func("/sampling/caught", test_caught_samples_have_first_claim);
    g_test_add_func("/sampling/late", test_a_late_tick_adds_no_running_time);
    g_test_add_func("/sampling/long-waits", test_waits_that_have_not_ended_add_no_running_time);
    g_test_add_func("/sampling/crowd", test_a_crowd_is_known_by_its_samples);
    g_test_add_func("/sampling/unseen-waits",
                    test_a_thread_that_always_seems_runnable_is_held_near_the_kernels_count);
    g_test_add_func("/sampling/first-tick",
                    test_no_more_threads_run_at_the_first_tick_than_there_are_cpus);
    g_test_add_func("/sampling/budget", test_budget_backs_off_and_recovers);
    return g_test_run();
}
