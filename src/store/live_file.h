/*
 * The sqlite3_file of a recording in progress, which no other program's lock can stall.
 *
 * It holds the RESERVED lock from open to close, so other writers get SQLITE_BUSY. If a reader
 * delays a commit past a timeout, the recording moves to a copy under the same name, and the reader
 * keeps the old inode.
 */
#pragma once

#include "base/fd.h"

#include <sqlite3.h>

typedef struct {
    sqlite3_file base;
    const char *path;
    Fd fd;
    int64_t blocked_since_ns; /* 0 unless a reader is delaying a commit */
    GArray *retired_fds;      /* of Fd: old inodes that other processes may still have open */
} LiveFile;

/* As sqlite3_vfs.xOpen, for a file that exists. `file` has room for a LiveFile. */
int live_file_open(const char *path, sqlite3_file *file, int flags, int *actual_flags);
