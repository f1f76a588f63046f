/*
 * With no idle CPU, a look at the threads takes one from them. Those that hand work to each other
 * then block before they are seen, and the ticks find less running time than the kernel counts.
 * Once that is beyond chance, some ticks in which a thread ran count as running, though it was
 * found blocked.
 */
#pragma once

#include "record/ledger.h"

/* When collection starts, and at a mark: no phase pays for another. */
void arrears_forget(Tracks *tracks);

/* After the ledger has had the record. */
void arrears_add_time(Track *track, const TimeRecord *time);

/* Before the ledger has the record: whether it is one that could be paid from. */
bool arrears_are_due(const Track *track, const TimeRecord *time);

/* If the clock, which has been drained up to that tick, saw the thread run in it. */
void arrears_pay_by_clock(Ledger *ledger, Track *track, const TimeRecord *time);

/* With no clock, its CPU time says whether it ran, and its last running sample where. */
void arrears_pay_by_count(Ledger *ledger, Track *track, const TimeRecord *time);
