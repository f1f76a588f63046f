/* Why a thread is not stopped. */
#pragma once

typedef enum {
    VETO_NONE,
    /* These pass within a few ticks. */
    VETO_PROBATION,
    VETO_OTHER_TRACER,
    VETO_SETUID,
    /* These last, so the default engine uses the kernel's clock for the thread. */
    VETO_TRUNCATION,
    VETO_IGNORED_SIGNAL,
    VETO_ASYNC_IO,
    VETO_RESTART_LOOP,
    VETO_LEAK_SANITIZER,
    VETO_LONG_PAUSE,
    /* Nothing else gives these threads' stacks. */
    VETO_KERNEL_BUG,
    VETO_UNSUPPORTED,
    VETO_COUNT
} StopVeto;

static inline bool veto_needs_clock(StopVeto veto)
{
    return veto >= VETO_TRUNCATION && veto <= VETO_LONG_PAUSE;
}

/* If that clock already runs, it serves for the passing reasons too. */
static inline bool veto_allows_clock(StopVeto veto)
{
    return veto != VETO_NONE && veto <= VETO_LONG_PAUSE;
}

/* Completes "threads that were not stopped, because ...", and says how to get their stacks. */
const char *veto_describe(StopVeto veto);
