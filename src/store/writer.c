#include "store/writer.h"

#include "base/error.h"
#include "store/vfs.h"

#include <sys/stat.h>

enum { BUSY_TIMEOUT_MS = 60000 };

static const char *const statements[STATEMENT_COUNT] = {
    [PUT_FACT] = "REPLACE INTO fact(key, value) VALUES(?,?)",
    [PUT_PERIOD] = "REPLACE INTO period(start_us, end_us) VALUES(?,?)",
    [PUT_MARK] = "INSERT INTO mark(at_us, name) VALUES(?,?)",
    [PUT_PROCESS] = "REPLACE INTO process(serial, id, pid, name, command) VALUES(?,?,?,?,?)",
    [PUT_THREAD] =
        "REPLACE INTO thread(serial, id, process, tid, name, first, role) VALUES(?,?,?,?,?,?,?)",
    [PUT_MODULE] = "INSERT INTO module(id, path, build_id) VALUES(?,?,?)",
    [SET_MODULE_NAMES] = "UPDATE module SET names = ?2 WHERE id = ?1",
    [PUT_FRAME] = "INSERT INTO frame(id, module, address, function_start) VALUES(?,?,?,?)",
    [PUT_NAME] = "INSERT INTO name(text) VALUES(?)",
    [PUT_LOCATION] = "REPLACE INTO location(frame, depth, function, file, line) VALUES(?,?,?,?,?)",
    [DROP_LOCATIONS] = "DELETE FROM location WHERE frame = ?",
    [PUT_STACK] = "INSERT INTO stack(serial, id, parent, frame) VALUES(?,?,?,?)",
    [PUT_WAIT] = "INSERT INTO wait(serial, id, syscall, kind, address, variable, object, is_timed,"
                 " holder, other, other_is_gone) VALUES(?,?,?,?,?,?,?,?,?,?,?)",
    [PUT_BLOCK] = "INSERT INTO block(start_us, end_us, spans) VALUES(?,?,?)",
    [PUT_METRIC] = "REPLACE INTO metric(id, kind, name, total, sampled, is_estimate, partial_us, "
                   "cost_ns, note) VALUES(?,?,?,?,?,?,?,?,?)",
    [PUT_COUNT_BLOCK] = "INSERT INTO count_block(start_us, end_us, spans, metric) VALUES(?,?,?,?)",
    [PUT_OPEN_SPAN] = "REPLACE INTO open_span(thread, start_us, stack, state, wait, wakeups)"
                      " VALUES(?,?,?,?,?,?)",
    [PUT_USAGE] = "INSERT INTO usage(thread, end_us, user_us, system_us, voluntary, involuntary)"
                  " VALUES(?,?,?,?,?,?)",
    [PUT_PRESSURE] = "INSERT INTO pressure(end_us, length_us, cpu_us, memory_us, io_us,"
                     " throttled_us) VALUES(?,?,?,?,?,?)",
    [PUT_PHASE] = "INSERT INTO phase(end_us, length_us, pid, is_on, mark, cpu_us, system_us,"
                  " queue_us, voluntary, involuntary, minor_faults, major_faults, io_calls,"
                  " io_bytes) VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
    [DROP_OPEN_SPAN] = "DELETE FROM open_span WHERE thread = ?",
    [PUT_SWEEP] = "INSERT INTO sweep(number, thread, stack, state, wait) VALUES(?,?,?,?,?)",
    [DROP_SWEEPS_FROM] = "DELETE FROM sweep WHERE number >= ?",
    [DROP_PROCESS] = "DELETE FROM process WHERE serial = ?",
    [DROP_THREAD] = "DELETE FROM thread WHERE serial = ?",
    [DROP_STACK] = "DELETE FROM stack WHERE serial = ?",
    [DROP_WAIT] = "DELETE FROM wait WHERE serial = ?",
    [PUT_SOURCE] = "REPLACE INTO source(build_id, path, doubt, text) VALUES(?,?,?,?)",
    [PUT_CODE] = "REPLACE INTO code(build_id, address, machine, bytes) VALUES(?,?,?,?)",
    [PUT_CODE_NOTE] =
        "REPLACE INTO code_note(build_id, address, file, line, target) VALUES(?,?,?,?,?)",
};

/* The last mark before the cut stays, since its phase goes on. */
static const char *const dropping_before[] = {
    "DELETE FROM block WHERE end_us <= ?1",
    "DELETE FROM count_block WHERE end_us <= ?1",
    "DELETE FROM usage WHERE end_us <= ?1",
    "DELETE FROM pressure WHERE end_us <= ?1",
    "DELETE FROM phase WHERE end_us <= ?1",
    "DELETE FROM period WHERE end_us <= ?1",
    "UPDATE period SET start_us = ?1 WHERE start_us < ?1",
    "DELETE FROM mark WHERE at_us < (SELECT max(at_us) FROM mark WHERE at_us <= ?1)",
};

struct Writer {
    sqlite3 *db;
    sqlite3_stmt *prepared[STATEMENT_COUNT];
    GHashTable *names; /* text -> id */
    int64_t limit_bytes;
    char *failure;
};

static bool check(Writer *writer, int result)
{
    if (result == SQLITE_OK || result == SQLITE_DONE)
        return true;
    if (!writer->failure) {
        int cause = sqlite3_system_errno(writer->db);
        bool from_system = cause && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN);
        const char *full =
            writer->limit_bytes ? "it is at its limit, or the disk is full" : "the disk is full";
        const char *damage = vfs_get_damage(writer->db);
        writer->failure = damage ? g_strconcat("it is damaged: ", damage, nullptr)
                                 : g_strdup(result == SQLITE_FULL ? full
                                            : from_system         ? g_strerror(cause)
                                                                  : sqlite3_errmsg(writer->db));
        sqlite3_exec(writer->db, "ROLLBACK", nullptr, nullptr, nullptr);
    }
    return false;
}

