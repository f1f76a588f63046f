/*
 * In a crowd of busy threads, every thread's state is read at every tick, but only some have their
 * stacks taken. They are drawn by chance alone, so every share is right on average.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    /*
     * Of a runnable thread. The kernel's clock gives its stack while it runs, and its time in the
     * queue goes to where a stop last found it queued.
     */
    SPARE_STOP,
    /*
     * Of a thread that has run, and is blocked again with the call, first argument, sp and pc of
     * its last copy. That copy stands for this wait too, unless the wait goes on for long.
     */
    SPARE_COPY,
    SPARE_KINDS
} SpareKind;

/* One thread's. */
typedef struct {
    int64_t tick; /* for which the next two hold */
    bool is_spared[SPARE_KINDS], is_drawn[SPARE_KINDS];
    int64_t taken_tick[SPARE_KINDS]; /* when a stack was last taken that may stand for others */
} Lot;

typedef struct {
    int64_t tick, phase_tick;
    guint crowd[SPARE_KINDS]; /* the looks in this tick that were of each kind */
    double chance[SPARE_KINDS];
} Sparing;

/* A kind that is not allowed has everyone drawn. */
void sparing_begin_tick(Sparing *sparing, bool allows_stops, bool allows_copies);

/* No stack from before now is to stand for time after it. */
void sparing_begin_phase(Sparing *sparing);

/* Before a tick's looks. A thread with no lot in a tick is not spared. */
void sparing_draw(const Sparing *sparing, Lot *lot, GRand *random);

static inline bool sparing_spares(const Sparing *sparing, const Lot *lot, SpareKind kind)
{
    return lot->tick == sparing->tick && lot->is_spared[kind];
}

/* The thread has had this many turns on a CPU since the last look. */
void sparing_note_turns(Lot *lot, int64_t turns);

static inline bool sparing_has_drawn(const Sparing *sparing, const Lot *lot, SpareKind kind)
{
    return lot->tick == sparing->tick && lot->is_drawn[kind];
}

/* The recorder now has a new stack of that kind. */
static inline void sparing_note_taken(const Sparing *sparing, Lot *lot, SpareKind kind,
                                      bool was_drawn)
{
    lot->taken_tick[kind] = was_drawn ? sparing->tick : 0;
}
