/* File descriptors that close with their scope: `g_auto(Fd) fd = open(...)`. */
#pragma once

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef int Fd;

static inline void fd_close(Fd *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)

/* /dev/null, or in a root that lacks it an empty file. It is closed on exec. */
int fd_open_null();

/* Closes every descriptor but the ones named, and points the standard three at /dev/null. */
void fd_keep_only(const int *keep, size_t count);

bool fd_is_readable(int fd);

/* Whether `fd` is a pipe, socket or terminal whose other end has been closed. */
bool fd_is_broken_pipe(int fd);

/* Adds it to an array of struct pollfd, to be read. */
void fd_watch(GArray *fds, int fd);

static inline bool stat_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
