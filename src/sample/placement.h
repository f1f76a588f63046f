/*
 * Which CPU the sampler wakes on, where that matters. For the sampler thread only.
 *
 * A thread that it displaces stays just as the tick found it. That is the truth about one whose
 * stops skid. And with no idle CPU, to displace a server's client would have the server run out of
 * work before it is looked at, and seem idle.
 */
#pragma once

#include "sample/roster.h"

#include <sched.h>

/* Zero-initialised has chosen nothing. */
typedef struct {
    pid_t tid; /* the thread whose CPU is wanted; 0 if there is none */
    bool is_bound;
    cpu_set_t allowed; /* while it is bound */
} Placement;

/* Each tick, once the active threads have been looked at. */
void placement_choose(Placement *placement, const GPtrArray *active, int64_t elapsed_ns,
                      double crowding);

/* Only for sleeping: a thread that is held must not depend on any one CPU to be let go. */
void placement_bind(Placement *placement);
void placement_release(Placement *placement);
