/* The end of `control` that runs commands. It never waits for a sender. */
#pragma once

#include "shell/shell.h"

Listener *listener_new();
void listener_free(Listener *listener);

/* Listens under the ids of the session's targets, and adds to a GArray of struct pollfd. */
void listener_watch(Listener *listener, const Session *session, GArray *fds);

/* Runs the commands that have arrived. */
void listener_serve(Shell *shell);

bool listener_is_serving(const Listener *listener);

/* While a sender's commands wait: interrupts them if it has gone. */
void listener_watch_sender(Listener *listener, GArray *fds);
