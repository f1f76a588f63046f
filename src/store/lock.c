#include "store/lock.h"

#include <fcntl.h>

/* The start of SQLite's lock-byte page, which holds no data. */
enum { LOCK_PAGE_OFFSET = 1 << 30, SHARED_RANGE_BYTES = 510 };

static struct flock describe_lock(LockRange range, short type)
{
    static const int offsets[] = {[LOCK_RANGE_PENDING] = 0,
                                  [LOCK_RANGE_RESERVED] = 1,
                                  [LOCK_RANGE_SHARED] = 2,
                                  [LOCK_RANGE_REPLACE] = 2 + SHARED_RANGE_BYTES};
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = LOCK_PAGE_OFFSET + offsets[range],
                          .l_len = range == LOCK_RANGE_SHARED ? SHARED_RANGE_BYTES : 1};
}

bool lock_set_range(int fd, LockRange range, short type)
{
    struct flock lock = describe_lock(range, type);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

bool lock_is_range_held(int fd, LockRange range)
{
    struct flock lock = describe_lock(range, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
