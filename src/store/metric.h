/* What an experiment can count, besides time. */
#pragma once

#include <math.h>
#include <stdint.h>

/*
 * The names are stored. A count is stored as a span: at an instant, with the count for its length.
 */
typedef enum {
    METRIC_EVENT,    /* named after the event */
    METRIC_CALLS,    /* named after the function; the stack is that and its caller */
    METRIC_LATENCY,  /* the same, for the calls that were timed; `wakeups` is their latency step */
    METRIC_SYSCALLS, /* the wait names the call */
    METRIC_SYSCALL_LATENCY,
    METRIC_SLOWEST, /* single system calls; the count is their nanoseconds */
    METRIC_SIGNALS,
    METRIC_KINDS
} MetricKind;

/* Ended by nullptr. */
extern const char *const metric_kind_names[METRIC_KINDS + 1];

enum {
    LATENCY_STEPS = 8,
    MAX_LATENCY_STEP = 56 * LATENCY_STEPS
}; /* for each doubling, and in all */

static inline int latency_step(int64_t ns)
{
    return ns < 1 ? 0 : (int)(log2((double)ns) * LATENCY_STEPS);
}

/* The middle of the step, which is within 4.4% of all that fall in it. */
static inline double latency_of_step(int64_t step)
{
    return exp2(((double)step + 0.5) / LATENCY_STEPS);
}
