#include "sample/placement.h"

/*
 * Above what one busy thread makes of two CPUs. With one of them idle, a thread that wakes to find
 * the sampler on its own would move there, and be seen to have left its wait.
 */
constexpr double LEAST_CROWDING = 0.45;
constexpr double LEAST_HASTE = 0.15;
constexpr double SMOOTHING = 0.125;

void placement_choose(Placement *placement, const GPtrArray *active, int64_t elapsed_ns,
                      double crowding)
{
    double most = LEAST_HASTE;
    placement->tid = 0;
    for (guint i = 0; i < active->len; i++) {
        Watched *thread = active->pdata[i];
        bool is_hasty = (crowding >= LEAST_CROWDING && thread->wakes_often) ||
                        (thread->subject && thread->subject->skids);
        double busy =
            (double)(thread->seen.run_ns - thread->hasty_run_ns) / (double)MAX(elapsed_ns, 1);
        thread->haste += SMOOTHING * ((is_hasty ? MIN(busy, 1) : 0) - thread->haste);
        thread->hasty_run_ns = thread->seen.run_ns;
        if (thread->haste > most) {
            most = thread->haste;
            placement->tid = thread->files.tid;
        }
    }
}

void placement_bind(Placement *placement)
{
    TaskStat stat;
    /* A real-time thread would not give way. */
    if (!placement->tid || !task_read_stat(placement->tid, &stat) || stat.is_real_time ||
        sched_getaffinity(0, sizeof placement->allowed, &placement->allowed) != 0 ||
        !CPU_ISSET(stat.cpu, &placement->allowed))
        return;
    cpu_set_t one = {};
    CPU_SET(stat.cpu, &one);
    placement->is_bound = sched_setaffinity(0, sizeof one, &one) == 0;
}

void placement_release(Placement *placement)
{
    if (placement->is_bound)
        sched_setaffinity(0, sizeof placement->allowed, &placement->allowed);
    placement->is_bound = false;
}
