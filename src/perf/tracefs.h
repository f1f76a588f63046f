/* The kernel's tracepoints, and the uprobes that dwell adds to them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `name` is like "syscalls:sys_enter_futex". Bad usage if there is no such tracepoint. */
bool tracefs_find(const char *name, uint64_t *id, GError **error);

/* All their names, a line each, as a new string. */
char *tracefs_list(GError **error);

/*
 * Defines a uprobe, and returns its number, which is never 0 on success. It changes no process
 * until it is opened for one, and then only until that descriptor is closed.
 */
unsigned tracefs_add_uprobe(const char *path, uint64_t offset, uint64_t *id, GError **error);
void tracefs_remove_uprobe(unsigned number);
