/* A process's control groups, and the numbers in such files as theirs. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* The folders of its group for that controller, and of all above it, whose limits bind it too. */
GStrv cgroup_folders(pid_t pid, const char *controller, bool *is_version_1);

/* The number that follows `key`; -1 if there is none, as for a limit of "max". */
int64_t number_in_file(const char *folder, const char *file, const char *key);
