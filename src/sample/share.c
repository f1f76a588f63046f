#include "sample/share.h"

#include <glib.h>
#include <math.h>
#include <unistd.h>

/* Older samples fade, so that a change of load is followed. */
enum {
    MEMORY_SAMPLES = 200,
    POOL_MEMORY_SAMPLES = 2000,
    LONGEST_POOL_MEMORY_SAMPLES = 1000000,
    ENOUGH_RUNNING_SAMPLES = 8,
};
/* Samples that were caught may run this far ahead of the kernel, and the others fall this far
 * behind. */
enum { SPARE_SAMPLES = 2, HELD_BACK_SAMPLES = 8 };
/* A tick is at most this many times as long as the mean, unless it has been held up. */
enum { USUAL_LATENESS = 2 };
/* Runnable samples that are this far ahead of the kernel are not so by chance. */
enum { EVIDENT_LEAD_SAMPLES = 16 };
/* Of being queued rather than running. */
enum { CROWDED_ODDS = 8 };

void share_add_kernel(Share *share, int64_t run_ns, int64_t delay_ns)
{
    share->kernel_ns[STATE_RUNNING] += (double)run_ns;
    share->kernel_ns[STATE_CPU_WAIT] += (double)delay_ns;
    if (share->pool)
        share_add_kernel(share->pool, run_ns, delay_ns);
}

/* The few samples that a pool may be ahead or behind by have to be few among its running ones. */
static double pool_forgets(const Share *pool)
{
    double running = pool->kernel_ns[STATE_RUNNING];
    double all = running + pool->kernel_ns[STATE_CPU_WAIT];
    return CLAMP(running / MAX(all, 1) / MEMORY_SAMPLES, 1.0 / LONGEST_POOL_MEMORY_SAMPLES,
                 1.0 / POOL_MEMORY_SAMPLES);
}

void share_add_sample(Share *share, ThreadState state, int64_t weight_ns)
{
    share->sampled_ns[state] += (double)weight_ns;
    double fading = 1 - (share->pool ? 1.0 / MEMORY_SAMPLES : pool_forgets(share));
    for (int i = 0; i < 2; i++) {
        share->sampled_ns[i] *= fading;
        share->kernel_ns[i] *= fading;
    }
    share->samples = fading * (share->samples + 1);
    share->caught_ns *= fading;
    if (share->pool)
        share_add_sample(share->pool, state, weight_ns);
}

/* Before the kernel has said anything, all that is known is how many threads can run at once. */
static double first_shortfall(const Share *pool, int64_t weight_ns)
{
    static thread_local long cpus;
    cpus = cpus ?: sysconf(_SC_NPROCESSORS_ONLN);
    return MIN((double)cpus - pool->sampled_ns[STATE_RUNNING] / (double)MAX(weight_ns, 1), 1);
}

/* The kernel counts a wait only once it ends, so where waits are long, samples know of more. */
static bool is_crowded(const Share *share)
{
    return MAX(share->kernel_ns[STATE_CPU_WAIT], share->sampled_ns[STATE_CPU_WAIT]) >
           CROWDED_ODDS * MAX(share->kernel_ns[STATE_RUNNING], 0);
}

static bool has_run_little(const Share *share, int64_t weight_ns)
{
    return share->kernel_ns[STATE_RUNNING] < ENOUGH_RUNNING_SAMPLES * (double)weight_ns;
}

static bool mostly_waits(const Share *share, int64_t weight_ns)
{
    return share->kernel_ns[STATE_CPU_WAIT] > share->kernel_ns[STATE_RUNNING] ||
           (share->pool && is_crowded(share->pool) && has_run_little(share, weight_ns));
}

