/* The kernel's own counters for each thread and for the machine, written about once a second. */
#pragma once

#include "record/ledger.h"

/* Writes what they have moved by since the last call. With `counts` false, only takes note. */
void counters_record(Ledger *ledger, bool counts);

/* Takes note of a thread's counters when it is first captured. */
void counters_start_thread(Track *track);

/* An ended thread's counters are gone. Writes what it had run by the sampler's last look. */
void counters_end_thread(Ledger *ledger, Track *track, int64_t run_ns);
