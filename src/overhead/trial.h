/* The experiment itself: blocks with a collector on and off, in pairs of random order. */
#pragma once

#include "overhead/comparison.h"
#include "session/session.h"

typedef struct {
    int64_t duration_ns, block_ns, settle_ns; /* each 0 for the default */
    const char *counter, *progress;           /* at most one */
    const char *collector;                    /* nullptr for dwell's own */
    const GArray *rates;                      /* of int64_t; empty for the session's setting */
} Plan;

/*
 * The session has one target, collection off, and an experiment that nobody wants. A signal or the
 * target's exit gives what has been found so far.
 */
Findings *trial_run(Session *session, const Plan *plan, GError **error);
