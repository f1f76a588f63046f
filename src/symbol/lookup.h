/* From a variable's name to where a running process has it. */
#pragma once

#include "image/library.h"

/*
 * `name` is as a programmer writes it: "requests", "stats::served" or "server.stats.calls". The
 * program is searched first and then its libraries. `debug_path` has colons, and may be nullptr.
 */
bool lookup_variable(pid_t pid, const char *name, const char *debug_path, Range *place,
                     char **module, GError **error);

typedef bool (*ImageSearch)(void *data, const Image *image, const Mapping *mapping, uint64_t bias,
                            GError **error);

/* Searches the program, and unless that finds something, its libraries until one settles the
 * matter. */
bool lookup_each_image(pid_t tid, ImageSearch search, void *data, const bool *is_found,
                       const bool *is_settled, GError **error);
