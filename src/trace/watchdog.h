/*
 * A thread in a ptrace stop stays there for as long as its tracer does not run. Kernel timers
 * bound that time. The first ones send SIGCONT to a tracer that was stopped by a signal. The last
 * kills one that is frozen or hung, and the kernel then detaches its tracees.
 *
 * For the tracer thread only, which must block SIGCONT and dequeue it.
 */
#pragma once

/* Starts the timers, or postpones them. False if they cannot be created. */
bool watchdog_reset();
void watchdog_disarm();
/* The same, unless it was reset so recently that the next watchdog_reset would cost nothing. */
void watchdog_disarm_if_stale();
