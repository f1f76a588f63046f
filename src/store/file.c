#include "store/file.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/path.h"
#include "base/signals.h"
#include "store/page.h"
#include "store/vfs.h"
#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { LOCK_RETRY_MS = 10, LOCK_NOTICE_MS = 1000, LOCK_TIMEOUT_MS = 5000 };

static bool create_private(const char *path)
{
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0;
}

static bool fail_to_create(const char *path, GError **error)
{
    if (errno == EEXIST)
        return fail(error, "%s already exists; choose another name, or add --force to replace it",
                    path);
    return fail(error, "cannot create %s: %s", path, g_strerror(errno));
}

bool experiment_create(const char *path, GError **error)
{
    g_autofree char *checked = path_resolve_for_writing(path, error);
    return checked && (create_private(path) || fail_to_create(path, error));
}

char *experiment_find_free_path(const char *path)
{
    g_auto(GStrv) parts = g_regex_split_simple("(?:\\.(\\d{1,9}))?\\.dwell$", path, G_REGEX_RAW, 0);
    int64_t number = parts[1] ? g_ascii_strtoll(parts[1], nullptr, 10) : 0;
    char *candidate = g_strdup(path);
    while (g_file_test(candidate, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK)) {
        g_free(candidate);
        candidate = g_strdup_printf("%s.%ld.dwell", parts[0], ++number);
    }
    return candidate;
}

char *experiment_create_numbered(GError **error)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("test.%u.dwell", number);
        if (create_private(path))
            return g_steal_pointer(&path);
        if (errno != EEXIST) {
            fail_to_create(path, error);
            return nullptr;
        }
    }
}

char *experiment_create_temporary(GError **error)
{
    char *path = nullptr;
    g_auto(Fd) fd = g_file_open_tmp("dwell-XXXXXX.dwell", &path, error);
    if (fd < 0)
        g_prefix_error(error, "set TMPDIR to a folder that dwell may write in: ");
    return fd < 0 ? nullptr : path;
}

void experiment_remove_journal(const char *path)
{
    g_autofree char *journal = g_strconcat(path, "-journal", nullptr);
    unlink(journal);
}

void experiment_remove(const char *path)
{
    unlink(path);
    experiment_remove_journal(path);
}

bool experiment_fail(sqlite3 *db, const char *path, GError **error)
{
    if (vfs_get_damage(db))
        return fail(error, "%s is damaged: %s", path, vfs_get_damage(db));
    switch (sqlite3_errcode(db)) {
    case SQLITE_NOTADB:
        return fail(error, "%s is not a dwell experiment", path);
    case SQLITE_READONLY:
        return fail(error,
                    "%s was cut off while being written, and mending it needs write access; "
                    "copy it and %s-journal to a folder of your own",
                    path, path);
    case SQLITE_BUSY:
        return fail(error, "%s is locked by another program", path);
    case SQLITE_CANTOPEN:
        return fail(error, "cannot open %s: %s", path, g_strerror(sqlite3_system_errno(db)));
    default:
        return fail(error, "%s is damaged: %s", path, sqlite3_errmsg(db));
    }
}

bool experiment_check_scan(sqlite3 *db, int result, const char *path, GError **error)
{
    return (result == SQLITE_DONE && !vfs_get_damage(db)) || experiment_fail(db, path, error);
}

static bool check_format(sqlite3 *db, const char *path, GError **error)
{
    g_autoptr(sqlite3_stmt) query = nullptr;
    if (sqlite3_exec(db, "PRAGMA query_only = ON; PRAGMA cell_size_check = ON; BEGIN", nullptr,
                     nullptr, nullptr) != SQLITE_OK ||
        sqlite3_prepare_v2(db, "SELECT * FROM pragma_application_id, pragma_user_version", -1,
                           &query, nullptr) != SQLITE_OK ||
        sqlite3_step(query) != SQLITE_ROW)
        return experiment_fail(db, path, error);
    int version = sqlite3_column_int(query, 1);
    if (sqlite3_column_int(query, 0) != EXPERIMENT_APPLICATION_ID || version < 1)
        return fail(error, "%s is not a dwell experiment", path);
    if (version > EXPERIMENT_FORMAT_VERSION)
        return fail(error, "%s was written by a newer dwell (format %d; this one reads up to %d)",
                    path, version, EXPERIMENT_FORMAT_VERSION);
    return true;
}

