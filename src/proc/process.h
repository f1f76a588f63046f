/* Finding processes, and what they are called. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* What the collector process calls itself, by which one dwell knows another. */
#define COLLECTOR_NAME "dwell-collector"

/* The ids that name entries of a /proc folder, as a GArray of pid_t; empty if it has gone. */
GArray *process_list();
GArray *process_list_threads(pid_t pid);
/* Without that many of the oldest. */
GArray *process_list_threads_from(pid_t pid, guint skipped);

/* For far less than listing them costs; 0 if the process has gone. */
guint process_count_threads(pid_t pid);

/* A thread that has not exited, which the first one may have; 0 if there is none. */
pid_t process_live_thread(pid_t pid);

/* Its arguments joined by spaces; empty for a kernel thread or one that has gone. */
char *process_command_line(pid_t tid);

/* The process that a pid, a thread's id or a name stands for. */
bool process_find(const char *pid_or_name, pid_t *pid, GError **error);
