/*
 * A worker pool that demands half a CPU, in short bursts between sleeps. Under a smaller quota,
 * its cgroup is often throttled while a worker that has just blocked is still on the run queue.
 */
#include "target.h"

enum { WORKER_COUNT = 8 };

static NOINLINE void consume_cpu_time(int64_t duration_ns)
{
    int64_t end_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) + duration_ns;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        spin_ns(20 * US);
}

static void *run_worker(void *unused)
{
    for (;;) {
        consume_cpu_time(4 * MS);
        sleep_ns(60 * MS);
    }
    return NULL;
}

int main(void)
{
    for (int i = 0; i < WORKER_COUNT; i++)
        start_thread_named("worker", run_worker, NULL);
    obey(NULL);
}
