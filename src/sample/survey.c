#include "sample/survey.h"

#include "base/clock.h"
#include "sample/blocked.h"
#include "sample/copy.h"
#include "sample/hazards.h"
#include "sample/position.h"
#include "sample/priority.h"
#include "sample/runnable.h"

constexpr int64_t POLL_INTERVAL_NS = 50 * NS_PER_US;
constexpr int64_t BRIEF_TIMEOUT_NS = 10 * NS_PER_MS;
constexpr int64_t LONG_TIMEOUT_NS = 250 * NS_PER_MS;
constexpr int64_t RECORDER_TIMEOUT_NS = 500 * NS_PER_MS;
/* For this long, SURVEY_THOROUGH waits for a running thread to sleep, if that is not rare. */
constexpr int64_t SLEEP_TIMEOUT_NS = 40 * NS_PER_MS;
constexpr int64_t RARE_SLEEP_RUN_NS = 50 * NS_PER_MS;
/* Until its `progress_end_ns`, a survey goes on while it has seen a new sleep within this time. */
constexpr int64_t PROGRESS_TIMEOUT_NS = 3 * NS_PER_MS;
/* Brief surveys take one part in BRIEF_TIME_DIVISOR of the time, after a burst of BRIEF_BURST. */
enum { BRIEF_TIME_DIVISOR = 50, BRIEF_BURST = 25 };
/* A search lasts this long at most, and is followed by a pause that is this many times longer. */
constexpr int64_t SEARCH_NS = 500 * NS_PER_MS;
enum { SEARCH_PAUSE_FACTOR = 60 };
/* A thread that sleeps often is polled beyond its probation, in case it has a rarer wait too. */
enum { MAX_OBSERVED_SLEEPS = 64 };
/* With more threads than this, those that are asleep at the first poll are not polled again. */
enum { MAX_SLEEPERS = 256 };

typedef struct {
    Looker *looker;
    GPtrArray *threads;        /* of Watched, that are still polled */
    bool sends_stacks;         /* from which the recorder decides whether a caller retries */
    int64_t sleep_deadline_ns; /* see SLEEP_TIMEOUT_NS */
    int64_t progress_deadline_ns, progress_end_ns;
} Survey;

/* A tick may never find the thread at that call site. */
static void send_stack(Looker *looker, Watched *thread, const Schedstat *schedstat)
{
    looker_note_schedstat(looker, thread, schedstat);
    copy_refresh_maps(thread, clock_now_ns());
    looker->is_surveying = true;
    blocked_capture(looker, thread, false);
    looker->is_surveying = thread->is_blocked = false;
    feed_wake(looker->roster->feed);
}

/* True if it is asleep. */
static bool poll_thread(Survey *survey, Watched *thread)
{
    Schedstat now;
    if (!task_files_schedstat(&thread->files, &now) || !position_read(thread))
        return true;
    bool is_first_poll = !thread->was_polled;
    thread->was_polled = true;
    if (thread->position.runnable) {
        hazards_update_probation(thread, &now);
        return false;
    }
    if (!is_first_poll && now.arrivals != thread->probation.located_arrivals)
        survey->progress_deadline_ns =
            MIN(clock_now_ns() + PROGRESS_TIMEOUT_NS, survey->progress_end_ns);
    const CallSite *site = hazards_note_wait(thread, now.arrivals);
    if (site && !site->is_awaited && !site->is_unwound && survey->sends_stacks &&
        feed_has_room(survey->looker->roster->feed))
        send_stack(survey->looker, thread, &now);
    return true;
}

static bool is_pollable(const Watched *thread)
{
    return thread->subject && thread->probation.observed_sleeps < MAX_OBSERVED_SLEEPS &&
           !thread->hold.is_active && !thread->stat.is_kernel_worker;
}

/* For a runnable thread. */
static bool needs_more_polls(const Survey *survey, const Watched *thread)
{
    const Probation *probation = &thread->probation;
    return !probation_allows_stop(probation) ||
           (clock_now_ns() < survey->sleep_deadline_ns && !probation->is_complete &&
            probation->voluntary_switches > 1 &&
            probation->run_ns / probation->voluntary_switches < RARE_SLEEP_RUN_NS);
}

/* Removes the threads that need not be polled again. True if the survey has to go on. */
static bool poll_all(Survey *survey)
{
    GPtrArray *threads = survey->threads;
    bool is_unfinished = false, keeps_sleepers = threads->len <= MAX_SLEEPERS;
    guint kept = 0;
    for (guint i = 0; i < threads->len; i++) {
        Watched *thread = threads->pdata[i];
        runnable_serve_active_holds(survey->looker);
        if (!is_pollable(thread))
            continue;
        bool is_asleep = poll_thread(survey, thread);
        is_unfinished |= !is_asleep && needs_more_polls(survey, thread);
        if (!is_asleep || keeps_sleepers)
            threads->pdata[kept++] = thread;
    }
    g_ptr_array_set_size(threads, (gint)kept);
    return is_unfinished || (kept && clock_now_ns() < survey->progress_deadline_ns);
}

