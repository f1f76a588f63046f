/* Byte-range locks on an experiment, which interoperate with those of SQLite's unix VFS. */
#pragma once

typedef enum {
    LOCK_RANGE_PENDING,  /* write-locked to keep new readers out */
    LOCK_RANGE_RESERVED, /* write-locked by the one writer */
    LOCK_RANGE_SHARED,   /* read-locked by each reader */
    LOCK_RANGE_REPLACE,  /* dwell's own: read-locked by a command that will replace the file */
} LockRange;

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. The lock belongs to the open file. Never blocks. */
bool lock_set_range(int fd, LockRange range, short type);

/* Whether any other open file, in this process or another, has a lock on `range`. */
bool lock_is_range_held(int fd, LockRange range);
