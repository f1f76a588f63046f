/*
 * /proc does not say which system call a runnable thread is in. But a call that a stop would
 * truncate sleeps repeatedly. So a thread that has had an unobserved sleep is not stopped until
 * dwell has seen where it sleeps, or it has run for long enough to have left any such call.
 *
 * This is the state of one thread. It reads no file and no clock.
 */
#pragma once

#include "proc/task.h"

/* What the threads of one process share. In a large pool, less is required of each. */
typedef struct {
    uint64_t observed_sleeps, unobserved_count;
} ProbationPool;

/* Zero-initialised is a thread of which nothing is known. */
typedef struct {
    bool is_complete; /* its usual sleeps are known, and need not be counted any more */
    bool has_unobserved_sleep;
    bool has_unexplained_burst;  /* several such sleeps together, and none observed since */
    bool has_io, has_write_site; /* `io` has been read; it has been seen blocked in a write */
    unsigned observed_sleeps;
    unsigned unobserved_count;  /* of the statuses that have revealed an unobserved sleep */
    int64_t located_arrivals;   /* when it was last seen asleep or stopped */
    int64_t voluntary_switches; /* that are accounted for */
    int64_t run_ns;             /* its CPU time at the last status */
    int64_t sleep_run_ns;       /* its CPU time at the latest unobserved sleep */
    int64_t suspect_run_ns;     /* CPU time that it has lately used with such a sleep */

    TaskIo io;
    int64_t write_until_run_ns; /* until its CPU time reaches this, it may make blocking writes */

    int64_t window_ns, window_arrivals; /* the start of the interval for the next rate */
    double peak_rate;                   /* arrivals per nanosecond */
} Probation;

/* It is blocked in a call that has been classified. */
void probation_note_sleep(Probation *probation, ProbationPool *pool, int64_t arrivals);
/* It is in one of dwell's stops. */
void probation_note_stop(Probation *probation, int64_t arrivals);
/* Returns the number of unobserved sleeps that these counts of the kernel's reveal. */
int64_t probation_note_status(Probation *probation, ProbationPool *pool, const TaskStatus *status,
                              int64_t run_ns);
/* Large writes with `sleep_count` such sleeps, and not to a disk, have probably blocked. */
void probation_note_io(Probation *probation, const TaskIo *io, int64_t sleep_count);

/* The thread now runs other code. */
void probation_restart(Probation *probation);

/* It has not run between the last count of its arrivals and `now_ns`. */
static inline void probation_note_idle(Probation *probation, int64_t now_ns)
{
    probation->window_ns = now_ns;
}

/* Restarts the probation if the thread wakes far more often than ever before. */
void probation_note_arrivals(Probation *probation, int64_t arrivals, int64_t now_ns);

bool probation_allows_stop(const Probation *probation);
