/* The runtimes that one process has turned out to have. For the recorder's thread only. */
#pragma once

#include "runtime/runtime.h"

typedef struct Runtimes Runtimes;

Runtimes *runtimes_new(const RuntimeHost *host);
void runtimes_free(Runtimes *runtimes);

/* What is kept of one thread. Zero-initialised is new. */
typedef struct {
    RuntimeThread thread;
    unsigned generation;
    char *own; /* each runtime's, one after the other */
} RuntimeTrack;

void runtime_track_clear(RuntimeTrack *track);

/* unwinder_walk, with all that the runtimes add. The track's sample has been filled in. */
const Walk *runtimes_walk(Runtimes *runtimes, RuntimeTrack *track, Unwinder *unwinder,
                          const Abi *abi, Registers registers);

bool runtimes_describe_wait(Runtimes *runtimes, RuntimeTrack *track, const Walk *walk,
                            RuntimeWait *wait);

/* Why a runtime that is there cannot be read; nullptr if there is none such. */
const char *runtimes_refusal(const Runtimes *runtimes);
