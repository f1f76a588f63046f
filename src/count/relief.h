/*
 * The default engine stops threads, and calls on the kernel's clock where stops do badly:
 *
 * - System calls are so frequent that stops land in them too often (base/skid.h). Running time then
 *   takes its stack from the clock.
 * - Many threads wait for a CPU, and stopping each at every tick costs too much. Most are then
 *   spared (sample/sparing.h).
 * - A stop could harm the thread (sample/veto.h).
 * - The ticks miss running time (count/arrears.h).
 *
 * Only a clock for each CPU will do, which takes privilege: a thread's own is set at every switch.
 */
#pragma once

#include "count/engine.h"

typedef struct {
    Rig rig; /* with small rings of its own, so that nothing else has to be drained */
    Engine engine;
    bool is_needed; /* that outlasts `collect off` */
    unsigned stops; /* in this tick, that the clock could have spared */
    double usual_stops;
} Relief;

/* With collection on, and until relief_stop. The clock itself is opened once it is needed. */
void relief_start(Relief *relief, const Rig *rig, int64_t tick_ns);
void relief_stop(Relief *relief);

static inline bool relief_has_clock(const Relief *relief)
{
    return relief->engine.counter.fds != nullptr;
}

/* Nothing happens unless relief has been started. */
void relief_need_clock(Relief *relief);

/* Takes in the clock's samples up to then. */
void relief_drain(const Relief *relief, int64_t until_ns);

/* No sample from before then is to stand for time after it. */
void relief_begin_phase(Relief *relief, int64_t at_ns);

void relief_add_tick(Relief *relief, const TickRecord *tick);

/* Adds it to the ledger, whether relief has been started or not. */
void relief_add_time(Relief *relief, Ledger *ledger, Track *track, const TimeRecord *time);
