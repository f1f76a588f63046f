/* The conditions that hold a figure of the targets' against a level: CPU, memory and Java heap. */
#pragma once

#include "session/session.h"
#include "shell/condition.h"

/* What one trigger remembers between readings. It starts as zeros. */
typedef struct {
    int64_t cpu_ns, read_ns;  /* the second is 0 if the first has not been read */
    uint64_t pids;            /* a hash of those that it was read of */
    GArray *counters;         /* of Range: where each target has a JVM's; may be nullptr */
    int64_t unknown_readings; /* in a row */
} Level;

void level_clear(Level *level);

/* The figure, in words, if it meets the condition; or else nullptr. */
char *level_check(Level *level, const Condition *condition, const Session *session);

/* Between readings. */
int64_t level_interval_ns(const Condition *condition);
