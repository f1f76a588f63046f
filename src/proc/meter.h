/* What a process has used between two readings, by the kernel's own counters. It is not touched. */
#pragma once

#include "proc/task.h"

#include <glib.h>

/*
 * Times are seconds. The kernel keeps the queue and the switches for each thread only, so there a
 * thread that ends takes with it what it added since the last reading. The rest are whole.
 */
typedef enum {
    USED_CPU,
    USED_SYSTEM,
    USED_QUEUE,
    USED_VOLUNTARY,
    USED_INVOLUNTARY,
    USED_MINOR_FAULTS,
    USED_MAJOR_FAULTS,
    USED_CALLS, /* of read, write and their kin; not of send and recv */
    USED_BYTES,
    USED_COUNT
} Used;

static inline bool used_is_time(Used used)
{
    return used <= USED_QUEUE;
}

typedef struct {
    double seconds;
    double amounts[USED_COUNT]; /* NaN if the kernel does not say */
} Use;

typedef struct {
    pid_t tid;
    char name[TASK_NAME_SIZE];
    double cpu, queue;
} ThreadUse;

typedef struct Meter Meter;

Meter *meter_new(pid_t pid);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

/*
 * The use since the last reading, which after the first means nothing. `threads`, unless nullptr,
 * gets a ThreadUse for each that was there both times and has run. False once the process has gone.
 */
bool meter_read(Meter *meter, Use *use, GArray *threads);

static inline void use_add(Use *sum, const Use *more)
{
    sum->seconds += more->seconds;
    for (int i = 0; i < USED_COUNT; i++)
        sum->amounts[i] += more->amounts[i];
}
