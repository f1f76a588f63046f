#include "sample/look.h"

#include "base/clock.h"
#include "sample/blocked.h"
#include "sample/caution.h"
#include "sample/copy.h"
#include "sample/hazards.h"
#include "sample/position.h"
#include "sample/runnable.h"
#include "sample/survey.h"

/* Between wake-ups; for a thread that sleeps longer, the length of a look is nothing. */
constexpr int64_t BRIEF_NS = 500 * NS_PER_US;

enum { MAX_LOOKS = 3, BRIEF_TURN_ARRIVALS = 2 };
/* A wait that has been spared its copy gets one once it has lasted so long. */
enum { REPEAT_TICKS = 4 };

static bool name_is_due(const Looker *looker, const Watched *thread)
{
    return looker->tick_ns >= thread->name_due_ns || looker->is_sweep;
}

static bool is_spared_a_stop(const Looker *looker, const Watched *thread)
{
    return looker->never_stops ||
           (sparing_spares(&looker->sparing, &thread->lot, SPARE_STOP) && !thread->hold.is_active &&
            thread->subject && thread->subject->may_be_spared);
}

static bool needs_copy(const Looker *looker, const Watched *thread)
{
    return thread->subject &&
           (thread->subject->wants_copy ||
            (thread->is_repeat && (thread->still_ticks >= REPEAT_TICKS || looker->is_thorough)));
}

static void account_woken(Looker *looker, Watched *thread)
{
    thread->is_woken = true;
    looker_account(looker, thread, looker->previous_ns, STILL_GOING, STATE_CPU_WAIT);
}

static StopVeto find_veto(const Looker *looker, Watched *thread)
{
    StopVeto veto = caution_find_veto(thread, looker->tick_ns);
    if (veto)
        return veto;
    if (looker->tick_ns < looker->stops_due_ns || thread->stat.nice <= looker->outranking_nice)
        return VETO_LONG_PAUSE;
    return probation_allows_stop(&thread->probation) ? VETO_NONE : VETO_PROBATION;
}

/* Stops a blocked thread, where nothing else can give its callers. False if that is unsafe. */
static bool stop_to_learn(Looker *looker, Watched *thread)
{
    thread->subject->wants_stop = false;
    if (looker->never_stops || thread->hold.is_active || !caution_allows_waking(thread) ||
        (thread->veto = find_veto(looker, thread)))
        return false;
    runnable_sample(looker, thread);
    return true;
}

/* Step 1. It has not run, but it may have been woken and be waiting for a CPU. */
static void look_at_still(Looker *looker, Watched *thread)
{
    bool was_dormant = watched_is_dormant(thread) && !looker->is_sweep;
    thread->still_ticks++;
    probation_note_idle(&thread->probation, looker->tick_ns);
    if (!thread->subject)
        return;
    if (thread->is_woken) {
        looker_add_runnable(looker, thread, STATE_CPU_WAIT, looker->tick_ns - looker->previous_ns);
    } else if (name_is_due(looker, thread)) {
        if (looker_refresh_stat(looker, thread) && thread->stat.state == 'R')
            account_woken(looker, thread);
    } else if (!was_dormant && position_is_runnable(thread)) {
        account_woken(looker, thread);
    }
    if (!thread->subject || thread->is_woken)
        return;
    blocked_watch_lock(looker, thread);
    if (thread->subject->wants_stop && thread->stat.state == 'S')
        stop_to_learn(looker, thread);
}

/*
 * A dormant thread is not asked whether it has been woken, so the ticks that fell in its wait for
 * a CPU were counted as blocked. On average they weigh as much as that wait was long.
 */
static void settle_unseen_wait(Looker *looker, Watched *thread, const Schedstat *now)
{
    int64_t interval_ns = looker->tick_ns - looker->previous_ns;
    int64_t queued_ns = now->delay_ns - thread->seen.delay_ns;
    int64_t first_ns =
        MAX(queued_ns / MAX(now->arrivals - thread->seen.arrivals, 1), queued_ns - interval_ns);
    first_ns = MIN(first_ns, looker->previous_ns - thread->blocked_from_ns);
    if (first_ns > interval_ns / 100)
        looker_account(looker, thread, looker->previous_ns - first_ns, looker->previous_ns,
                       STATE_CPU_WAIT);
}

