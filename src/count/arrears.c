#include "count/arrears.h"

#include <math.h>

constexpr double EVIDENT_ERRORS = 2.5;
constexpr double NOTABLE_SHARE = 0.15;

/* In samples. With that much of a surplus, the ticks are no longer missing anything. */
enum { MEMORY = 400, SURPLUS = 8 };
/* A stop stands for no more of the thread's running than this many ticks. */
enum { STALE_TICKS = 8 };

void arrears_forget(Tracks *tracks)
{
    FOR_EACH_TRACK (tracks, track) {
        track->run_ns = 0;
        track->last_running = (Activity){};
        track->process->arrears = (Arrears){.are_evident = track->process->arrears.are_evident};
    }
}

static double tick_length_ns(const TimeRecord *time)
{
    return (double)MAX(time->tick_ns - time->from_ns, 1);
}

static void add_kernel_count(Arrears *arrears, double run_ns, double tick_ns)
{
    /* The counter's jump at an exec fades by its own size. */
    double fading = exp(-run_ns / (MEMORY * tick_ns));
    arrears->counted_ns = fading * (arrears->counted_ns + run_ns);
    arrears->owed_ns = fading * (arrears->owed_ns + run_ns);
    arrears->variance = fading * (arrears->variance + run_ns * tick_ns);
}

void arrears_add_time(Track *track, const TimeRecord *time)
{
    Arrears *arrears = &track->process->arrears;
    int64_t before_ns = track->run_ns;
    bool is_running = time->until_ns != STILL_GOING && time->until_ns > time->from_ns &&
                      track->current.state == STATE_RUNNING;
    track->run_ns = time->run_ns;
    if (is_running) {
        track->last_running = track->current;
        track->last_running_ns = time->run_ns;
    }
    if (!time->counts || !before_ns || time->run_ns < before_ns)
        return;
    double tick_ns = tick_length_ns(time);
    if (is_running)
        arrears->owed_ns -= (double)(time->until_ns - time->from_ns);
    add_kernel_count(arrears, (double)(time->run_ns - before_ns), tick_ns);
    double notable_ns =
        fmax(EVIDENT_ERRORS * sqrt(arrears->variance), NOTABLE_SHARE * arrears->counted_ns);
    arrears->are_evident =
        arrears->owed_ns > (arrears->are_evident ? -SURPLUS * tick_ns : notable_ns);
}

bool arrears_are_due(const Track *track, const TimeRecord *time)
{
    const Arrears *arrears = &track->process->arrears;
    return arrears->are_evident && time->counts && time->until_ns == STILL_GOING &&
           arrears->owed_ns >= tick_length_ns(time);
}

static void pay(Ledger *ledger, Track *track, const TimeRecord *time, Activity activity)
{
    TimeRecord running = *time;
    running.until_ns = time->tick_ns;
    ledger_add_activity(ledger, track, &running, activity);
    track->process->arrears.owed_ns -= tick_length_ns(time);
}

void arrears_pay_by_clock(Ledger *ledger, Track *track, const TimeRecord *time)
{
    Clocked *clocked = &track->clocked;
    if (!clocked->is_fresh || !clocked->is_complete || !clocked->activity.stack ||
        clocked->at_ns <= time->from_ns)
        return;
    pay(ledger, track, time, clocked->activity);
    clocked->is_fresh = false;
}

void arrears_pay_by_count(Ledger *ledger, Track *track, const TimeRecord *time)
{
    /* Its count passes a multiple of the tick as often as a clock would have hit it. */
    int64_t tick_ns = (int64_t)tick_length_ns(time);
    if (!track->run_ns || time->run_ns / tick_ns <= track->run_ns / tick_ns)
        return;
    bool is_known =
        track->last_running.stack && time->run_ns - track->last_running_ns < STALE_TICKS * tick_ns;
    ledger->cost.spared += is_known;
    pay(ledger, track, time,
        is_known ? track->last_running
                 : (Activity){stacks_add_label(ledger->stacks, "[not sampled]"), 0, STATE_RUNNING});
}
