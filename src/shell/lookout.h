/* Looks at the targets' threads now and then, for the triggers. Collection may be on or off. */
#pragma once

#include "session/session.h"
#include "shell/condition.h"

/* Zero-initialised, it has seen nothing. */
typedef struct {
    /*
     * The last sweep. A span in its `latest` lasts, by the monotonic clock, since the thread ran.
     */
    Profile *now;
    Profile *lately;   /* what was collected between the last two looks; may be nullptr */
    GHashTable *rests; /* tid -> how long it has not run */
    char *path;        /* of the experiment that `reached_us` is in */
    int64_t reached_us;
} Lookout;

void lookout_clear(Lookout *lookout);

/* What is collected until the next look will not count. Waits are still known by their start. */
void lookout_pause(Lookout *lookout);

bool lookout_look(Lookout *lookout, Session *session, bool wants_lately, GError **error);

/*
 * Each of these says what the last look found, as a new string; nullptr if the condition is not
 * met.
 */

char *lookout_count_threads(const Lookout *lookout, const Condition *condition);
char *lookout_find_function(const Lookout *lookout, const Condition *condition);

/* Passes over waits that were long enough already at `told_ns`. */
char *lookout_find_stuck(const Lookout *lookout, const Condition *condition, int64_t told_ns);

/* Only if there are more than `*told`, which is brought up to date. */
char *lookout_find_deadlock(const Lookout *lookout, int64_t *told);