/* Returns the number of bytes read; 0 unless `path` is a regular file. */
static size_t read_header(const char *path, uint8_t header[SQLITE_HEADER_BYTES])
{
    g_auto(Fd) fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = fd >= 0 ? pread(fd, header, SQLITE_HEADER_BYTES, 0) : 0;
    return (size_t)MAX(size, 0);
}

static bool check_is_file(const char *path, GError **error)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return fail(error, "cannot open %s: %s", path, g_strerror(errno));
    if (!S_ISREG(file.st_mode))
        return fail(error, "%s is not a dwell experiment: it is not a regular file", path);
    uint8_t header[SQLITE_HEADER_BYTES];
    size_t size = file.st_size < SQLITE_HEADER_BYTES ? read_header(path, header) : 0;
    if (size && memcmp(header, SQLITE_HEADER_MAGIC, MIN(size, sizeof SQLITE_HEADER_MAGIC)) == 0)
        return fail(error, "%s is damaged: it is truncated within its header", path);
    return file.st_size || fail(error, "%s is not a dwell experiment: it is empty", path);
}

/* A SQLite busy handler: returns whether to try again. */
static int wait_for_lock(void *db, int retry_count)
{
    int waited_ms = retry_count * LOCK_RETRY_MS;
    if (waited_ms == LOCK_NOTICE_MS)
        notice("waiting up to %d s for another program to unlock %s", LOCK_TIMEOUT_MS / 1000,
               sqlite3_db_filename(db, "main"));
    g_usleep(LOCK_RETRY_MS * 1000);
    return waited_ms < (signals_pending() ? LOCK_NOTICE_MS : LOCK_TIMEOUT_MS);
}

sqlite3 *experiment_open(const char *path, GError **error)
{
    if (!check_is_file(path, error))
        return nullptr;
    g_autoptr(sqlite3) db = nullptr;
    if (vfs_open_database(path, VFS_READ, &db) != SQLITE_OK) {
        experiment_fail(db, path, error);
        return nullptr;
    }
    sqlite3_busy_handler(db, wait_for_lock, db);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_drop_modules(db, nullptr);
    return check_format(db, path, error) ? g_steal_pointer(&db) : nullptr;
}

bool experiment_verify(sqlite3 *db, const char *path, GError **error)
{
    return vfs_verify_database(db) || experiment_fail(db, path, error);
}

bool experiment_copy(const char *from, const char *to, GError **error)
{
    g_autoptr(sqlite3) source = experiment_open(from, error);
    if (!source || !experiment_verify(source, from, error))
        return false;
    g_autoptr(sqlite3) copy = nullptr;
    int result = vfs_open_database(to, VFS_WRITE, &copy);
    if (result == SQLITE_OK) {
        if (vfs_has_checksums(source))
            vfs_enable_checksums(copy);
        sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", nullptr, nullptr,
                     nullptr);
        sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
        result = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);
        sqlite3_backup_finish(backup);
    }
    return result == SQLITE_DONE ||
           fail(error, "cannot copy %s to %s: %s", from, to, sqlite3_errstr(result));
}

bool experiment_trim(const char *path, int64_t from_us, GError **error)
{
    Writer *writer = writer_open(path, error);
    if (!writer)
        return false;
    writer_drop_before(writer, from_us);
    bool done = writer_compact(writer) ||
                fail(error, "cannot write %s: %s", path, writer_failure(writer) ?: "it is locked");
    writer_close(writer);
    return done;
}

bool experiment_is_at(const char *path)
{
    uint8_t header[SQLITE_HEADER_BYTES];
    return read_header(path, header) == sizeof header && header_has_application_id(header);
}
