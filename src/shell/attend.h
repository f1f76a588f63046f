/* What the shell sees to while it waits: triggers, and commands that other programs send. */
#pragma once

#include "shell/shell.h"

/* The shell's Attendant. Within a trigger's or a sender's commands, it starts no others. */
int64_t attend(void *shell, Session *waiting, GArray *fds);

/* Also returns once a signal is pending. Fails if collection has stopped by itself. */
bool attend_until_readable(Shell *shell, int fd, GError **error);

/* Before each command, so that `when exit` runs while the experiment is still in hand. */
bool attend_to_exits(Shell *shell, GError **error);

/* The same after the last, with a word on triggers that never had a chance. */
bool attend_at_end(Shell *shell, GError **error);

/* Runs commands in that folder, apart from the redirections and aliases of those in hand. */
bool attend_run_aside(Shell *shell, const char *commands, const char *folder, bool allows_prefixes,
                      GError **error);

/* Refuses a call that would pull the experiment from under the command that it interrupts. */
bool attend_allows(const Call *call, GError **error);

/* A trigger's output has no reader: interrupts the wait in progress, as its ordinary end. */
void attend_report_lost_reader(Shell *shell);

/* If the pending interrupt is that one, clears it and returns true. */
bool attend_clear_lost_reader(Shell *shell);
