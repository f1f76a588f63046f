/* The statistics: from pairs of rates to a slowdown, its 95% interval and an outcome. All pure. */
#pragma once

#include <glib.h>

enum { MIN_PAIRS = 4 };

/* Progress a second in two blocks that followed each other. */
typedef struct {
    double off, on;
} Pair;

typedef enum {
    OUTCOME_SLOWER,
    OUTCOME_FASTER,
    OUTCOME_SAME, /* the interval covers zero, and is narrow */
    OUTCOME_NOISY,
    OUTCOME_TOO_FEW,
    OUTCOME_NO_PROGRESS,
} Outcome;

/* In percent of the progress with collection off that is lost with it on. NaN if unknown. */
typedef struct {
    double slowdown, low, high;
    Outcome outcome;
    double longer; /* how many times as long a noisy run would have to be */
} Estimate;

Estimate estimate_slowdown(const Pair *pairs, size_t count);

/*
 * Whether pair `number`, from 0, has its on block first. Chance turns any drift into noise, which
 * the interval then allows for.
 */
bool pair_starts_on(GRand *random, unsigned number, bool previous_started_on);

/* The 97.5th percentile of Student's t, true to 0.2% from 3 degrees of freedom up. */
double student_t(double freedom);
