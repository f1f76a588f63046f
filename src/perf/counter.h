/* One perf event, opened for a set of threads and all that they start. For one thread only. */
#pragma once

#include "arch/abi.h"
#include "perf/event.h"
#include "unwind/stack_copy.h"

#include <sys/types.h>

typedef struct {
    pid_t pid, tid;
    int64_t at_ns;
    uint64_t period;
    bool is_in_kernel;
    const uint64_t *kernel_frames; /* the leaf first */
    size_t kernel_depth;
    const uint8_t *raw; /* a tracepoint's record */
    size_t raw_size;
    const Abi *abi; /* nullptr if it has no registers */
    Registers registers;
    StackPart stack;
} PerfSample;

typedef struct PerfRings PerfRings;

typedef struct {
    PerfAttributes attributes; /* exclude_kernel is set if no more was allowed */
    void (*visit)(const PerfSample *sample, void *data);
    void *data;
    PerfRings *rings;
    GArray *fds, *ids;
} PerfCounter;

typedef struct {
    GArray *tids;     /* of pid_t; a lone -1 stands for everything on the machine */
    bool follows;     /* into child processes, and not only into threads */
    const char *rule; /* a tracepoint's filter; may be nullptr */
} PerfScope;

/* The counter has its attributes and its visitor, and must stay where it is. The error names the
 * way out. */
bool perf_counter_open(PerfCounter *counter, PerfRings *rings, const PerfScope *scope,
                       GError **error);
void perf_counter_start(const PerfCounter *counter);
/* What it has sampled can still be drained. */
void perf_counter_stop(const PerfCounter *counter);
/* Harmless on one that is not open. */
void perf_counter_close(PerfCounter *counter);

/* Scaled up for the time in which it had to share the hardware, which sets `*was_shared`. */
int64_t perf_counter_total(const PerfCounter *counter, bool *was_shared);

/* For the threads that it was opened for. Those that they have started keep theirs. */
void perf_counter_set_period(const PerfCounter *counter, uint64_t period);

/* Whether this process may count such an event of its own. */
bool perf_counter_try(const PerfAttributes *attributes, GError **error);
