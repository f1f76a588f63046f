/* Which of an experiment's time a report is about. */
#pragma once

#include "query/profile.h"

/* Zero-initialised keeps everything. */
typedef struct {
    char **threads;  /* names, patterns such as "worker*", or ids */
    char **syscalls; /* names */
    unsigned states; /* a bit for each state to keep; 0 for all */
    GRegex *focus, *ignore;
    int64_t from_us, to_us; /* a `to_us` of 0 is the end */
    char *phase;            /* from each mark of this name to the next mark */
    char *metric;           /* the counts to report in place of time; see metric_is_called */
    char **folds;           /* patterns of modules, or "system", whose time goes to their callers */
    bool blames;            /* a waiter is given its culprit's stack, before it is filtered */
} Filter;

static inline bool filter_has_times(const Filter *filter)
{
    return filter->from_us || filter->to_us || filter->phase;
}

void filter_clear(Filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

/* By its name, a pattern or its id. */
bool thread_matches(const Thread *thread, const char *wanted);

/* What is marked of a node. */
enum { SIEVE_KEPT = 1, SIEVE_INCOMPLETE = 2 };

/* A filter worked out for the tables that have been read so far, and for the last recording. */
typedef struct {
    const Filter *filter;
    guint8 *threads, *waits, *nodes; /* whether each is kept */
    GArray *windows;                 /* of Interval, in order */
} Sieve;

void sieve_init(Sieve *sieve, const Filter *filter, const Profile *profile);
void sieve_clear(Sieve *sieve);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sieve, sieve_clear)

static inline bool sieve_keeps(const Sieve *sieve, const Context *context)
{
    unsigned states = sieve->filter->states;
    return sieve->threads[context->thread] && (sieve->nodes[context->node] & SIEVE_KEPT) &&
           sieve->waits[context->wait] && (!states || (states >> context->state & 1));
}

/* The first part of `time` that lies within the times that are kept. False if there is none. */
bool sieve_next_overlap(const Sieve *sieve, Interval time, Interval *kept);
/* How much of the interval lies within the times that are kept. */
int64_t sieve_overlap_us(const Sieve *sieve, int64_t start_us, int64_t end_us);

/* From the first to the last instant of any recording that the filter's times keep. */
Interval filter_extent(const Filter *filter, const Profile *profile);

/* A new array: for each node, the innermost frame from there up that `folds` leaves. */
uint32_t *filter_fold_nodes(const Filter *filter, const Profile *profile);

/*
 * Refuses a thread, phase or module that no recording has, and a system call that does not exist,
 * which are more likely slips than wishes.
 */
bool filter_check(const Filter *filter, const Profile *profile, GError **error);

static inline bool filter_is_set(const Filter *filter)
{
    return filter_has_times(filter) || filter->threads || filter->syscalls || filter->states ||
           filter->focus || filter->ignore || filter->folds;
}
