#include "sample/tick.h"

#include "base/clock.h"
#include "sample/look.h"
#include "sample/priority.h"
#include "sample/runnable.h"
#include "sample/stillness.h"
#include "sample/survey.h"
#include "trace/watchdog.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

constexpr int64_t DRAIN_PATIENCE_NS = NS_PER_S;
constexpr int64_t CHASE_INTERVAL_NS = 5 * NS_PER_MS;
constexpr int64_t CROWDED_LATENESS_NS = 3 * NS_PER_MS;
constexpr int64_t NOTABLE_DELAY_NS = 20 * NS_PER_US;
constexpr double NOTABLE_KEPT_SHARE = 0.15;
constexpr int64_t CROWDED_FOR_NS = NS_PER_S;
constexpr int64_t YOUNG_NS = NS_PER_S;

enum { LOOKS_BETWEEN_SERVING = 4, LOOKS_BETWEEN_WAKING = 64, PREFETCH_AHEAD = 8 };

static Schedstat own_schedstat(Sampler *sampler)
{
    Schedstat own = {};
    task_files_schedstat(&sampler->own, &own);
    return own;
}

/*
 * Sets when the sampler got its CPU, to the microsecond: schedstat has its run time as of then, and
 * its clock has it as of now. Returns how long it has ever waited for one.
 */
static int64_t note_arrival(Sampler *sampler)
{
    if (!kernel_has_schedstat())
        return 0;
    Schedstat own = own_schedstat(sampler);
    int64_t since_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own.run_ns;
    sampler->looker.awake_ns = MIN(sampler->looker.awake_ns, clock_now_ns() - since_ns);
    return own.delay_ns;
}

bool tick_rest(Sampler *sampler, int64_t until_ns, bool takes_requests)
{
    Looker *looker = &sampler->looker;
    struct pollfd fds[] = {{sampler->signals, POLLIN, 0},
                           {takes_requests ? sampler->setup->socket : -1, POLLIN, 0}};
    bool is_holding = hold_in_flight()->length > 0;
    int64_t delay_ns = is_holding ? own_schedstat(sampler).delay_ns : 0;
    hold_signal_stops(is_holding);
    bool is_crowded = sampler->feed.counting && clock_now_ns() < sampler->crowded_until_ns;
    priority_set_urgent(is_holding || is_crowded);
    if (is_holding) {
        unsigned awaited = runnable_count_owed() + hold_in_flight()->length;
        runnable_serve_stops(looker);
        if (runnable_count_owed() + hold_in_flight()->length != awaited)
            return false;
    }
    if (!is_holding)
        watchdog_disarm();
    struct timespec timeout = clock_timeout(until_ns - clock_now_ns());
    ppoll(fds, G_N_ELEMENTS(fds), &timeout, nullptr);
    looker->awake_ns = clock_now_ns();
    delay_ns = is_holding || is_crowded ? note_arrival(sampler) - delay_ns : 0;
    /* A thread that woke us has been stopped for as long as we waited for a CPU. */
    if (is_holding)
        looker->clear_ns = MAX(looker->clear_ns, looker->awake_ns - delay_ns);

    struct signalfd_siginfo signals[4];
    ssize_t size = fds[0].revents ? read(sampler->signals, signals, sizeof signals) : 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++)
        sampler->must_finish |= signals[i].ssi_signo != SIGCHLD && signals[i].ssi_signo != SIGCONT;
    /* A thread that execs takes its leader's id, and may stop after its hold has been dropped. */
    runnable_serve_stops(looker);
    sampler->must_finish |= sampler->setup->abandon;
    return fds[1].revents != 0;
}

/* A recorder that falls behind slows the ticks down; it never keeps a thread held. */
static bool wait_for_room(Sampler *sampler)
{
    bool waited = false;
    while (!feed_has_room(&sampler->feed) && !sampler->setup->abandon) {
        feed_wake(&sampler->feed);
        tick_rest(sampler, clock_now_ns() + NS_PER_MS / 2, false);
        waited = true;
    }
    return waited;
}

/*
 * Thousands of threads do not stay in the cache from one tick to the next. gcc drops the call of a
 * function that only prefetches.
 */
G_ALWAYS_INLINE static inline void prefetch_after(const GPtrArray *threads, guint index)
{
    if (index + 2 * PREFETCH_AHEAD >= threads->len)
        return;
    const Watched *far = threads->pdata[index + 2 * PREFETCH_AHEAD];
    __builtin_prefetch(far);
    __builtin_prefetch(&far->process);
    __builtin_prefetch(((const Watched *)threads->pdata[index + PREFETCH_AHEAD])->subject);
}

