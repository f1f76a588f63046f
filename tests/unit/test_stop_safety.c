/* The decisions on whether a thread may be stopped, on replayed observations. */
#include "base/clock.h"
#include "sample/budget.h"
#include "sample/call_sites.h"
#include "sample/position.h"
#include "sample/probation.h"
#include "trace/wait_channel.h"
#include "wait/retry.h"

enum { PID = 100, SITE_KEY = 1 };

/* The kernel's counters of one simulated thread. */
typedef struct {
    TaskStatus status;
    int64_t arrivals, run_ns;
    Probation probation;
    ProbationPool pool;
} SimulatedThread;

static void run_for(SimulatedThread *thread, int64_t run_ns)
{
    thread->arrivals +=
        thread->arrivals == thread->status.voluntary_switches + thread->status.involuntary_switches;
    thread->status.state = 'R';
    thread->run_ns += run_ns;
}

static void start_sleep(SimulatedThread *thread)
{
    thread->status.voluntary_switches++;
    thread->status.state = 'S';
}

static bool check_stop_is_allowed(SimulatedThread *thread)
{
    probation_note_status(&thread->probation, &thread->pool, &thread->status, thread->run_ns);
    return probation_allows_stop(&thread->probation);
}

static void test_unobserved_sleep_forbids_stop()
{
    SimulatedThread thread = {};
    run_for(&thread, NS_PER_US);
    g_assert_true(check_stop_is_allowed(&thread));
    start_sleep(&thread);
    run_for(&thread, NS_PER_US);
    g_assert_false(check_stop_is_allowed(&thread));
    run_for(&thread, NS_PER_MS);
    g_assert_false(check_stop_is_allowed(&thread));
    run_for(&thread, 2 * NS_PER_MS);
    g_assert_true(check_stop_is_allowed(&thread));
}

/* A stop is allowed only if the latest sleep was observed, or is far back in CPU time. */
static void test_random_schedules()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned allowed_count = 0;
    for (int trial = 0; trial < 500; trial++) {
        SimulatedThread thread = {};
        int64_t unobserved_run_ns = -NS_PER_S;
        while (!thread.probation.is_complete) {
            run_for(&thread, g_rand_int_range(random, 1, 1500) * NS_PER_US);
            int action = g_rand_int_range(random, 0, 5);
            if (action == 0) {
                thread.status.involuntary_switches++;
            } else if (action <= 2) {
                start_sleep(&thread);
                unobserved_run_ns = action == 1 ? thread.run_ns : -NS_PER_S;
                if (g_rand_boolean(random))
                    check_stop_is_allowed(&thread);
                if (action == 2)
                    probation_note_sleep(&thread.probation, &thread.pool, thread.arrivals);
            } else if (check_stop_is_allowed(&thread)) {
                if (thread.probation.suspect_run_ns < 20 * NS_PER_MS)
                    g_assert_cmpint(thread.run_ns - unobserved_run_ns, >=, 2 * NS_PER_MS);
                allowed_count++;
                unobserved_run_ns = -NS_PER_S;
                start_sleep(&thread);
                probation_note_stop(&thread.probation, thread.arrivals);
            }
        }
    }
    g_assert_cmpuint(allowed_count, >, 10000);
}

static void test_large_writes_with_sleeps_forbid_stops()
{
    SimulatedThread thread = {};
    TaskIo io = {};
    probation_note_io(&thread.probation, &io, 0);
    io = (TaskIo){.written_bytes = 1 << 20, .write_calls = 1, .storage_bytes = 1 << 20};
    probation_note_io(&thread.probation, &io, 5);
    g_assert_true(check_stop_is_allowed(&thread));
    io.written_bytes += 1 << 20;
    io.write_calls++;
    probation_note_io(&thread.probation, &io, 5);
    run_for(&thread, NS_PER_S);
    g_assert_false(check_stop_is_allowed(&thread));
    thread.probation.has_write_site = true;
    g_assert_true(check_stop_is_allowed(&thread));
}

