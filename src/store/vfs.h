/* Opening an experiment through a SQLite VFS that writes and verifies the trailers of page.h. */
#pragma once

#include "store/schema.h"

typedef enum {
    VFS_READ,       /* writes only to roll back a hot journal, whose pages keep their trailers */
    VFS_WRITE,      /* for a file that no other process has open */
    VFS_WRITE_LIVE, /* for a recording; see live_file.h */
} VfsMode;

/* Returns a SQLite result code. `*db` is to be closed even after a failure. */
int vfs_open_database(const char *path, VfsMode mode, sqlite3 **db);

/* Gives an empty database trailers. One that has content keeps its format. */
void vfs_enable_checksums(sqlite3 *db);

/* Valid once the first page has been read. */
bool vfs_has_checksums(sqlite3 *db);

/*
 * Verifies every page in use, within the caller's read transaction. If that succeeds, later reads
 * are not verified, so that free pages, whose content is undefined, can be copied.
 */
bool vfs_verify_database(sqlite3 *db);

/* Describes the first damage that a read has found, or returns nullptr. */
const char *vfs_get_damage(sqlite3 *db);
