/* Keeps the slowdown that sampling causes within a budget, by spacing the ticks out. */
#pragma once

#include <stdint.h>

/* What the target's threads did and suffered between two ticks, all added up. */
typedef struct {
    int64_t run_ns, queued_ns;
    int64_t paused_ns;                 /* of threads that were on a CPU */
    int64_t held_ns, longest_pause_ns; /* of those and the queued ones */
    int64_t stops;
    int64_t survey_cpu_ns; /* of the sampler; surveys have a limit of their own */
    bool has_clock;        /* the kernel's, which interrupts each CPU about once a tick */
    double crowding;       /* the chance that the machine had no idle CPU for dwell */
} Toll;

void toll_add_stop(Toll *toll, int64_t pause_ns, bool was_on_cpu);

/* Zero-initialised has no limit. */
typedef struct {
    double limit;                             /* a share of the target's speed */
    double harm_ns, busy_cpus, mean_pause_ns; /* for each tick, smoothed */
    int64_t interval_ns;
    int ticks;
} Budget;

/* The interval to the next tick, at least `wanted_ns`. The sampler has used `cpu_ns` since the
 * last. */
int64_t budget_next_interval(Budget *budget, const Toll *toll, int64_t cpu_ns, int64_t elapsed_ns,
                             int64_t wanted_ns);

/* How long no thread may be stopped, after a pause that no sampling interval can make up for. */
int64_t budget_get_stop_delay(const Budget *budget, const Toll *toll);
