/*
 * Looks at thousands of dormant threads for a fixed cost, by looking at only some in each tick.
 *
 * Each has a chance of one in `stride`, and what the look finds stands for that many ticks. So
 * every share is right on average, whatever the stride has depended on. A fixed rota would not do:
 * a thread that is found running is followed closely from then on, and its burst would count too
 * long.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Up to this many are all looked at. */
enum { FEW_THREADS = 1024 };

typedef struct {
    uint32_t stride;  /* in this tick; 1 if all are looked at */
    double allowance; /* the looks that have been saved up */
    GRand *random;
} Thinning;

void thinning_init(Thinning *thinning, GRand *random);

/* `doubtful` is the number of dormant threads that might have run. */
void thinning_plan(Thinning *thinning, guint doubtful, int64_t interval_ns, bool must_see_all);

/* For a thread that has been still for this many ticks: how many its look stands for; 0 if it gets
 * none. */
uint32_t thinning_draw(Thinning *thinning, int64_t still_ticks);
