#include "store/vfs.h"

#include "store/live_file.h"
#include "store/page.h"

#include <string.h>

#define DEFAULT_VFS_NAME "dwell"
#define LIVE_VFS_NAME "dwell-live"

/* The state of one main database file. Its sqlite3_file's pMethods points here. */
typedef struct {
    sqlite3_io_methods methods; /* a copy of `base`, with some methods overridden */
    const sqlite3_io_methods *base;
    bool is_writer, has_checksums, is_verified;
    uint64_t generation; /* of page 1 on disk; no page of a consistent file has a higher one */
    char *damage;
    /* Page 1 is written last, so a commit that is cut short leaves pages newer than it. */
    bool is_first_page_pending;
    uint8_t first_page[PAGE_BYTES];
} Shim;

static sqlite3_vfs *system_vfs;

static Shim *get_shim(const sqlite3_file *file)
{
    return (Shim *)file->pMethods;
}

static int G_GNUC_PRINTF(2, 3) report_damage(Shim *shim, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    shim->damage = shim->damage ?: g_strdup_vprintf(format, args);
    va_end(args);
    return SQLITE_IOERR_DATA;
}

static int verify_first_page(sqlite3_file *file, const uint8_t *page)
{
    Shim *shim = get_shim(file);
    sqlite3_int64 size = 0;
    int result = shim->base->xFileSize(file, &size);
    if (result != SQLITE_OK)
        return result;
    if (size >= PAGE_BYTES && !page_has_valid_checksum(page, 1))
        return report_damage(shim, "checksum mismatch in page 1. Editing it with sqlite3 has this "
                                   "effect too; after a deliberate edit, `PRAGMA user_version = 1` "
                                   "makes it a format 1 file, which has no checksums");
    if (size < header_get_file_size(page))
        return report_damage(shim, "it is truncated to %lld of %ld bytes", size,
                             header_get_file_size(page));
    shim->generation = page_get_generation(page);
    return SQLITE_OK;
}

static int read_page(sqlite3_file *file, uint32_t page_number, uint8_t *page)
{
    Shim *shim = get_shim(file);
    int result = shim->base->xRead(file, page, PAGE_BYTES, (page_number - 1LL) * PAGE_BYTES);
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return result;
    if (page_number == 1) {
        shim->has_checksums = header_requires_checksums(page);
        return shim->has_checksums ? verify_first_page(file, page) : SQLITE_OK;
    }
    if (!page_has_valid_checksum(page, page_number))
        return report_damage(shim, "checksum mismatch in page %u", page_number);
    if (page_get_generation(page) > shim->generation + shim->is_writer)
        return report_damage(shim,
                             "page %u is from an incomplete commit; the file was copied while "
                             "being written, or its -journal file is missing or damaged",
                             page_number);
    return SQLITE_OK;
}

static int read_verified(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    Shim *shim = get_shim(file);
    uint8_t page[PAGE_BYTES];
    /* SQLite peeks at the header without a lock, and reads page 1 again before it relies on it. */
    bool needs_check = offset + size > SQLITE_HEADER_BYTES && !shim->is_verified;
    int result = needs_check && offset == 0 ? read_page(file, 1, page) : SQLITE_OK;
    if (result != SQLITE_OK)
        return result;
    if (!needs_check || !shim->has_checksums)
        return shim->base->xRead(file, buffer, size, offset);
    if (size == PAGE_BYTES && offset % PAGE_BYTES == 0)
        return read_page(file, (uint32_t)(offset / PAGE_BYTES + 1), buffer);
    /* With SQLITE_DIRECT_OVERFLOW_READ, SQLite reads parts of overflow pages. */
    for (int done = 0, count; result == SQLITE_OK && done < size; done += count) {
        int start = (int)((offset + done) % PAGE_BYTES);
        count = MIN(size - done, PAGE_BYTES - start);
        result = read_page(file, (uint32_t)((offset + done) / PAGE_BYTES + 1), page);
        memcpy((uint8_t *)buffer + done, page + start, (size_t)count);
    }
    return result;
}

static int write_with_trailer(sqlite3_file *file, const void *buffer, int size,
                              sqlite3_int64 offset)
{
    Shim *shim = get_shim(file);
    if (!shim->is_writer || !shim->has_checksums)
        return shim->base->xWrite(file, buffer, size, offset);
    if (size != PAGE_BYTES || offset % PAGE_BYTES)
        return SQLITE_IOERR_WRITE;
    /* In SQLite's cache, so that the journal gets valid trailers and any SQLite can roll back. */
    uint8_t *page = (uint8_t *)buffer;
    uint32_t page_number = (uint32_t)(offset / PAGE_BYTES + 1);
    bool is_rollback =
        page_get_generation(page) <= shim->generation && page_has_valid_checksum(page, page_number);
    if (!is_rollback)
        page_write_trailer(page, page_number, shim->generation + 1);
    if (page_number > 1)
        return shim->base->xWrite(file, page, size, offset);
    memcpy(shim->first_page, page, PAGE_BYTES);
    shim->is_first_page_pending = true;
    return SQLITE_OK;
}

