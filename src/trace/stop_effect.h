/*
 * What a ptrace stop does to a system call. It acts like a signal: the call returns early.
 *
 * dwell never issues a second call for the remainder of a transfer. The descriptor may refer to
 * another file by then, the second call may consume a socket's pending error, and if the tracer
 * dies before it has added the two counts, the program repeats data.
 */
#pragma once

#include "arch/abi.h"
#include "proc/memory.h"

typedef enum {
    EFFECT_NONE,     /* the call completes, or the kernel restarts it */
    EFFECT_EINTR,    /* it fails with EINTR, unless the tracer restarts it */
    EFFECT_RETRY,    /* it returns a short count, but has no side effect and can be run again */
    EFFECT_TRUNCATE, /* it returns early, and that cannot be undone */
} StopEffect;

typedef struct {
    pid_t pid, tid;
    Memory *memory;
    bool is_multithreaded, has_sqpoll; /* see proc/async_io.h */
    const Abi *abi;
    Syscall call;
} CallContext;

/* Whether a stop can affect a call of this name at all. It makes no system call. */
bool stop_effect_is_possible(const char *name);

/* Differs for two calls if their numbers or flags may give a stop different effects on them. */
uint32_t stop_effect_get_variant(const Abi *abi, const Syscall *call);

/*
 * The effect of a stop on a call that the thread is blocked in, or else on the next instance of one
 * that it has just completed.
 */
StopEffect stop_effect_predict(const CallContext *context, bool is_blocked);

/* For a stopped thread: whether the `result` of the call that it leaves is short. */
bool stop_effect_is_short_result(const CallContext *context, int64_t result);

/* For such a result: EFFECT_NONE if the call could have returned it without the stop. */
StopEffect stop_effect_assess(const CallContext *context, int64_t result);
