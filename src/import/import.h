/* Saved logs as an experiment. doc/importing.md says what is made of the times that they lack. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * `logs` ends in nullptr, and "-" is standard input. `path` is an empty file. `sample_us` is what a
 * count of 1 weighs; 0 leaves that to the kind of log.
 */
bool import_logs(char *const *logs, const char *path, int64_t sample_us, GError **error);
