#include "store/live_file.h"

#include "base/clock.h"
#include "store/lock.h"
#include "store/page.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

/* The timeout grows with the file, since a report takes longer to read it and a copy costs more. */
constexpr int64_t READER_TIMEOUT_NS = 400 * NS_PER_MS;
constexpr int64_t READER_TIMEOUT_NS_PER_BYTE = 10;

static LiveFile *get_live_file(sqlite3_file *file)
{
    return (LiveFile *)file;
}

static int read_bytes(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    ssize_t count = pread(get_live_file(file)->fd, buffer, (size_t)size, offset);
    if (count < 0)
        return SQLITE_IOERR_READ;
    memset((char *)buffer + count, 0, (size_t)(size - count));
    return count == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_bytes(sqlite3_file *file, const void *buffer, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, count; done < size; done += count) {
        count = pwrite(get_live_file(file)->fd, (const char *)buffer + done, (size_t)(size - done),
                       offset + done);
        if (count <= 0)
            return count == 0 || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    }
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(get_live_file(file)->fd, size) == 0 ? SQLITE_OK : SQLITE_IOERR_TRUNCATE;
}

static int sync_file(sqlite3_file *file, int flags)
{
    return fsync(get_live_file(file)->fd) == 0 ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

static int get_file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = lseek(get_live_file(file)->fd, 0, SEEK_END);
    return *size >= 0 ? SQLITE_OK : SQLITE_IOERR_FSTAT;
}

static bool has_moved(const LiveFile *live)
{
    struct stat opened, named;
    return fstat(live->fd, &opened) != 0 || stat(live->path, &named) != 0 ||
           !stat_is_same_file(&opened, &named);
}

static bool exclude_readers(int fd)
{
    return lock_set_range(fd, LOCK_RANGE_PENDING, F_WRLCK) &&
           lock_set_range(fd, LOCK_RANGE_SHARED, F_WRLCK);
}

static void admit_readers(int fd)
{
    lock_set_range(fd, LOCK_RANGE_SHARED, F_UNLCK);
    lock_set_range(fd, LOCK_RANGE_PENDING, F_UNLCK);
}

static bool copy_contents(int from, int to, off_t size)
{
    for (off_t offset = 0; offset < size;)
        if (copy_file_range(from, &offset, to, nullptr, (size_t)(size - offset), 0) <= 0)
            return false;
    return true;
}

/* The file is as of the last commit, since SQLite writes to it only under the EXCLUSIVE lock. */
static bool move_to_copy(LiveFile *live, const struct stat *status)
{
    /* The target may need the disk too, so the copy never takes more than half of what is free. */
    struct statvfs disk;
    if (has_moved(live) || fstatvfs(live->fd, &disk) != 0 ||
        (disk.f_blocks && disk.f_bavail * disk.f_frsize / 2 < (uint64_t)status->st_size))
        return false;
    g_autofree char *copy_path = g_strconcat(live->path, ".XXXXXX", nullptr);
    g_auto(Fd) copy = g_mkstemp_full(copy_path, O_RDWR | O_CLOEXEC, 0600);
    if (copy < 0)
        return false;
    if (fchown(copy, status->st_uid, status->st_gid) == 0)
        fchmod(copy, status->st_mode & ACCESSPERMS);
    if (!copy_contents(live->fd, copy, status->st_size) ||
        !lock_set_range(copy, LOCK_RANGE_RESERVED, F_WRLCK) || !exclude_readers(copy) ||
        rename(copy_path, live->path) != 0) {
        unlink(copy_path);
        return false;
    }
    /* RESERVED stays, or a connection to the old inode would take the new journal for a hot one. */
    admit_readers(live->fd);
    g_array_append_val(live->retired_fds, live->fd);
    live->fd = g_steal_fd(&copy);
    return true;
}

/* A write lease is refused with EAGAIN while the inode is open elsewhere. */
static void close_unused_inodes(LiveFile *live)
{
    for (guint i = live->retired_fds->len; i--;)
        if (fcntl(g_array_index(live->retired_fds, Fd, i), F_SETLEASE, F_WRLCK) == 0 ||
            errno != EAGAIN)
            g_array_remove_index_fast(live->retired_fds, i);
}

static int acquire_lock(sqlite3_file *file, int level)
{
    LiveFile *live = get_live_file(file);
    if (level != SQLITE_LOCK_EXCLUSIVE)
        return SQLITE_OK;
    close_unused_inodes(live);
    if (!exclude_readers(live->fd)) {
        struct stat status;
        if (fstat(live->fd, &status) != 0)
            return SQLITE_IOERR_FSTAT;
        live->blocked_since_ns = live->blocked_since_ns ?: clock_now_ns();
        if (clock_now_ns() - live->blocked_since_ns <
            READER_TIMEOUT_NS + status.st_size * READER_TIMEOUT_NS_PER_BYTE)
            return SQLITE_BUSY;
        /* Without a copy, the commit overrides the reader. dwell detects that by generation. */
        if (!move_to_copy(live, &status))
            return SQLITE_OK;
    }
    live->blocked_since_ns = 0;
    return SQLITE_OK;
}

static int release_lock(sqlite3_file *file, int level)
{
    admit_readers(get_live_file(file)->fd);
    return SQLITE_OK;
}

static int check_reserved_lock(sqlite3_file *file, int *is_held_by_another)
{
    *is_held_by_another = false;
    return SQLITE_OK;
}

static int control_file(sqlite3_file *file, int operation, void *argument)
{
    if (operation != SQLITE_FCNTL_HAS_MOVED)
        return SQLITE_NOTFOUND;
    *(int *)argument = has_moved(get_live_file(file));
    return SQLITE_OK;
}

static int get_sector_size(sqlite3_file *file)
{
    return PAGE_BYTES;
}

static int get_device_characteristics(sqlite3_file *file)
{
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static int close_file(sqlite3_file *file)
{
    g_array_unref(get_live_file(file)->retired_fds);
    fd_close(&get_live_file(file)->fd);
    return SQLITE_OK;
}

int live_file_open(const char *path, sqlite3_file *file, int flags, int *actual_flags)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = close_file,
        .xRead = read_bytes,
        .xWrite = write_bytes,
        .xTruncate = truncate_file,
        .xSync = sync_file,
        .xFileSize = get_file_size,
        .xLock = acquire_lock,
        .xUnlock = release_lock,
        .xCheckReservedLock = check_reserved_lock,
        .xFileControl = control_file,
        .xSectorSize = get_sector_size,
        .xDeviceCharacteristics = get_device_characteristics,
    };
    file->pMethods = nullptr;
    g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || !lock_set_range(fd, LOCK_RANGE_RESERVED, F_WRLCK))
        return errno == EAGAIN ? SQLITE_BUSY : SQLITE_CANTOPEN;
    LiveFile *live = get_live_file(file);
    *live = (LiveFile){.base.pMethods = &methods,
                       .path = path,
                       .fd = g_steal_fd(&fd),
                       .retired_fds = g_array_new(FALSE, FALSE, sizeof(Fd))};
    g_array_set_clear_func(live->retired_fds, (GDestroyNotify)fd_close);
    if (actual_flags)
        *actual_flags = flags;
    return SQLITE_OK;
}
