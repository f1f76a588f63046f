/* The buffers, one a CPU, through which the kernel hands over every counter's samples. */
#pragma once

#include "perf/counter.h"

/* Each has at most `size` bytes, a power of 2. */
PerfRings *perf_rings_new(size_t size, GError **error);
void perf_rings_free(PerfRings *rings);

/* Readable when one is filling up. */
int perf_rings_fd(const PerfRings *rings);

/* Visits the samples that were taken up to then, in order of time. */
void perf_rings_drain(PerfRings *rings, int64_t until_ns);

/* How many records the kernel has had no room for since the last call. */
int64_t perf_rings_take_lost(PerfRings *rings);

/* `record` follows its header. False if it is not whole. */
bool perf_sample_parse(const PerfAttributes *attributes, const uint8_t *record, size_t size,
                       PerfSample *sample);

/* Whether this user may count everything that runs on a CPU. */
bool perf_may_watch_cpus();

/* For this folder's own files. */
guint perf_rings_count(const PerfRings *rings);
int perf_rings_cpu(const PerfRings *rings, guint ring);
bool perf_rings_connect(PerfRings *rings, guint ring, int fd, uint64_t id, PerfCounter *counter);
void perf_rings_disconnect(PerfRings *rings, uint64_t id);

int perf_open(PerfAttributes *attributes, pid_t tid, int cpu);
/* Always false. */
bool perf_fail(const PerfAttributes *attributes, int cause, GError **error);

static inline bool perf_is_hardware(const PerfAttributes *attributes)
{
    return attributes->type != PERF_TYPE_SOFTWARE && attributes->type != PERF_TYPE_TRACEPOINT &&
           attributes->type != PERF_TYPE_BREAKPOINT;
}
