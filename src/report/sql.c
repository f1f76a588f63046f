#include "report/sql.h"

#include "base/error.h"
#include "base/signals.h"
#include "report/views.h"

#include <math.h>
#include <string.h>

enum { MAX_FIELDS = 5000000, STEPS_BETWEEN_CHECKS = 100000 };

struct SqlQuery {
    sqlite3 *db;
    sqlite3_stmt *statement;
    ViewData data;
};

static int authorize(void *data, int action, const char *table, const char *column,
                     const char *database, const char *within)
{
    if (action == SQLITE_READ)
        views_note_column(data, table, column);
    /* Declaring a view's columns counts as an update of the schema. */
    bool declares = action == SQLITE_UPDATE && g_str_has_prefix(table, "sqlite_");
    return action == SQLITE_READ || action == SQLITE_SELECT || action == SQLITE_FUNCTION ||
                   action == SQLITE_RECURSIVE || declares
               ? SQLITE_OK
               : SQLITE_DENY;
}

static int is_interrupted(void *unused)
{
    return signals_pending();
}

SqlQuery *sql_query_new(const char *text, GError **error)
{
    g_autoptr(SqlQuery) query = g_new(SqlQuery, 1);
    *query = (SqlQuery){.data = VIEW_DATA_INIT};
    sqlite3_open_v2(":memory:", &query->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    views_register(query->db, &query->data);
    sqlite3_db_config(query->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
    sqlite3_set_authorizer(query->db, authorize, &query->data);
    sqlite3_progress_handler(query->db, STEPS_BETWEEN_CHECKS, is_interrupted, nullptr);
    const char *rest = "";
    int result = sqlite3_prepare_v2(query->db, text, -1, &query->statement, &rest);
    if (result != SQLITE_OK && result != SQLITE_AUTH)
        (void)fail_usage(error, "%s; plain `sql` lists the views and their columns",
                         sqlite3_errmsg(query->db));
    else if (!query->statement || !sqlite3_stmt_readonly(query->statement) ||
             rest[strspn(rest, "; \t\r\n")])
        (void)fail_usage(error, "sql takes one SELECT statement, and changes nothing");
    else
        return g_steal_pointer(&query);
    return nullptr;
}

void sql_query_free(SqlQuery *query)
{
    sqlite3_finalize(query->statement);
    sqlite3_close(query->db);
    views_clear(&query->data);
    g_free(query);
}

/* A column is of the widest kind that any of its values has, so a number is kept as text too. */
static Field take_field(sqlite3_stmt *row, int index, Column *column)
{
    int type = sqlite3_column_type(row, index);
    if (type == SQLITE_NULL)
        return FIGURE(NAN);
    double number = sqlite3_column_double(row, index);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB ||
        (type == SQLITE_INTEGER && fabs(number) > 0x1p53))
        column->type = COLUMN_TEXT;
    else if (type == SQLITE_FLOAT && column->type != COLUMN_TEXT)
        column->type = COLUMN_SECONDS;
    return (Field){(const char *)sqlite3_column_text(row, index), number};
}

Table *sql_query_run(SqlQuery *query, char *const *paths, const Filter *filter, GError **error)
{
    if (!views_load(&query->data, paths, filter, error))
        return nullptr;
    int count = sqlite3_column_count(query->statement), result = SQLITE_OK;
    g_autoptr(Table) table = table_new(nullptr, 0);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++) {
        /* JSON would keep only one of two columns of the same name. */
        const char *given = sqlite3_column_name(query->statement, i);
        g_autofree char *numbered = g_strdup_printf("%s_%d", given, i + 1);
        const char *name = g_string_chunk_insert(
            table->strings, g_hash_table_add(names, (gpointer)given) ? given : numbered);
        g_array_append_vals(table->columns, &(Column){name, name, COLUMN_INTEGER}, 1);
    }
    table->has_own_units = true;
    g_autofree Field *fields = g_new(Field, count);
    while ((result = sqlite3_step(query->statement)) == SQLITE_ROW &&
           table->rows->len < (guint)(MAX_FIELDS / count)) {
        for (int i = 0; i < count; i++)
            fields[i] = take_field(query->statement, i, &g_array_index(table->columns, Column, i));
        table_add(table, fields, (size_t)count);
    }
    if (result == SQLITE_DONE)
        return g_steal_pointer(&table);
    if (result == SQLITE_ROW)
        (void)fail(error,
                   "the result has more than the limit of %d values; add LIMIT, WHERE or GROUP BY",
                   MAX_FIELDS);
    else
        (void)fail(error, "%s", sqlite3_errmsg(query->db));
    return nullptr;
}
