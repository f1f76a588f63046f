/* Every span of one side of a page, by thread. Several recordings are laid end to end. */
#pragma once

#include "query/query.h"

/*
 * Sixteen bytes, since there can be tens of millions. The reader bounds times by 2^49. With a
 * metric it is an instant, and its length is a count.
 */
typedef struct [[gnu::packed]] {
    uint64_t start_us : 50, length_us : 49, activity : 29;
} Step;

typedef struct {
    GArray *steps;     /* of Step, in order; nullptr if there are none */
    int64_t offset_us; /* of its recording on the page's clock */
    uint32_t thread;   /* under its last name */
    bool has_counts;
    int64_t weight_us;
} Trail;

/* A stack, state and wait, in whatever thread. */
typedef struct {
    Context context;
    int64_t weight_us, steps;
} Activity;

typedef struct {
    Profile *profile;   /* with culprits */
    GArray *trails;     /* of Trail, by each thread's first index */
    GArray *activities; /* of Activity; the first stands for none */
    GArray *periods;    /* of Interval, cut to the filter's times */
    GArray *marks;      /* of Mark */
    int64_t steps;
    /* Used while reading. */
    const Filter *filter;
    GArray *plain;      /* the activities with no wait, by node and state */
    GHashTable *others; /* Context -> activity */
    int64_t offset_us, end_us;
} Trails;

/* The trails are to be cleared whether or not this succeeds. */
bool trails_read(Trails *trails, char *const *paths, const Filter *filter, GError **error);
void trails_clear(Trails *trails);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trails, trails_clear)

/* Adds it if it is new. */
uint32_t trails_activity_of(Trails *trails, Context context);

/* A hash table whose keys are copies of `Context`. */
GHashTable *context_table_new();
