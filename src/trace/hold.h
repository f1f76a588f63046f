/*
 * Stopping a runnable thread for a moment, and letting it go as if it had never been stopped.
 *
 * Nothing here waits: a thread on a run queue stops only when it gets a CPU, so the caller asks
 * for many stops and collects them as they come. All calls belong to one thread, the tracer,
 * which must keep SIGCHLD blocked.
 */
#pragma once

#include "trace/repair.h"

#include <glib.h>

typedef struct {
    bool is_active; /* from the request until the thread is detached */
    Tracee tracee;
    GList link; /* among the holds in flight; its data is the caller's */
} Hold;

/* What the caller does at a thread's stop. */
typedef struct {
    /* These two run while it is held. The first has no registers yet, and costs nothing: the
     * kernel gives those only once the thread is off its CPU. */
    void (*stopping)(Hold *hold, void *data);
    void (*stopped)(Hold *hold, void *data);
    void (*released)(Hold *hold, Repair repair, void *data);
    void *data;
} HoldHandler;

/*
 * Whether a stop raises SIGCHLD. The tracer needs that only to sleep, and it lengthens the pause.
 * To be called before the first request.
 */
void hold_signal_stops(bool wanted);

/* Warms the caches for a request that is about to be made. */
void hold_rehearse(pid_t tid);

/*
 * False if the thread has exited, or if another tracer has it. This and hold_rehearse arm the
 * watchdog, and hold_serve_one resets it. The caller disarms it when no hold is active.
 */
bool hold_request(Hold *hold, pid_t pid, pid_t tid, void *owner);

/* Deals with one thread that has stopped or died. False if none has. */
bool hold_serve_one(const HoldHandler *handler);

/* The active holds; each link's data is its `owner`. */
const GQueue *hold_in_flight();

/* Ends the hold if its thread is no longer traced, which an exec can bring about unannounced. */
void hold_verify(Hold *hold);

/* Drops a hold whose thread has gone, or whose tracer has: that frees a thread that never stops. */
void hold_forget(Hold *hold);