static void test_polling_in_vain_is_bounded()
{
    SimulatedThread thread = {};
    int64_t polled_ns = 0;
    while (thread.run_ns < 10 * NS_PER_S) {
        start_sleep(&thread);
        run_for(&thread, NS_PER_MS);
        polled_ns += check_stop_is_allowed(&thread) ? 0 : NS_PER_MS;
    }
    g_assert_cmpint(polled_ns, >=, 20 * NS_PER_MS);
    g_assert_cmpint(polled_ns, <, thread.run_ns / 100);
}

static void test_pool_with_unobservable_sleeps_completes()
{
    enum { THREAD_COUNT = 32 };
    Probation threads[THREAD_COUNT] = {};
    ProbationPool pool = {};
    for (int64_t turn = 1; turn <= 4; turn++) {
        g_assert_false(threads[0].is_complete);
        TaskStatus status = {.state = 'R', .voluntary_switches = turn};
        for (int i = 0; i < THREAD_COUNT; i++)
            probation_note_status(&threads[i], &pool, &status, turn * NS_PER_US);
    }
    g_assert_true(threads[0].is_complete);
}

static void test_surge_restarts_probation()
{
    Probation probation = {.is_complete = true};
    int64_t arrivals = 1, now_ns = NS_PER_S;
    for (int tick = 0; tick < 10; tick++)
        probation_note_arrivals(&probation, arrivals += 3, now_ns += 10 * NS_PER_MS);
    g_assert_true(probation.is_complete);
    probation_note_arrivals(&probation, arrivals + 300, now_ns + 10 * NS_PER_MS);
    g_assert_false(probation.is_complete);
}

static ThreadIdentity make_thread(pid_t tid, const char *name)
{
    return (ThreadIdentity){.pid = PID, .tid = tid, .name = name, .is_multithreaded = true};
}

static CallSite *add_site(CallSites *sites, const ThreadIdentity *thread, StopEffect effect)
{
    CallSite *site = call_sites_add(sites, SITE_KEY, thread);
    call_sites_note_effect(sites, site, effect);
    return site;
}

static void test_site_covers_young_threads_and_then_the_pool()
{
    CallSites *sites = call_sites_new();
    ThreadIdentity first = make_thread(101, "worker-1"), second = make_thread(102, "worker-2"),
                   third = make_thread(103, "worker-30"), other = make_thread(104, "timer"),
                   young = make_thread(105, "main");
    young.is_young = true;
    add_site(sites, &first, EFFECT_TRUNCATE);
    g_assert_true(call_sites_may_truncate(sites, &first));
    g_assert_true(call_sites_may_truncate(sites, &young));
    g_assert_false(call_sites_may_truncate(sites, &third));
    add_site(sites, &second, EFFECT_TRUNCATE);
    g_assert_true(call_sites_may_truncate(sites, &third));
    g_assert_false(call_sites_may_truncate(sites, &other));
    call_sites_unref(sites);
}

static void test_site_outlives_its_thread()
{
    CallSites *sites = call_sites_new();
    ThreadIdentity first = make_thread(101, "connection"), next = make_thread(102, "connection");
    add_site(sites, &first, EFFECT_TRUNCATE);
    call_sites_note_exit(sites, first.tid);
    g_assert_true(call_sites_may_truncate(sites, &next));
    call_sites_unref(sites);
}

static void test_retry_loop_permits_stops()
{
    CallSites *sites = call_sites_new();
    ThreadIdentity thread = make_thread(PID, "main"), alone = thread;
    alone.is_multithreaded = false;
    CallSite *site = add_site(sites, &thread, EFFECT_TRUNCATE);
    g_assert_true(call_sites_may_truncate(sites, &alone));
    call_site_note_traits(site, RETRIES_SHORT_COUNT);
    g_assert_false(call_sites_may_truncate(sites, &alone));
    g_assert_true(call_sites_may_truncate(sites, &thread));
    /* Another caller has the same key, and no loop. */
    call_site_note_traits(site, 0);
    call_site_note_traits(site, RETRIES_SHORT_COUNT);
    g_assert_true(call_sites_may_truncate(sites, &alone));
    call_sites_unref(sites);
}

