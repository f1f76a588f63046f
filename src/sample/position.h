/* Where a thread is blocked, by the means that are safe on the running kernel. */
#pragma once

#include "sample/roster.h"

/*
 * Sets `thread->position`. Where /proc/TID/syscall must not be read (proc/kernel_version.h), a
 * blocked thread has one only if a stop has found it in this wait. Otherwise `thread->channel` is
 * all that is known. False if access is denied or the thread has exited.
 */
bool position_read(Watched *thread);

/* The same for a thread that has not run since then: whether it has been woken. */
bool position_is_runnable(Watched *thread);

/* A stop at `schedstat` has interrupted the call at `position`, which the thread now restarts. */
void position_note_stop(Watched *thread, const TaskPosition *position, const Schedstat *schedstat);

static inline bool position_is_opaque(const Watched *thread)
{
    return !thread->position.runnable && thread->is_opaque;
}

/* The calling convention of `thread->position`. */
const Abi *position_get_abi(const Watched *thread);

/* The name of the system call at `thread->position`; nullptr if it is unknown. */
const char *position_get_syscall(const Watched *thread);
