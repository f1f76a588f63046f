/* The sampler's ticks: when they come, the order of the looks in each, and the rest between. */
#pragma once

#include "proc/pressure.h"
#include "sample/looker.h"
#include "sample/placement.h"
#include "sample/sampler.h"
#include "sample/survey.h"

typedef enum {
    TICK_USUAL,
    TICK_THOROUGH, /* no dormant thread is left out by chance */
    TICK_SWEEP,    /* someone waits to see where each thread is now */
} TickKind;

typedef struct {
    SamplerSetup *setup;
    Feed feed;
    Roster roster;
    Looker looker;
    GPtrArray *active; /* of Watched, in this tick */
    TaskFiles own;
    int signals;
    GRand *random;
    Budget budget;
    Crowding crowding;
    Placement placement;
    int64_t cpu_ns, delay_ns; /* its own, at the last tick */
    double kept_share;        /* of recent ticks, for which it had to queue */
    int64_t interval_ns, due_ns, recorder_woken_ns;
    int64_t overrun_ns;       /* by which the last tick ended after the next was first due */
    int64_t crowded_until_ns; /* the CPUs are full, so there is no idle one to wake on */
    bool is_searching;
    bool must_finish, has_finished;
} Sampler;

/* Before collection starts, and before a sweep: finds every thread, and polls it. */
void tick_survey(Sampler *sampler, SurveyKind kind);

/* Between ticks: see survey_search. */
bool tick_search(Sampler *sampler);

void tick_run(Sampler *sampler, TickKind kind);

/* Intervals vary evenly by half, so that no rhythm of the target's can fall in step with them. */
void tick_schedule(Sampler *sampler);

/* Sleeps, but serves any stop at once. Returns early then, and true if a request has come. */
bool tick_rest(Sampler *sampler, int64_t until_ns, bool takes_requests);

/* Waits for the samples that are still owed, but not for a thread that gets no CPU. */
void tick_drain(Sampler *sampler);
