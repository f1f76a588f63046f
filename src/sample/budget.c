#include "sample/budget.h"

#include "base/clock.h"

#include <glib.h>
#include <math.h>

constexpr int64_t LONGEST_INTERVAL_NS = NS_PER_S;

/* Measured on a saturated MariaDB: what a stop costs the target in switches and cold caches. */
constexpr int64_t STOP_COST_NS = 25 * NS_PER_US;
constexpr int64_t CLOCK_COST_NS = 20 * NS_PER_US;
/* The recorder's work, which follows from the sampler's. */
constexpr double RECORDER_FACTOR = 1.3;

/* The estimate is rough, so it is held a little below the limit. */
constexpr double AIM = 0.8;
constexpr double SMOOTHING = 0.2;
/* Slowly, or a load that comes and goes would decide the weight of its own samples. */
constexpr double FASTEST_RECOVERY = 0.95;
constexpr int64_t RECOVERY_HALF_LIFE_NS =
    NS_PER_S; /* where ticks are so rare that this is quicker */

/* A busy host can delay any process by this much. */
constexpr int64_t TOLERATED_PAUSE_NS = 40 * NS_PER_MS;

void toll_add_stop(Toll *toll, int64_t pause_ns, bool was_on_cpu)
{
    toll->stops++;
    toll->paused_ns += was_on_cpu ? pause_ns : 0;
    toll->held_ns += pause_ns;
    toll->longest_pause_ns = MAX(toll->longest_pause_ns, pause_ns);
}

int64_t budget_get_stop_delay(const Budget *budget, const Toll *toll)
{
    return budget->limit > 0 && toll->longest_pause_ns > TOLERATED_PAUSE_NS
               ? (int64_t)((double)toll->longest_pause_ns / (AIM * budget->limit))
               : 0;
}

int64_t budget_next_interval(Budget *budget, const Toll *toll, int64_t cpu_ns, int64_t elapsed_ns,
                             int64_t wanted_ns)
{
    if (budget->limit <= 0)
        return budget->interval_ns = wanted_ns;
    /* The first tick of a period captures every thread, and is like no other. */
    if (budget->ticks++ == 0)
        return budget->interval_ns = MAX(budget->interval_ns, wanted_ns);
    /*
     * dwell's CPU time slows the target only as far as it, or whatever it works with, lacks a CPU.
     */
    double taken_ns = RECORDER_FACTOR * (double)cpu_ns + (double)(toll->stops * STOP_COST_NS);
    double harm_ns = CLAMP((double)toll->queued_ns, toll->crowding * taken_ns, taken_ns) +
                     (double)toll->paused_ns +
                     (toll->has_clock ? budget->busy_cpus * CLOCK_COST_NS : 0);
    budget->harm_ns += SMOOTHING * (harm_ns - budget->harm_ns);
    budget->busy_cpus +=
        SMOOTHING * ((double)toll->run_ns / (double)MAX(elapsed_ns, 1) - budget->busy_cpus);
    double mean_pause_ns = (double)toll->held_ns / (double)MAX(toll->stops, 1);
    budget->mean_pause_ns += SMOOTHING * (mean_pause_ns - budget->mean_pause_ns);

    /* The limit holds for the process as a whole, and for the time that each thread is held. */
    double needed_ns = MAX(budget->harm_ns / MAX(budget->busy_cpus, 1), budget->mean_pause_ns) /
                       (AIM * budget->limit);
    double recovery = MIN(FASTEST_RECOVERY, exp2(-(double)elapsed_ns / RECOVERY_HALF_LIFE_NS));
    needed_ns = MAX(needed_ns, recovery * (double)budget->interval_ns);
    budget->interval_ns = MAX((int64_t)MIN(needed_ns, LONGEST_INTERVAL_NS), wanted_ns);
    return budget->interval_ns;
}
