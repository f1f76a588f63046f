/* The user's measure of progress: an integer in the target, or a number that a command prints. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct Gauge Gauge;

/* `counter` is NAME[.MEMBER...] or 0xADDRESS[:BYTES]. `debug_path` may be nullptr. */
Gauge *gauge_for_counter(pid_t pid, const char *counter, const char *debug_path, GError **error);
Gauge *gauge_for_command(pid_t pid, const char *command);
void gauge_free(Gauge *gauge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gauge, gauge_free)

const char *gauge_name(const Gauge *gauge);

/* Begins a block. */
bool gauge_start(Gauge *gauge, GError **error);

/* The progress a second since then. */
bool gauge_stop(Gauge *gauge, double *rate, GError **error);
