/* The one way from experiments, live or saved, to what a report reads. */
#pragma once

#include "query/filter.h"

typedef enum {
    QUERY_OUTLINE = 0,       /* only the recordings and their processes, which is quick */
    QUERY_RECORDED = 1 << 0, /* the time that was collected */
    QUERY_SWEEPS = 1 << 1, /* alone: the sweeps, each thread weighing 1. With the first: `latest` */
    QUERY_CULPRITS = 1 << 2, /* with the first: fills in each cell's `culprit` */
    /* What the cells need not tell apart. A long recording has millions of them otherwise. */
    QUERY_ANY_THREAD = 1 << 3,    /* their thread is 0, unless it has a role */
    QUERY_ANY_STACK = 1 << 4,     /* their node is 0 */
    QUERY_ANY_WAIT = 1 << 5,      /* their wait is 0 */
    QUERY_ANY_ADDRESS = 1 << 6,   /* their node is that of profile_merge_by_function */
    QUERY_THREAD_COUNTS = 1 << 7, /* fills in each thread's system calls and signals */
    /* All that most reports need. */
    QUERY_STACKS = QUERY_RECORDED | QUERY_ANY_THREAD | QUERY_ANY_WAIT,
} QueryScope;

/* `paths` ends in nullptr. The files are closed again before this returns. */
Profile *query_run(char *const *paths, const Filter *filter, QueryScope scope, GError **error);

/* Sees the kept spans as they go by, since there can be too many to hold. */
typedef struct {
    /*
     * Before a file's spans; its Recording and its tables are then the profile's last. May be
     * nullptr.
     */
    void (*begin)(const Profile *profile, void *data);
    /* In order for each thread, cut to the filter's times, and with their own thread and wait. */
    void (*visit)(const Profile *profile, const Span *span, void *data);
    void *data;
} SpanReader;

Profile *query_run_reading(char *const *paths, const Filter *filter, QueryScope scope,
                           const SpanReader *spans, GError **error);
