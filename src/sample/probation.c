#include "sample/probation.h"

#include "base/clock.h"

#include <glib.h>
#include <limits.h>

/* A blocking transfer fills or empties the largest usual buffer in less CPU time than this. */
constexpr int64_t SLEEPLESS_RUN_NS = 2 * NS_PER_MS;
/* Beyond this, and one part in SUSPECT_DIVISOR of its CPU time, a thread may be stopped. */
constexpr int64_t MAX_SUSPECT_RUN_NS = 20 * NS_PER_MS;
constexpr int64_t WRITE_SUSPICION_RUN_NS = 2 * NS_PER_S;
constexpr int64_t MIN_RATE_WINDOW_NS = NS_PER_MS / 2;

enum { REQUIRED_SLEEPS = 16, SUSPECT_DIVISOR = 50, SURGE_FACTOR = 8, MIN_SURGE_ARRIVALS = 8 };
enum { BURST_SLEEPS = 3 };
/* Once a pool has POOL_SLEEPS, each thread needs POOL_THREAD_SLEEPS, which is all that it adds. */
enum { POOL_SLEEPS = 64, POOL_THREAD_SLEEPS = 4 };

void probation_note_stop(Probation *probation, int64_t arrivals)
{
    probation->located_arrivals = arrivals;
    probation->voluntary_switches++;
    probation->has_unobserved_sleep = false;
}

/* Adds one to both counts. True if the pool and the thread have enough. */
static bool count_in_pool(unsigned *thread_count, uint64_t *pool_count)
{
    *pool_count += ++*thread_count <= POOL_THREAD_SLEEPS;
    return *pool_count >= POOL_SLEEPS && *thread_count >= POOL_THREAD_SLEEPS;
}

void probation_note_sleep(Probation *probation, ProbationPool *pool, int64_t arrivals)
{
    if (arrivals == probation->located_arrivals)
        return;
    probation_note_stop(probation, arrivals);
    probation->has_unexplained_burst = false;
    probation->is_complete |= count_in_pool(&probation->observed_sleeps, &pool->observed_sleeps) ||
                              probation->observed_sleeps >= REQUIRED_SLEEPS;
}

static void add_run_time(Probation *probation, int64_t run_ns)
{
    int64_t used_ns = probation->run_ns ? run_ns - probation->run_ns : 0;
    int64_t suspect_ns = probation->has_unobserved_sleep ? MIN(used_ns, 2 * SLEEPLESS_RUN_NS) : 0;
    probation->suspect_run_ns =
        CLAMP(probation->suspect_run_ns + suspect_ns - used_ns / SUSPECT_DIVISOR, 0,
              MAX_SUSPECT_RUN_NS + 2 * SLEEPLESS_RUN_NS);
    probation->run_ns = run_ns;
}

int64_t probation_note_status(Probation *probation, ProbationPool *pool, const TaskStatus *status,
                              int64_t run_ns)
{
    bool had_status = probation->run_ns != 0;
    add_run_time(probation, run_ns);
    /* Each arrival on a CPU ends in a switch, so the two are equal until it next leaves one. */
    bool has_switched =
        status->voluntary_switches + status->involuntary_switches != probation->located_arrivals;
    int64_t sleep_count =
        has_switched ? MAX(status->voluntary_switches - probation->voluntary_switches, 0) : 0;
    probation->has_unexplained_burst |= had_status && sleep_count >= BURST_SLEEPS;
    if (sleep_count) {
        probation->has_unobserved_sleep = true;
        probation->sleep_run_ns = run_ns;
        /* In a pool that is short of CPU, brief sleeps take too little time to be found. */
        probation->is_complete |=
            count_in_pool(&probation->unobserved_count, &pool->unobserved_count);
    } else if (!has_switched || run_ns - probation->sleep_run_ns >= SLEEPLESS_RUN_NS) {
        probation->has_unobserved_sleep = false;
    }
    /* A sleep that goes on is counted when it is observed. */
    bool is_in_new_sleep = has_switched && status->state != 'R';
    probation->voluntary_switches = status->voluntary_switches - is_in_new_sleep;
    return sleep_count;
}

void probation_note_io(Probation *probation, const TaskIo *io, int64_t sleep_count)
{
    int64_t call_count = io->write_calls - probation->io.write_calls;
    int64_t stream_bytes = (io->written_bytes - probation->io.written_bytes) -
                           (io->storage_bytes - probation->io.storage_bytes);
    if (probation->has_io && call_count > 0 && 2 * sleep_count >= call_count &&
        stream_bytes / call_count > PIPE_BUF)
        probation->write_until_run_ns = probation->run_ns + WRITE_SUSPICION_RUN_NS;
    probation->io = *io;
    probation->has_io = true;
}

bool probation_allows_stop(const Probation *probation)
{
    bool may_write =
        !probation->has_write_site && probation->run_ns < probation->write_until_run_ns;
    bool may_be_in_call =
        probation->has_unobserved_sleep && probation->suspect_run_ns < MAX_SUSPECT_RUN_NS;
    return probation->is_complete || !(may_write || may_be_in_call);
}

void probation_restart(Probation *probation)
{
    probation->is_complete = probation->has_write_site = false;
    probation->observed_sleeps = probation->unobserved_count = 0;
    probation->suspect_run_ns = 0;
}

void probation_note_arrivals(Probation *probation, int64_t arrivals, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - probation->window_ns;
    int64_t count = arrivals - probation->window_arrivals;
    if (elapsed_ns < MIN_RATE_WINDOW_NS)
        return;
    double rate = probation->window_arrivals ? (double)count / (double)elapsed_ns : 0;
    if (probation->is_complete && probation->peak_rate > 0 && count >= MIN_SURGE_ARRIVALS &&
        rate > SURGE_FACTOR * probation->peak_rate)
        probation_restart(probation);
    probation->peak_rate = MAX(probation->peak_rate, rate);
    probation->window_ns = now_ns;
    probation->window_arrivals = arrivals;
}