static void sleep_between_polls(Looker *looker)
{
    struct timespec interval = clock_timeout(POLL_INTERVAL_NS);
    nanosleep(&interval, nullptr);
    runnable_serve_active_holds(looker);
}

static gboolean awaits_recorder(gpointer pid, gpointer process, gpointer unused)
{
    return call_sites_are_awaited(((Process *)process)->hazards.sites);
}

static void wait_for_recorder(Looker *looker)
{
    int64_t deadline_ns = clock_now_ns() + RECORDER_TIMEOUT_NS;
    while (g_hash_table_find(looker->roster->processes, awaits_recorder, nullptr) &&
           clock_now_ns() < deadline_ns) {
        feed_wake(looker->roster->feed);
        sleep_between_polls(looker);
    }
}

/* Before a tick, a thread that is blocked and has not run is no candidate for a stop. */
static bool has_unobserved_sleep(Watched *thread)
{
    Schedstat now;
    if (thread->veto > VETO_PROBATION || !task_files_schedstat(&thread->files, &now) ||
        (thread->is_blocked && now.arrivals == thread->seen.arrivals))
        return false;
    hazards_update_probation(thread, &now);
    return !probation_allows_stop(&thread->probation);
}

bool survey_run(Looker *looker, const GPtrArray *threads, guint first, SurveyKind kind)
{
    int64_t start_ns = clock_now_ns();
    bool is_brief = kind == SURVEY_BRIEF;
    if (looker->never_stops || (is_brief && start_ns < looker->survey_due_ns))
        return false;
    g_autoptr(GPtrArray) polled = g_ptr_array_new();
    Survey survey = {.looker = looker,
                     .threads = polled,
                     .sends_stacks = is_brief || kind == SURVEY_THOROUGH,
                     .sleep_deadline_ns =
                         kind == SURVEY_THOROUGH ? start_ns + SLEEP_TIMEOUT_NS : 0};
    bool is_needed = !is_brief;
    for (guint i = first; i < threads->len; i++) {
        Watched *thread = threads->pdata[i];
        if (thread->probation.is_complete || !is_pollable(thread))
            continue;
        thread->was_polled = false;
        survey.sends_stacks |= kind == SURVEY_SWEEP && thread->stat.state == 'R';
        is_needed = is_needed || has_unobserved_sleep(thread);
        g_ptr_array_add(polled, thread);
    }
    if (!is_needed || !polled->len)
        return false;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    survey.progress_end_ns =
        clock_now_ns() + (kind == SURVEY_THOROUGH ? SLEEP_TIMEOUT_NS : BRIEF_TIMEOUT_NS);
    int64_t deadline_ns = clock_now_ns() + (is_brief ? BRIEF_TIMEOUT_NS : LONG_TIMEOUT_NS);
    if (kind != SURVEY_ONCE)
        priority_set_urgent(true);
    while (poll_all(&survey) && kind != SURVEY_ONCE && clock_now_ns() < deadline_ns)
        sleep_between_polls(looker);
    if (kind != SURVEY_ONCE)
        looker->toll.survey_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    if (is_brief) {
        int64_t burst_ns = BRIEF_BURST * BRIEF_TIME_DIVISOR * BRIEF_TIMEOUT_NS;
        looker->survey_due_ns = MAX(looker->survey_due_ns, start_ns - burst_ns) +
                                (clock_now_ns() - start_ns) * BRIEF_TIME_DIVISOR;
    } else if (survey.sends_stacks) {
        wait_for_recorder(looker);
    }
    return true;
}

static bool is_searched(const Watched *thread)
{
    return thread->probation.has_unexplained_burst && !thread->probation.is_complete &&
           thread->veto <= VETO_PROBATION && is_pollable(thread);
}

bool survey_search(Looker *looker, const GPtrArray *threads)
{
    int64_t now_ns = clock_now_ns();
    bool is_new =
        !looker->search_ns || now_ns > looker->search_ns + SEARCH_PAUSE_FACTOR * SEARCH_NS;
    if (looker->never_stops || (!is_new && now_ns > looker->search_ns + SEARCH_NS))
        return false;
    Survey survey = {.looker = looker, .sends_stacks = true};
    bool has_polled = false;
    for (guint i = 0; i < threads->len; i++) {
        if (!is_searched(threads->pdata[i]))
            continue;
        has_polled = true;
        poll_thread(&survey, threads->pdata[i]);
    }
    if (has_polled && is_new)
        looker->search_ns = now_ns;
    return has_polled;
}