static void test_interruptible_sibling()
{
    CallSites *sites = call_sites_new();
    ThreadIdentity leader = make_thread(PID, "main"), poller = make_thread(101, "poller");
    add_site(sites, &leader, EFFECT_EINTR);
    g_assert_false(call_sites_has_interruptible_sibling(sites, &leader));
    g_assert_true(call_sites_has_interruptible_sibling(sites, &poller));
    CallSite *site = add_site(sites, &poller, EFFECT_EINTR);
    g_assert_true(call_sites_has_interruptible_sibling(sites, &leader));
    g_assert_false(call_sites_may_truncate(sites, &poller));
    call_site_note_traits(site, RETRIES_EINTR);
    g_assert_false(call_sites_has_interruptible_sibling(sites, &leader));
    call_sites_unref(sites);
}

static void test_full_table_forbids_every_stop()
{
    CallSites *sites = call_sites_new();
    ThreadIdentity thread = make_thread(101, "writer"), other = make_thread(102, "timer");
    CallSite *site = nullptr;
    for (uint64_t key = 0; (site = call_sites_add(sites, key, &thread)); key++) {
        g_assert_false(call_sites_may_truncate(sites, &other));
        call_sites_note_effect(sites, site, EFFECT_TRUNCATE);
    }
    g_assert_true(call_sites_may_truncate(sites, &other));
    call_sites_unref(sites);
}

static void test_wait_channels()
{
    g_assert_null(wait_channel_classify("0"));
    g_assert_null(wait_channel_classify(""));
    g_assert_cmpstr(wait_channel_classify("futex_wait_queue")->syscall, ==, "futex");
    g_assert_null(wait_channel_classify("do_wait_intr_irq")->syscall);
    g_assert_cmpint(wait_channel_classify("do_sigtimedwait.isra.0")->effect, ==, EFFECT_EINTR);
    g_assert_cmpint(wait_channel_classify("wait_woken")->effect, ==, EFFECT_TRUNCATE);
}

static void test_long_pauses_count_against_the_budget()
{
    Budget budget = {.limit = 0.02};
    Toll toll = {};
    toll_add_stop(&toll, NS_PER_MS, false);
    int64_t interval_ns = 0;
    for (int tick = 0; tick < 50; tick++)
        interval_ns = budget_next_interval(&budget, &toll, 0, NS_PER_MS, 10 * NS_PER_MS);
    g_assert_cmpint(interval_ns, >=, 50 * NS_PER_MS);
    g_assert_cmpint(budget_get_stop_delay(&budget, &toll), ==, 0);
    toll_add_stop(&toll, 100 * NS_PER_MS, false);
    g_assert_cmpint(budget_get_stop_delay(&budget, &toll), >=, 5 * NS_PER_S);
}

static void test_low_addresses_do_not_imply_32_bits()
{
    Watched thread = {.position = {.sp = 0x40000000, .pc = 0x401000}};
    g_assert_true(position_get_abi(&thread) == &abi_native);
    thread.stat.is_32_bit = true;
    g_assert_true(position_get_abi(&thread) == &abi_compat);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/probation/unobserved-sleep", test_unobserved_sleep_forbids_stop);
    g_test_add_func("/probation/random-schedules", test_random_schedules);
    g_test_add_func("/probation/large-writes", test_large_writes_with_sleeps_forbid_stops);
    g_test_add_func("/probation/bounded-polling", test_polling_in_vain_is_bounded);
    g_test_add_func("/probation/pool", test_pool_with_unobservable_sleeps_completes);
    g_test_add_func("/probation/surge", test_surge_restarts_probation);
    g_test_add_func("/call-sites/pool", test_site_covers_young_threads_and_then_the_pool);
    g_test_add_func("/call-sites/exit", test_site_outlives_its_thread);
    g_test_add_func("/call-sites/retry-loop", test_retry_loop_permits_stops);
    g_test_add_func("/call-sites/sibling", test_interruptible_sibling);
    g_test_add_func("/call-sites/full", test_full_table_forbids_every_stop);
    g_test_add_func("/wait-channel/classify", test_wait_channels);
    g_test_add_func("/budget/long-pauses", test_long_pauses_count_against_the_budget);
    g_test_add_func("/position/abi", test_low_addresses_do_not_imply_32_bits);
    return g_test_run();
}
