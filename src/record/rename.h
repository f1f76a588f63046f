/* Naming a finished experiment's frames again, from debug files that were not there at the time. */
#pragma once

#include <glib.h>

/* Counts the modules that now have better names. The others are left as they were. */
bool experiment_rename_frames(const char *path, const char *debug_path, unsigned *improved,
                              GError **error);