/* By how many samples the running time falls short of the kernel's. */
static double shortfall(const Share *share, int64_t weight_ns)
{
    if (share->pool && !share->pool->kernel_ns[STATE_RUNNING] && !share->kernel_ns[STATE_CPU_WAIT])
        return first_shortfall(share->pool, weight_ns);
    if (share->pool && has_run_little(share, weight_ns) && mostly_waits(share, weight_ns))
        share = share->pool;
    double running = share->sampled_ns[STATE_RUNNING], weight = (double)MAX(weight_ns, 1);
    double sampled = running + share->sampled_ns[STATE_CPU_WAIT] + weight;
    double kernel = share->kernel_ns[STATE_RUNNING] + share->kernel_ns[STATE_CPU_WAIT];
    double due = kernel > 0 ? share->kernel_ns[STATE_RUNNING] * sampled / kernel : weight;
    if (is_crowded(share))
        due = MIN(due, share->kernel_ns[STATE_RUNNING]);
    return (due - running) / weight;
}

/* In samples of this weight. A tick that comes very late would put it far ahead at one stroke. */
static double allowed_lead(const Share *share, int64_t weight_ns)
{
    const Share *pool = share->pool ? share->pool : share;
    double sampled_ns = pool->sampled_ns[STATE_RUNNING] + pool->sampled_ns[STATE_CPU_WAIT];
    double lateness = sampled_ns > 0 ? (double)weight_ns * pool->samples / sampled_ns : 1;
    double room = (SPARE_SAMPLES + 0.5) * MIN(USUAL_LATENESS / lateness, 1);
    /* Early on, such a tick makes up the mean itself. */
    if (is_crowded(pool))
        room = CLAMP(pool->kernel_ns[STATE_RUNNING] / 2 / (double)MAX(weight_ns, 1), 0, room);
    return room - 0.5;
}

ThreadState share_settle(const Share *share, int64_t weight_ns)
{
    const Share *pool = share->pool ? share->pool : share;
    bool has_better = pool->caught_ns > pool->kernel_ns[STATE_RUNNING] / 4;
    return shortfall(share, weight_ns) >= (has_better ? HELD_BACK_SAMPLES : 0.5) ? STATE_RUNNING
                                                                                 : STATE_CPU_WAIT;
}

ThreadState share_settle_caught(Share *share, int64_t weight_ns)
{
    if (share->pool)
        share->pool->caught_ns += (double)weight_ns;
    return shortfall(share, weight_ns) >= -allowed_lead(share, weight_ns) ? STATE_RUNNING
                                                                          : STATE_CPU_WAIT;
}

ThreadState share_settle_clocked(const Share *share, int64_t weight_ns, bool is_fresh)
{
    /* At the first tick, nothing else keeps a whole crowd from counting as running. */
    if (share->pool && !is_fresh && !share->kernel_ns[STATE_RUNNING] &&
        !share->kernel_ns[STATE_CPU_WAIT])
        share = share->pool;
    bool waits = mostly_waits(share, weight_ns);
    double lead = allowed_lead(share, weight_ns);
    double needed = !waits ? 0.5 : is_fresh ? -lead : HELD_BACK_SAMPLES;
    /* What each of a crowd may be ahead by would add up. */
    if (waits && share->pool && shortfall(share->pool, weight_ns) < -lead)
        return STATE_CPU_WAIT;
    return shortfall(share, weight_ns) >= needed ? STATE_RUNNING : STATE_CPU_WAIT;
}

static double runnable_lead_ns(const Share *share)
{
    return share->sampled_ns[STATE_RUNNING] + share->sampled_ns[STATE_CPU_WAIT] -
           share->kernel_ns[STATE_RUNNING] - share->kernel_ns[STATE_CPU_WAIT];
}

bool share_is_too_runnable(const Share *share, int64_t weight_ns)
{
    return runnable_lead_ns(share) > -(double)weight_ns / 2;
}

bool share_is_far_too_runnable(const Share *share, int64_t weight_ns)
{
    return runnable_lead_ns(share) > EVIDENT_LEAD_SAMPLES * (double)weight_ns;
}

int share_odds(const Share *share)
{
    double running = MAX(share->kernel_ns[STATE_RUNNING], 1);
    return ilogb(1 + MAX(share->kernel_ns[STATE_CPU_WAIT], 0) / running) / 2;
}
