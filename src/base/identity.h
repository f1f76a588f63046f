/*
 * What stands in for the build id of a file that has none. A digest would survive a copy, but to
 * take it, all of a large file would have to be read while its process is being measured.
 */
#pragma once

#include <glib.h>
#include <sys/stat.h>

#define FILE_IDENTITY_PREFIX "file:"

static inline char *identity_of_file(int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return g_strdup("");
    return g_strdup_printf(FILE_IDENTITY_PREFIX "%lu:%ld:%ld.%09ld", file.st_ino, file.st_size,
                           file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

/* "" if it is a file's identity. */
static inline const char *identity_build_id(const char *identity)
{
    return g_str_has_prefix(identity, FILE_IDENTITY_PREFIX) ? "" : identity;
}
