/*
 * What the first process used between one switch or mark and the next, for `overhead` to compare.
 * With collection off, the kernel's counters are read only when the user acts.
 */
#pragma once

#include "proc/meter.h"
#include "record/ledger.h"

/* Zero-initialised, no phase has begun. */
typedef struct {
    Meter *meter; /* nullptr until one has */
    char *mark;
    bool is_on;
    int64_t due_ns;
} Phases;

/* As the number of an ASK_OFF: something else has been collecting since the last cut. */
enum { FORGET_PHASE = 1 };

/* Writes the phase so far, unless `counts` is false, and goes on with it. */
void phases_cut(Phases *phases, Ledger *ledger, bool counts);

/* Ends the phase and begins the next. A `mark` of nullptr keeps the present one. */
void phases_begin(Phases *phases, Ledger *ledger, bool is_on, const char *mark);

/* Ends the last one. `ledger` may be nullptr. */
void phases_end(Phases *phases, Ledger *ledger);

/* Every second or so, since the target may exit, and its counts go with it. */
void phases_cut_if_due(Phases *phases, Ledger *ledger);