/* True if it had to wait for the recorder. */
static bool look_at_threads(Sampler *sampler, const GPtrArray *threads, guint first)
{
    bool waited = false;
    for (guint i = first, looks = 0; i < threads->len && !sampler->setup->abandon; i++) {
        Watched *thread = threads->pdata[i];
        prefetch_after(threads, i);
        waited |= wait_for_room(sampler);
        if (!watched_is_dormant(thread) || ++looks % LOOKS_BETWEEN_SERVING == 0)
            runnable_serve_active_holds(&sampler->looker);
        look_at(&sampler->looker, thread);
        /* Someone is waiting, so unwinding and naming go on beside the rest of the sweep. */
        if (sampler->looker.is_sweep && sampler->feed.has_captures && i % LOOKS_BETWEEN_WAKING == 1)
            feed_wake(&sampler->feed);
    }
    return waited;
}

static void judge_stillness(gpointer pid, gpointer process, gpointer stirring)
{
    stillness_judge(process, stirring);
}

static int compare_cpu_odds(gconstpointer a, gconstpointer b)
{
    return (*(Watched *const *)b)->cpu_odds - (*(Watched *const *)a)->cpu_odds;
}

/*
 * A stop hands the CPU to a thread in the queue, which then leaves its wait call for whatever
 * follows that. So those that are seldom on a CPU come first. Among equals each has its turn at
 * being last, and likeliest to be found running.
 */
static void order_active(Sampler *sampler)
{
    gpointer *active = sampler->active->pdata;
    for (guint i = 0; i < sampler->active->len; i++) {
        guint other = (guint)g_rand_int_range(sampler->random, 0, (gint32)i + 1);
        Watched *thread = active[i];
        thread->cpu_odds = share_odds(&thread->share);
        active[i] = active[other];
        active[other] = thread;
    }
    g_ptr_array_sort(sampler->active, compare_cpu_odds);
}

/* In a short life, a stack from its start, or from before its exec, would stand for too much. */
static void draw_lots(Sampler *sampler)
{
    int64_t young_from_ns = clock_read_ns(CLOCK_BOOTTIME) - YOUNG_NS;
    for (guint i = 0; i < sampler->active->len; i++) {
        Watched *thread = sampler->active->pdata[i];
        if (thread->stat.start_ns < young_from_ns)
            sparing_draw(&sampler->looker.sparing, &thread->lot, sampler->random);
    }
}

/* Returns the index of the first new thread. Sets `*waited` if the ring was full. */
static guint introduce_threads(Sampler *sampler, bool *waited)
{
    guint first_new = roster_update(&sampler->roster);
    for (guint i = first_new; i < sampler->roster.threads->len; i++) {
        *waited |= wait_for_room(sampler);
        runnable_serve_active_holds(&sampler->looker);
        look_introduce(&sampler->looker, sampler->roster.threads->pdata[i]);
    }
    return first_new;
}

void tick_survey(Sampler *sampler, SurveyKind kind)
{
    Looker *looker = &sampler->looker;
    looker->never_stops = sampler->setup->never_stops;
    if (!sampler->feed.counting) {
        looker->tick_ns = clock_now_ns();
        looker->previous_ns = looker->tick_ns - 1;
    }
    introduce_threads(sampler, &(bool){});
    survey_run(looker, sampler->roster.threads, 0, kind);
}

bool tick_search(Sampler *sampler)
{
    Toll *toll = &sampler->looker.toll;
    /* All that the sampler has done since the last tick was for the search. */
    if (sampler->is_searching)
        toll->survey_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - sampler->cpu_ns;
    sampler->is_searching =
        sampler->is_searching && survey_search(&sampler->looker, sampler->roster.threads);
    return sampler->is_searching;
}

static void list_active_threads(Sampler *sampler)
{
    const GPtrArray *threads = sampler->roster.threads;
    g_ptr_array_set_size(sampler->active, 0);
    for (guint i = 0; i < threads->len; i++) {
        prefetch_after(threads, i);
        bool is_dormant = watched_is_dormant(threads->pdata[i]);
        stillness_count(threads->pdata[i], is_dormant);
        if (!is_dormant)
            g_ptr_array_add(sampler->active, threads->pdata[i]);
    }
}

