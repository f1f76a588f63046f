/* The front process's signals: they end the command in hand, never the process outright. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdint.h>

void signals_install();

/* In a child that is about to exec: puts back the dispositions that dwell was started with. */
void signals_restore();

/* The INT, TERM or HUP that has arrived since the last clear, or 0. */
int signals_pending();

/* Whether it was typed at the terminal, and so reached the whole foreground group. */
bool signals_from_terminal();

/* Forgets an INT. TERM and HUP stay, since they ask dwell to leave. */
void signals_clear_interrupt();

/* Ends the command in hand, as an INT would. */
void signals_interrupt();

/* Catches USR1 or USR2 from now on, and returns how often it has been caught. */
int signals_count(int number);

/* poll that does not sleep through a signal that has just arrived. */
int signals_poll(struct pollfd *fds, nfds_t count, int64_t timeout_ns);

/* For any process. */
sigset_t signal_set_of(const int *numbers);
#define SIGNAL_SET(...) signal_set_of((const int[]){__VA_ARGS__, 0})