/* With no access, as to a child that has exec'd a setuid program, only its state is public. */
static void sample_unreadable(Looker *looker, Watched *thread)
{
    if (!looker_refresh_stat(looker, thread))
        return;
    looker_capture_nothing(looker, thread, CAPTURE_UNREADABLE, thread->stat.state);
    thread->is_blocked = false;
    looker_account(looker, thread, looker->previous_ns, looker->tick_ns,
                   thread->stat.state == 'R'
                       ? share_settle(&thread->share, looker->tick_ns - looker->previous_ns)
                       : STATE_AS_CAPTURED);
}

static bool ask_position(Looker *looker, Watched *thread)
{
    looker->asked_ns = clock_now_ns();
    return position_read(thread);
}

/* Where a copy takes longer than a stop, a thread that runs is given the difference to block in. */
static bool find_position(Looker *looker, Watched *thread, bool is_first)
{
    if (!ask_position(looker, thread))
        return false;
    int64_t spare_ns = looker->copy_ns - looker->reach_ns;
    if (!is_first || spare_ns <= 0 || !thread->position.runnable || !thread->wakes_often ||
        !thread->was_on_cpu || is_spared_a_stop(looker, thread))
        return true;
    while (clock_now_ns() < looker->asked_ns + spare_ns)
        continue;
    return ask_position(looker, thread);
}

/* If it has just left a wait, that may have been in a call that forbids the stop. */
static void sample_runnable(Looker *looker, Watched *thread, bool has_left_wait)
{
    looker->sparing.crowd[SPARE_STOP]++;
    bool is_spared = is_spared_a_stop(looker, thread);
    if (has_left_wait && !is_spared)
        thread->veto = find_veto(looker, thread);
    if (is_spared ||
        (looker->has_clock && !thread->hold.is_active && veto_allows_clock(thread->veto)))
        runnable_leave_to_kernel(looker, thread);
    else
        runnable_sample(looker, thread);
}

/* See position.h. */
static bool stop_opaque_wait(Looker *looker, Watched *thread)
{
    hazards_note_wait(thread, thread->seen.arrivals);
    return stop_to_learn(looker, thread);
}

/*
 * A look takes some microseconds, in which the thread may wake or block. Either way it counts as
 * what it has become, and both kinds of look last as long: else running or waiting is favoured.
 */
static void sample_afresh(Looker *looker, Watched *thread)
{
    BlockedOutcome outcome = BLOCKED_MOVED;
    for (int tries = 1; outcome == BLOCKED_MOVED; tries++) {
        if (!find_position(looker, thread, tries == 1)) {
            sample_unreadable(looker, thread);
            return;
        }
        if (thread->position.runnable) {
            sample_runnable(looker, thread, tries > 1);
            return;
        }
        if (tries == 1 && (position_is_opaque(thread) ? stop_opaque_wait(looker, thread)
                                                      : blocked_repeat(looker, thread)))
            return;
        outcome = blocked_capture(looker, thread, tries == MAX_LOOKS);
    }
    if (outcome != BLOCKED_CAPTURED)
        return;
    blocked_account(looker, thread);
    /* Until its CPU hears that it has been let go, it looks blocked where it was stopped. */
    if (thread->stat.state == 'R' && thread->seen.arrivals == thread->stopped_arrivals)
        account_woken(looker, thread);
}

void look_introduce(Looker *looker, Watched *thread)
{
    if (thread->has_gone)
        return;
    if (task_files_schedstat(&thread->files, &thread->ahead))
        thread->ahead_ns = looker->tick_ns;
    if (looker_refresh_stat(looker, thread) && thread->stat.state == 'S')
        thread->asleep_arrivals = thread->ahead.arrivals;
}

void look_ahead(Looker *looker, Watched *thread)
{
    if (!thread->is_blocked && !thread->has_gone && !thread->pending.is_owed &&
        !is_spared_a_stop(looker, thread) && task_files_schedstat(&thread->files, &thread->ahead))
        thread->ahead_ns = looker->tick_ns;
}

/* For a thread that the survey before the tick has missed. False if it has exited meanwhile. */
static bool survey_late(Looker *looker, Watched *thread)
{
    Schedstat now;
    if (!position_is_runnable(thread) ||
        !survey_run(looker, &(GPtrArray){.pdata = (gpointer[]){thread}, .len = 1}, 0, SURVEY_BRIEF))
        return true;
    if (!thread->subject || !task_files_schedstat(&thread->files, &now))
        return false;
    looker_note_schedstat(looker, thread, &now);
    thread->veto = find_veto(looker, thread);
    return true;
}

