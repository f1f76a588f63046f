/*
 * Starting a program so that it is as if the user's shell had started it.
 *
 *     front ── collector ── keeper ── program
 *
 * Yama lets only an ancestor trace, so the program descends from the collector. The keeper stands
 * between them so that the tracer is never also the parent, adopts orphans so that they stay
 * descendants, and reports the exit status even if the collector has gone.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    char **argv;
    bool in_own_group;  /* so that Ctrl-C at dwell's prompt does not reach it */
    bool without_stdin; /* because dwell is reading its commands there */
    bool is_held;       /* stopped before its first instruction, until it is sent SIGCONT */
    int gate[2], failure[2], news[2];
    pid_t front, front_group;
    pid_t pid;
} Launch;

/* In the front, before it forks the collector. */
bool launch_prepare(Launch *launch, GError **error);

/* In the collector, before it changes anything that a child would inherit. Returns the keeper. */
pid_t launch_fork_keeper(const Launch *launch);

/* In the front: lets the program exec, and waits until it has. Sets `launch->pid`. */
bool launch_release(Launch *launch, GError **error);

/* In the front, when `launch->news[0]` is readable: a wait status. False if there are no more. */
bool launch_read_status(Launch *launch, int *status);

void launch_close(Launch *launch);