static bool execute(Writer *writer, const char *sql)
{
    return !writer->failure &&
           check(writer, sqlite3_exec(writer->db, sql, nullptr, nullptr, nullptr));
}

static void create_schema(Writer *writer)
{
    g_autofree char *sql =
        g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                        EXPERIMENT_APPLICATION_ID, EXPERIMENT_FORMAT_VERSION, experiment_schema);
    execute(writer, sql);
}

static Writer *open_writer(const char *path, VfsMode mode, GError **error)
{
    Writer *writer = g_new0(Writer, 1);
    writer->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    struct stat file;
    bool is_empty = stat(path, &file) == 0 && file.st_size == 0;
    if (check(writer, vfs_open_database(path, mode, &writer->db)) && is_empty)
        vfs_enable_checksums(writer->db);
    sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
    /* A finished experiment that is added to may be a stranger's. */
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    /*
     * A rollback journal, not WAL, so that an experiment at rest is one file. No fsync: it would
     * queue behind the target's own I/O, and a killed process loses nothing by its absence.
     */
    execute(writer, "PRAGMA synchronous = OFF; PRAGMA cache_size = -1024; BEGIN");
    if (is_empty)
        create_schema(writer);
    if (execute(writer, "COMMIT"))
        return writer;
    (void)fail(error, "cannot write %s: %s", path, writer->failure);
    writer_close(writer);
    return nullptr;
}

Writer *writer_open(const char *path, GError **error)
{
    return open_writer(path, VFS_WRITE, error);
}

Writer *writer_open_live(const char *path, GError **error)
{
    Writer *writer = open_writer(path, VFS_WRITE_LIVE, error);
    if (writer)
        sqlite3_busy_timeout(writer->db, 0);
    return writer;
}

void writer_begin_archive(Writer *writer)
{
    execute(writer, archive_schema);
}

void writer_close(Writer *writer)
{
    sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
    writer_commit(writer);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(writer->prepared[i]);
    sqlite3_close(writer->db);
    g_hash_table_unref(writer->names);
    g_free(writer->failure);
    g_free(writer);
}

static void run(Writer *writer, const char *sql, sqlite3_stmt **prepared, const Value *values,
                size_t count)
{
    if (writer->failure || (sqlite3_get_autocommit(writer->db) && !execute(writer, "BEGIN")) ||
        (!*prepared && !check(writer, sqlite3_prepare_v2(writer->db, sql, -1, prepared, nullptr))))
        return;
    for (size_t i = 0; i < count; i++) {
        if (!values[i].text)
            sqlite3_bind_int64(*prepared, (int)i + 1, values[i].number);
        else if (values[i].number)
            sqlite3_bind_blob64(*prepared, (int)i + 1, values[i].text, (uint64_t)values[i].number,
                                SQLITE_STATIC);
        else
            sqlite3_bind_text(*prepared, (int)i + 1, values[i].text, -1, SQLITE_STATIC);
    }
    check(writer, sqlite3_step(*prepared));
    sqlite3_reset(*prepared);
}

void writer_run(Writer *writer, Statement statement, const Value *values, size_t count)
{
    run(writer, statements[statement], &writer->prepared[statement], values, count);
}

void writer_drop_before(Writer *writer, int64_t at_us)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dropping_before); i++) {
        g_autoptr(sqlite3_stmt) prepared = nullptr;
        run(writer, dropping_before[i], &prepared, &NUMBER(at_us), 1);
    }
}

static int64_t ask_number(Writer *writer, const char *sql)
{
    g_autoptr(sqlite3_stmt) query = nullptr;
    sqlite3_prepare_v2(writer->db, sql, -1, &query, nullptr);
    return query && sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
}

int64_t writer_size(Writer *writer)
{
    return (ask_number(writer, "PRAGMA page_count") - ask_number(writer, "PRAGMA freelist_count")) *
           ask_number(writer, "PRAGMA page_size");
}

void writer_set_limit(Writer *writer, int64_t bytes)
{
    if (bytes == writer->limit_bytes)
        return;
    writer->limit_bytes = bytes;
    int64_t page_size = ask_number(writer, "PRAGMA page_size");
    int64_t pages = bytes ? bytes / MAX(page_size, 1) : INT32_MAX;
    g_autofree char *sql = g_strdup_printf("PRAGMA max_page_count = %ld", MIN(pages, INT32_MAX));
    execute(writer, sql);
}

bool writer_compact(Writer *writer)
{
    return writer_commit(writer) && execute(writer, "VACUUM");
}

int64_t writer_name(Writer *writer, const char *text)
{
    gpointer id = text ? g_hash_table_lookup(writer->names, text) : nullptr;
    if (text && !id) {
        WRITE(writer, PUT_NAME, TEXT(text));
        id = GSIZE_TO_POINTER(sqlite3_last_insert_rowid(writer->db));
        g_hash_table_insert(writer->names, g_strdup(text), id);
    }
    return (int64_t)GPOINTER_TO_SIZE(id);
}

bool writer_commit(Writer *writer)
{
    if (writer->failure || sqlite3_get_autocommit(writer->db))
        return !writer->failure;
    int result = sqlite3_exec(writer->db, "COMMIT", nullptr, nullptr, nullptr);
    return result != SQLITE_BUSY && check(writer, result);
}

const char *writer_failure(const Writer *writer)
{
    return writer->failure;
}