static void look_closely(Looker *looker, Watched *thread)
{
    if (!thread->is_blocked && thread->pending.is_owed) {
        looker->sparing.crowd[SPARE_STOP]++;
        runnable_chase(looker, thread, false);
        return;
    }
    bool is_spared = is_spared_a_stop(looker, thread);
    if (!thread->is_blocked || !thread->subject)
        copy_refresh_maps(thread, looker->tick_ns);
    if (!thread->is_blocked && thread->was_on_cpu && thread->subject && !is_spared &&
        !watched_is_new_sleeper(thread))
        runnable_rehearse(looker, thread);
    Schedstat now = thread->ahead;
    bool is_known = !thread->is_blocked && thread->ahead_ns == looker->tick_ns;
    if (!is_known && !task_files_schedstat(&thread->files, &now)) {
        roster_mark_gone(looker->roster, thread, looker->previous_ns);
        return;
    }
    if (thread->is_blocked && now.arrivals == thread->seen.arrivals &&
        !needs_copy(looker, thread)) {
        look_at_still(looker, thread);
        return;
    }
    if (watched_is_dormant(thread) && !thread->is_woken && thread->subject &&
        now.arrivals != thread->seen.arrivals)
        settle_unseen_wait(looker, thread, &now);
    thread->wakes_often =
        now.arrivals - thread->seen.arrivals > (looker->tick_ns - looker->previous_ns) / BRIEF_NS;
    sparing_note_turns(&thread->lot, now.arrivals - thread->seen.arrivals);
    looker_note_schedstat(looker, thread, &now);
    thread->ran = thread->process->has_stirred = true;
    thread->hold.tracee.is_job_stopped = thread->is_blocked && thread->stat.state == 'T';

    /* Before the look: the longer from there to the stop, the more often the thread moves on. */
    bool is_due = name_is_due(looker, thread) ||
                  (!thread->is_blocked && hazards_needs_stat(thread, looker->tick_ns));
    bool has_news = !thread->subject || (is_due && !watched_is_new_sleeper(thread));
    if (has_news && !looker_refresh_stat(looker, thread)) {
        thread->is_blocked = true;
        return;
    }
    if (watched_is_new_sleeper(thread) && now.arrivals == thread->asleep_arrivals) {
        /* It will almost surely be found blocked, and the checks would cost as much as the look. */
        thread->veto = VETO_PROBATION;
    } else if (!is_spared) {
        hazards_update_probation(thread, &now);
        thread->veto = find_veto(looker, thread);
        if (thread->veto == VETO_PROBATION && !survey_late(looker, thread))
            return;
    }
    sample_afresh(looker, thread);
    thread->asleep_arrivals = 0;
}

static void look_for_ticks(Looker *looker, Watched *thread, uint32_t ticks)
{
    int64_t previous_ns = looker->previous_ns, arrivals = thread->seen.arrivals;
    uint64_t sp = thread->position.sp;
    looker->previous_ns -= (ticks - 1) * (looker->tick_ns - previous_ns);
    look_closely(looker, thread);
    looker->previous_ns = previous_ns;
    /* In a large pool each thread has its turn, and then sleeps for as long again. */
    if (ticks >= DORMANT_TICKS && thread->position.sp == sp &&
        thread->seen.arrivals - arrivals <= BRIEF_TURN_ARRIVALS)
        thread->still_ticks = MAX(thread->still_ticks, DORMANT_TICKS);
}

/* How many ticks a look at a dormant thread stands for; 0 if it needs none, or gets none. */
static uint32_t weigh_dormant(Looker *looker, Watched *thread)
{
    const Subject *subject = thread->subject;
    if (thread->is_woken || name_is_due(looker, thread) || (subject && subject->wants_copy))
        return 1;
    if (thread->process->stillness.is_still)
        return 0;
    /* A deadlock is never to be announced on the strength of an estimate. */
    if (!subject || subject->watches_lock)
        return 1;
    uint32_t odds = thread->process->stillness.odds;
    int64_t span_ns = MAX(looker->tick_ns - looker->previous_ns, 1) * odds;
    int64_t still_ns = looker->tick_ns - thread->blocked_from_ns, stride = looker->thinning.stride;
    /* Thousands of divisions in a tick would show. */
    return odds * thinning_draw(&looker->thinning,
                                still_ns >= stride * span_ns ? stride : still_ns / span_ns);
}

void look_at(Looker *looker, Watched *thread)
{
    if (thread->has_gone || thread->looked_ns == looker->tick_ns)
        return;
    thread->looked_ns = looker->tick_ns;
    uint32_t ticks = watched_is_dormant(thread) ? weigh_dormant(looker, thread) : 1;
    if (ticks)
        look_for_ticks(looker, thread, ticks);
    else
        look_at_still(looker, thread);
}