void tick_run(Sampler *sampler, TickKind kind)
{
    Looker *looker = &sampler->looker;
    looker->never_stops = sampler->setup->never_stops;
    looker->has_clock = sampler->setup->has_clock;
    looker->outranking_nice = priority_get_outranking_nice();
    list_active_threads(sampler);
    int64_t start_ns = clock_now_ns();
    /* The tick is put off for as long as a survey takes. */
    if (survey_run(looker, sampler->active, 0, SURVEY_BRIEF) && kind == TICK_USUAL)
        sampler->due_ns += clock_now_ns() - start_ns;

    int64_t now_ns = clock_now_ns();
    looker->previous_ns = sampler->feed.counting ? looker->tick_ns : now_ns - 1;
    looker->tick_ns = now_ns;
    looker->is_sweep = kind == TICK_SWEEP;
    sparing_begin_tick(&looker->sparing, looker->has_clock && !looker->is_sweep,
                       kind == TICK_USUAL);
    looker->is_thorough = kind != TICK_USUAL;

    /* The active threads first, while they are still as the tick found them. */
    const GPtrArray *threads = sampler->roster.threads;
    order_active(sampler);
    draw_lots(sampler);
    for (guint i = 0; i < sampler->active->len; i++)
        look_ahead(looker, sampler->active->pdata[i]);
    bool waited = look_at_threads(sampler, sampler->active, 0);
    sampler->is_searching = survey_search(looker, sampler->active);
    placement_choose(&sampler->placement, sampler->active, now_ns - looker->previous_ns,
                     sampler->crowding.chance);
    Stirring stirring = {sampler->active, sampler->random, looker->is_thorough};
    g_hash_table_foreach(sampler->roster.processes, judge_stillness, &stirring);
    thinning_plan(&looker->thinning, stirring.doubtful, now_ns - looker->previous_ns,
                  stirring.is_thorough || stirring.must_see_all);
    waited |= look_at_threads(sampler, threads, 0);
    guint first_new = introduce_threads(sampler, &waited);
    survey_run(looker, threads, first_new, SURVEY_ONCE);
    waited |= look_at_threads(sampler, threads, first_new);

    if (sampler->feed.counting && g_hash_table_size(sampler->roster.processes))
        feed_tick(&sampler->feed,
                  &(TickRecord){looker->previous_ns, now_ns, runnable_owed_from(now_ns),
                                MAX(now_ns - sampler->due_ns, 0) + sampler->overrun_ns, waited,
                                sampler->budget.interval_ns > sampler->interval_ns,
                                MAX(sampler->budget.interval_ns, sampler->interval_ns),
                                looker->thinning.stride});
    sampler->overrun_ns = 0;
}

/* A sampler that has to queue gets its CPU when the target blocks, and would see only that. */
static bool is_often_kept_waiting(Sampler *sampler)
{
    int64_t delay_ns = own_schedstat(sampler).delay_ns;
    bool was_kept = delay_ns - sampler->delay_ns > NOTABLE_DELAY_NS;
    sampler->delay_ns = delay_ns;
    sampler->kept_share += (was_kept - sampler->kept_share) / 16;
    return sampler->kept_share > NOTABLE_KEPT_SHARE;
}

void tick_schedule(Sampler *sampler)
{
    Looker *looker = &sampler->looker;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - sampler->cpu_ns;
    sampler->cpu_ns += cpu_ns;
    cpu_ns -= looker->toll.survey_cpu_ns;
    looker->toll.has_clock = looker->has_clock;
    looker->toll.crowding = crowding_read(&sampler->crowding, looker->tick_ns);
    int64_t interval_ns =
        budget_next_interval(&sampler->budget, &looker->toll, cpu_ns,
                             looker->tick_ns - looker->previous_ns, sampler->interval_ns);
    looker->stops_due_ns =
        MAX(looker->stops_due_ns,
            looker->tick_ns + budget_get_stop_delay(&sampler->budget, &looker->toll));
    looker->toll = (Toll){};
    if (is_often_kept_waiting(sampler) || runnable_count_owed() > 1 ||
        looker->tick_ns - sampler->due_ns > CROWDED_LATENESS_NS)
        sampler->crowded_until_ns = looker->tick_ns + CROWDED_FOR_NS;

    int64_t gap_ns =
        (int64_t)(g_rand_double_range(sampler->random, 0.5, 1.5) * (double)interval_ns);
    int64_t now_ns = clock_now_ns();
    sampler->due_ns += gap_ns;
    sampler->overrun_ns = MAX(now_ns - sampler->due_ns, 0);
    if (sampler->due_ns <= now_ns)
        sampler->due_ns = now_ns + gap_ns / 2;
    /* At real-time priority, only this leaves the CPU to others when asked for too much. */
    if (cpu_ns > interval_ns / 2)
        sampler->due_ns = MAX(sampler->due_ns, now_ns + MIN(cpu_ns, now_ns - looker->tick_ns));
}

static void chase_all(Sampler *sampler, bool give_up)
{
    for (guint i = 0; i < sampler->roster.threads->len; i++)
        runnable_chase(&sampler->looker, sampler->roster.threads->pdata[i], give_up);
}

void tick_drain(Sampler *sampler)
{
    int64_t chased_ns = clock_now_ns(), deadline_ns = chased_ns + DRAIN_PATIENCE_NS;
    while (runnable_count_owed() && clock_now_ns() < deadline_ns) {
        tick_rest(sampler, chased_ns + CHASE_INTERVAL_NS, false);
        if (clock_now_ns() >= chased_ns + CHASE_INTERVAL_NS) {
            chase_all(sampler, false);
            chased_ns = clock_now_ns();
        }
    }
    chase_all(sampler, true);
}
