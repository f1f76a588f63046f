/* Resolving the path of an output file, without following a symlink that another user planted. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

/*
 * Returns `path` with its symlinks expanded, except those of procfs, which only the kernel can
 * follow. The last component need not exist. A symlink that belongs to neither the caller nor root
 * is refused if it is untrusted, as below, or if it is the last component and leads to a file, or
 * for a new file to a directory, that its owner does not own.
 */
char *path_resolve_for_writing(const char *path, GError **error);

/*
 * Whether the entry at `path`, with this `status`, is in a sticky directory that others can write
 * to, and belongs to neither the caller, root nor the directory's owner.
 */
bool path_is_untrusted_entry(const char *path, const struct stat *status);

bool path_is_same_file(const char *first, const char *second);

/* A copy of `paths` that names each file once. A notice names each path that is left out. */
char **path_remove_duplicates(char *const *paths);
