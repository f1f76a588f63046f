/* The sampler thread: keeps time, takes requests, and is the only one that traces the target. */
#pragma once

#include "sample/ring.h"

#include <stdatomic.h>
#include <sys/types.h>

typedef struct {
    Ring *ring;
    int socket;               /* requests are read from it */
    pid_t front;              /* the process at its other end */
    pid_t keeper;             /* the parent of a launched program, or 0 */
    _Atomic bool halt;        /* any thread may set it, to switch collection off */
    _Atomic bool abandon;     /* likewise, to have the sampler let everything go and return */
    _Atomic bool never_stops; /* the recorder's word that the perf engine is in use */
    _Atomic bool has_clock;   /* and that the kernel's clock is, as that engine or as relief */
    _Atomic bool has_returned;
} SamplerSetup;

/*
 * Runs until it has passed ASK_FINISH on, which the front's death and a signal stand for too, and
 * no thread needs it any more. Every thread of the process must have all signals blocked.
 */
void sampler_run(SamplerSetup *setup);