/* SQLITE_FCNTL_SYNC follows the last write of a commit or rollback, even with synchronous=OFF. */
static int control_file(sqlite3_file *file, int operation, void *argument)
{
    Shim *shim = get_shim(file);
    if (operation == SQLITE_FCNTL_SYNC && shim->is_first_page_pending) {
        shim->is_first_page_pending = false;
        int result = shim->base->xWrite(file, shim->first_page, PAGE_BYTES, 0);
        if (result != SQLITE_OK)
            return result;
        shim->generation = page_get_generation(shim->first_page);
    }
    return shim->base->xFileControl(file, operation, argument);
}

static int close_file(sqlite3_file *file)
{
    g_autofree Shim *shim = get_shim(file);
    g_free(shim->damage);
    file->pMethods = shim->base;
    return shim->base->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *actual_flags)
{
    bool is_main = flags & SQLITE_OPEN_MAIN_DB;
    int result = is_main && g_str_equal(vfs->zName, LIVE_VFS_NAME)
                     ? live_file_open(path, file, flags, actual_flags)
                     : system_vfs->xOpen(system_vfs, path, file, flags, actual_flags);
    if (result != SQLITE_OK || !is_main)
        return result;
    Shim *shim = g_new0(Shim, 1);
    shim->base = file->pMethods;
    shim->methods = *shim->base;
    shim->methods.iVersion = MIN(shim->base->iVersion, 2); /* version 3's mmap bypasses xRead */
    shim->methods.xRead = read_verified;
    shim->methods.xWrite = write_with_trailer;
    shim->methods.xFileControl = control_file;
    shim->methods.xClose = close_file;
    file->pMethods = &shim->methods;
    return SQLITE_OK;
}

static gpointer register_vfs(gpointer unused)
{
    static const char *const names[] = {DEFAULT_VFS_NAME, LIVE_VFS_NAME};
    static sqlite3_vfs registered[G_N_ELEMENTS(names)];
    system_vfs = sqlite3_vfs_find("unix");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        registered[i] = *system_vfs;
        registered[i].zName = names[i];
        registered[i].szOsFile = MAX(system_vfs->szOsFile, (int)sizeof(LiveFile));
        registered[i].xOpen = open_file;
        sqlite3_vfs_register(&registered[i], false);
    }
    return nullptr;
}

/* nullptr if the database could not be opened. */
static Shim *find_shim(sqlite3 *db)
{
    sqlite3_file *file = nullptr;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file ? get_shim(file) : nullptr;
}

int vfs_open_database(const char *path, VfsMode mode, sqlite3 **db)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, register_vfs, nullptr);
    /* Without a directory, SQLite would interpret ":memory:" and "file:x". */
    g_autofree char *literal_path = g_strconcat(*path == '/' ? "" : "./", path, nullptr);
    int result = sqlite3_open_v2(literal_path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                 mode == VFS_WRITE_LIVE ? LIVE_VFS_NAME : DEFAULT_VFS_NAME);
    if (result == SQLITE_OK)
        find_shim(*db)->is_writer = mode != VFS_READ;
    return result;
}

void vfs_enable_checksums(sqlite3 *db)
{
    sqlite3_exec(db, "PRAGMA page_size = 4096", nullptr, nullptr, nullptr);
    static_assert(PAGE_BYTES == 4096);
    sqlite3_file_control(db, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){PAGE_TRAILER_BYTES});
    find_shim(db)->has_checksums = true;
}

bool vfs_has_checksums(sqlite3 *db)
{
    return find_shim(db)->has_checksums;
}

bool vfs_verify_database(sqlite3 *db)
{
    Shim *shim = find_shim(db);
    /* quick_check reads each page in use. It returns read errors as rows, which are not needed. */
    shim->is_verified =
        !shim->has_checksums ||
        (sqlite3_exec(db, "PRAGMA ignore_check_constraints = ON; PRAGMA quick_check", nullptr,
                      nullptr, nullptr) == SQLITE_OK &&
         !shim->damage);
    return shim->is_verified;
}

const char *vfs_get_damage(sqlite3 *db)
{
    const Shim *shim = find_shim(db);
    return shim ? shim->damage : nullptr;
}
