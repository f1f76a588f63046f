/*
 * The perf engine. The sampler's ticks still say how long each thread was runnable, but the stacks
 * of its running time are those of the kernel's clock samples, and its queued time has none.
 */
#pragma once

#include "count/rig.h"

typedef struct {
    PerfCounter counter;
    Rig *rig;
    int64_t period_ns;
    double tick_ns; /* smoothed */
    bool is_relief; /* see relief.h */
} Engine;

bool engine_open(Engine *engine, Rig *rig, int64_t tick_ns, GError **error);
/* It stays closed if it may not watch whole CPUs. */
void engine_open_as_relief(Engine *engine, Rig *rig);
void engine_close(Engine *engine);

/* The kernel's clock follows the ticks when the budget spaces them out. */
void engine_add_tick(Engine *engine, const TickRecord *tick);

/* The samples up to its time have been drained. The engine need not be open. */
void engine_add_runnable(const Engine *engine, Ledger *ledger, Track *track,
                         const RunnableRecord *record);
