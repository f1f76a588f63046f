#include "count/relief.h"

#include "base/skid.h"

#include <math.h>

enum { RING_BYTES = 2 << 20, CROWD_STOPS = 8 };
/* The evidence is weighed at every so many samples in calls, and begun afresh after so many. */
enum { CALLS_BETWEEN_CHECKS = 4, MOST_EVIDENCE = 400 };
/* An older sample of the clock's may be of another phase of the program. */
enum { RECENT_PERIODS = 32 };

/* Where that fails, stops do all the work, and reports say if they have been misled. */
static void open_clock(Relief *relief)
{
    if (perf_may_watch_cpus() && (relief->rig.rings = perf_rings_new(RING_BYTES, nullptr)))
        engine_open_as_relief(&relief->engine, &relief->rig);
}

void relief_need_clock(Relief *relief)
{
    if (!relief->rig.ledger)
        return;
    if (!relief->is_needed)
        open_clock(relief);
    relief->is_needed = true;
}

void relief_start(Relief *relief, const Rig *rig, int64_t tick_ns)
{
    relief->rig = *rig;
    relief->rig.rings = nullptr;
    relief->engine.tick_ns = MAX(relief->engine.tick_ns, (double)tick_ns);
    if (relief->is_needed)
        open_clock(relief);
}

void relief_stop(Relief *relief)
{
    engine_close(&relief->engine);
    g_clear_pointer(&relief->rig.rings, perf_rings_free);
    relief->rig.ledger = nullptr;
}

void relief_drain(const Relief *relief, int64_t until_ns)
{
    if (relief->rig.rings)
        perf_rings_drain(relief->rig.rings, until_ns);
}

void relief_add_tick(Relief *relief, const TickRecord *tick)
{
    if (!relief->rig.ledger)
        return;
    relief_drain(relief, tick->until_ns);
    engine_add_tick(&relief->engine, tick);
    relief->usual_stops += (relief->stops - relief->usual_stops) / 4;
    relief->stops = 0;
    if (relief->usual_stops > CROWD_STOPS)
        relief_need_clock(relief);
}

void relief_begin_phase(Relief *relief, int64_t at_ns)
{
    if (!relief_has_clock(relief))
        return;
    relief_drain(relief, at_ns);
    FOR_EACH_TRACK (relief->rig.ledger->tracks, track)
        track->clocked.activity = (Activity){};
}

/* Takes in a sample of the thread running. */
static bool shows_skid(Track *track)
{
    SkidEvidence *evidence = &track->skid_evidence;
    bool is_in_call = track->runnable_wait != 0, is_first = !evidence->samples;
    if (is_first && !is_in_call)
        return false;
    evidence->samples++;
    evidence->in_calls += is_in_call;
    TaskStat stat;
    if (!is_in_call || (!is_first && evidence->in_calls % CALLS_BETWEEN_CHECKS) ||
        !task_read_stat(track->subject->tid, &stat))
        return false;
    if (is_first || evidence->samples > MOST_EVIDENCE) {
        *evidence = (SkidEvidence){1, 1, stat.user_ns, stat.system_ns};
        return false;
    }
    double system_ns = (double)(stat.system_ns - evidence->system_ns);
    double counted_ns = system_ns + (double)(stat.user_ns - evidence->user_ns);
    return counted_ns > 0 &&
           skid_is_evident(&(Skid){(double)evidence->in_calls / evidence->samples,
                                   evidence->samples, system_ns / counted_ns, counted_ns},
                           0);
}

/* In a crowd a thread seldom has a CPU. Its samples are far apart, and a stop finds it queued. */
static bool has_recent_sample(const Relief *relief, const Clocked *clocked, int64_t now_ns)
{
    double periods = RECENT_PERIODS * pow(4, share_odds(&clocked->share));
    return relief_has_clock(relief) && clocked->activity.stack && clocked->is_complete &&
           (double)(now_ns - clocked->at_ns) < periods * (double)relief->engine.period_ns;
}

void relief_add_time(Relief *relief, Ledger *ledger, Track *track, const TimeRecord *time)
{
    Clocked *clocked = &track->clocked;
    Activity activity = ledger_activity_of(track, time);
    if (!relief->rig.ledger || !track->was_stopped || !track->suits_clock ||
        !state_is_runnable(activity.state) || time->until_ns <= time->from_ns) {
        ledger_add_activity(ledger, track, time, activity);
        return;
    }
    relief->stops += !track->has_counted_stop;
    track->has_counted_stop = true;
    if (activity.state == STATE_CPU_WAIT) {
        clocked->queued = activity;
        track->subject->may_be_spared = true;
    } else {
        if (!relief_has_clock(relief) && !track->subject->skids && shows_skid(track)) {
            relief_need_clock(relief);
            track->subject->skids = !relief_has_clock(relief);
        }
        relief_drain(relief, time->until_ns);
        /*
         * With no sample, the stop stands in for one. Where the two agree, the stop has more to
         * say, such as which file the call is on.
         */
        if (!has_recent_sample(relief, clocked, time->until_ns))
            *clocked = (Clocked){activity, .queued = clocked->queued, .share = clocked->share};
        else if (clocked->activity.stack != activity.stack)
            activity = clocked->activity;
        clocked->is_fresh = false;
    }
    ledger_add_activity(ledger, track, time, activity);
}
