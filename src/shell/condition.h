/* What a trigger waits for, as people write it. */
#pragma once

#include "query/filter.h"

typedef enum {
    WHEN_EVERY,
    WHEN_AFTER,
    WHEN_SIGNAL,
    WHEN_EXIT,
    /* These have to be looked for. */
    WHEN_CPU,
    WHEN_MEMORY,
    WHEN_FREE,
    WHEN_HEAP,
    /* And these, in the threads. */
    WHEN_THREADS,
    WHEN_STUCK,
    WHEN_IN,
    WHEN_DEADLOCK,
} ConditionKind;

typedef struct {
    ConditionKind kind;
    int64_t amount; /* nanoseconds, a signal, millionths of a CPU or heap, bytes or threads */
    bool is_below, or_equal;
    Filter filter; /* the threads, states or functions that count */
} Condition;

/* It starts as zeros, and is to be cleared whether or not this succeeds. */
bool condition_parse(Condition *condition, const char *text, GError **error);

void condition_clear(Condition *condition);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Condition, condition_clear)

bool condition_is_met_by(const Condition *condition, int64_t value);
