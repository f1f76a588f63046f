#include "count/engine.h"

#include <math.h>

/* A sample stands for the thread's running time until its next, but not for this many periods. */
enum { STALE_PERIODS = 8 };
/* No round number, or the clock would keep in step with the target's own timers. */
constexpr double PERIOD_OF_TICK = 0.8731;
/* Relief has not been asked for, and interrupts everything else on the machine too. */
constexpr double SHORTEST_RELIEF_TICK_NS = 1e6;

static double period_for(double tick_ns, bool is_relief)
{
    return PERIOD_OF_TICK * (is_relief ? fmax(tick_ns, SHORTEST_RELIEF_TICK_NS) : tick_ns);
}

static void take_sample(const PerfSample *sample, void *data)
{
    Engine *engine = data;
    Rig *rig = engine->rig;
    Tracks *tracks = rig->ledger->tracks;
    Track *track = engine->is_relief ? tracks_find(tracks, sample->pid, sample->tid)
                                     : tracks_find_or_stray(tracks, sample->pid, sample->tid, false,
                                                            sample->at_ns);
    if (!track || (engine->is_relief && !track->suits_clock && !track->needs_clock))
        return;
    Clocked *clocked = &track->clocked;
    PerfReading reading = interpret_perf_sample(rig->interpreter, rig->ledger, track, sample);
    clocked->activity = reading.activity;
    clocked->is_complete = reading.is_complete;
    clocked->at_ns = sample->at_ns;
    clocked->is_fresh = true;
    clocked->since_ns = 0;
    clocked->unseen_ns -= (int64_t)sample->period;
    rig->ledger->cost.kernel_samples++;
}

/* A clock of a thread's own has to be set at each of its switches, and a CPU's never. */
static bool open_everywhere(Engine *engine, Rig *rig, double tick_ns, bool is_relief)
{
    PerfAttributes attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_for(tick_ns, is_relief),
        .exclude_idle = 1,
        .sample_stack_user = CLOCK_STACK_BYTES,
        .sample_type = PERF_SAMPLE_PERIOD | (rig->with_kernel_stacks ? PERF_SAMPLE_CALLCHAIN : 0)};
    *engine = (Engine){{attributes, take_sample, engine},
                       rig,
                       (int64_t)attributes.sample_period,
                       tick_ns,
                       is_relief};
    FOR_EACH_TRACK (rig->ledger->tracks, track)
        track->clocked = (Clocked){.share = track->clocked.share,
                                   .queued = is_relief ? track->clocked.queued : (Activity){}};
    return rig_open_everywhere(rig, &engine->counter, nullptr);
}

void engine_open_as_relief(Engine *engine, Rig *rig)
{
    open_everywhere(engine, rig, engine->tick_ns, true);
}

bool engine_open(Engine *engine, Rig *rig, int64_t tick_ns, GError **error)
{
    if (open_everywhere(engine, rig, (double)tick_ns, false))
        return true;
    engine->counter.attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    return rig_open(rig, &engine->counter, 0, nullptr, error);
}

void engine_close(Engine *engine)
{
    perf_counter_close(&engine->counter);
}

void engine_add_tick(Engine *engine, const TickRecord *tick)
{
    engine->tick_ns += ((double)tick->interval_ns - engine->tick_ns) / 8;
    double wanted_ns = period_for(engine->tick_ns, engine->is_relief);
    if (!engine->counter.fds || fabs(log(wanted_ns / (double)engine->period_ns)) < log(1.3))
        return;
    engine->period_ns = (int64_t)wanted_ns;
    perf_counter_set_period(&engine->counter, (uint64_t)engine->period_ns);
}

/* Where samples in the kernel are dropped, the time that they would have stood for is left over. */
static bool was_in_kernel(const Engine *engine, Clocked *clocked, int64_t weight_ns)
{
    clocked->unseen_ns = MAX(clocked->unseen_ns, -2 * engine->period_ns);
    if (!engine->counter.attributes.exclude_kernel || clocked->is_fresh ||
        clocked->unseen_ns < engine->period_ns + weight_ns)
        return false;
    clocked->unseen_ns -= weight_ns;
    return true;
}

/*
 * A thread that wakes often may be woken in the time that a look takes, and was then in its usual
 * wait. Or its waits are all too brief for any look to have found one. Empty if neither seems so.
 */
static Activity missed_wait(Ledger *ledger, const Track *track, int64_t weight_ns)
{
    const Share *share = &track->clocked.share;
    if (track->captured.stack)
        return track->was_blocked && share_is_too_runnable(share, weight_ns) ? track->captured
                                                                             : (Activity){};
    return share_is_far_too_runnable(share, weight_ns)
               ? (Activity){stacks_add_label(ledger->stacks, "[not sampled]"), 0, STATE_SYSCALL}
               : (Activity){};
}

void engine_add_runnable(const Engine *engine, Ledger *ledger, Track *track,
                         const RunnableRecord *record)
{
    Clocked *clocked = &track->clocked;
    int64_t weight_ns = record->time.until_ns - record->time.from_ns;
    share_add_kernel(&clocked->share, record->run_ns, record->queued_ns);
    clocked->since_ns += clocked->is_fresh ? 0 : record->run_ns;
    clocked->unseen_ns += record->run_ns;
    track->has_run = true;
    track->was_stopped = false;
    track->needs_clock = veto_allows_clock(record->veto);
    Activity wait = record->wakes_often ? missed_wait(ledger, track, weight_ns) : (Activity){};
    if (wait.stack) {
        ledger_add_activity(ledger, track, &record->time, wait);
        return;
    }
    bool has_stack = engine->counter.fds && clocked->activity.stack &&
                     clocked->since_ns < STALE_PERIODS * engine->period_ns;
    ThreadState state =
        share_settle_clocked(&clocked->share, weight_ns, has_stack && clocked->is_fresh);
    /* Its running time stays owed, and stops can say where it goes. */
    if (engine->is_relief && !track->needs_clock && state == STATE_RUNNING && !has_stack) {
        state = STATE_CPU_WAIT;
        track->subject->may_be_spared = false;
    }
    share_add_sample(&clocked->share, state, weight_ns);

    const char *unknown = state == STATE_CPU_WAIT ? (clocked->queued.stack ? nullptr : "[queued]")
                          : was_in_kernel(engine, clocked, weight_ns) ? "[in the kernel]"
                          : has_stack                                 ? nullptr
                                                                      : "[not sampled]";
    clocked->is_fresh &= state != STATE_RUNNING || !record->time.counts;
    track->waits_in_runtime = track->may_improve = false;
    ledger_add_activity(ledger, track, &record->time,
                        unknown ? (Activity){stacks_add_label(ledger->stacks, unknown), 0, state}
                        : state == STATE_CPU_WAIT ? clocked->queued
                                                  : clocked->activity);
}
