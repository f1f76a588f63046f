/* Learns from each look and stop what would make a stop unsafe. caution.h decides from that. */
#pragma once

#include "sample/roster.h"

/*
 * The thread has been found blocked at `thread->position`, after `arrivals` turns on a CPU. Returns
 * the call site if a stop can affect it, or else nullptr.
 */
CallSite *hazards_note_wait(Watched *thread, int64_t arrivals);

/* The same after a stop, which has found the thread leaving a call with that `result`. */
CallSite *hazards_note_stop(Watched *thread, const CaptureRecord *capture, int64_t result);

/* While the thread is in a stop at `position`: fills in what a repair needs. */
void hazards_prepare_repair(Watched *thread, const TaskPosition *position);

/* `thread->stat` has just been read. */
void hazards_note_stat(Watched *thread);

/* Whether the process is still setting itself up, so that `thread->stat` is soon out of date. */
bool hazards_needs_stat(const Watched *thread, int64_t now_ns);

/* Brings the thread's probation up to date with `schedstat`, which has just been read. */
void hazards_update_probation(Watched *thread, const Schedstat *schedstat);

ThreadIdentity hazards_get_identity(const Watched *thread);
