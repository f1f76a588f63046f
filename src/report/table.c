#include "report/table.h"

#include "base/hash.h"
#include "base/state.h"

#include <string.h>

const char *const format_names[] = {"text", "json", "csv", nullptr};

Table *table_new(const Column *columns, size_t count)
{
    Table *table = g_new(Table, 1);
    *table = (Table){g_array_new(FALSE, FALSE, sizeof(Column)),
                     g_ptr_array_new_with_free_func(g_free), g_string_chunk_new(4096)};
    g_array_append_vals(table->columns, columns, (guint)count);
    return table;
}

void table_free(Table *table)
{
    g_array_unref(table->columns);
    g_ptr_array_unref(table->rows);
    g_string_chunk_free(table->strings);
    g_free(table);
}

void table_add(Table *table, const Field *fields, size_t count)
{
    g_assert(count == table->columns->len);
    Field *row = g_memdup2(fields, count * sizeof *fields);
    for (size_t i = 0; i < count; i++)
        if (row[i].text)
            row[i].text = g_string_chunk_insert_const(table->strings, row[i].text);
    g_ptr_array_add(table->rows, row);
}

static guint column_index(const Table *table, const char *key)
{
    for (guint i = 0; i < table->columns->len; i++)
        if (g_strcmp0(g_array_index(table->columns, Column, i).key, key) == 0)
            return i;
    g_assert_not_reached();
}

static const char *with_count(const Table *table, const char *text)
{
    g_autoptr(GString) changed = g_string_new(text);
    g_string_replace(changed, "wall", "count", 1);
    return text ? g_string_chunk_insert_const(table->strings, changed->str) : nullptr;
}

void table_show_counts(Table *table)
{
    static const char *const other_times[] = {"start", "end", nullptr};
    for (guint i = 0; i < table->columns->len && !table->has_own_units; i++) {
        Column *column = &g_array_index(table->columns, Column, i);
        const char *key = column->key ?: "";
        bool is_of_state = !column->key && column->type == COLUMN_PERCENT;
        for (int state = 0; state < STATE_COUNT; state++)
            is_of_state |= strcmp(key, state_keys[state]) == 0 && column->type == COLUMN_SECONDS;
        if (is_of_state || (column->type == COLUMN_SECONDS && strstr(key, "cpu")))
            column->key = column->heading = nullptr;
        if (column->type != COLUMN_SECONDS || g_strv_contains(other_times, key))
            continue;
        *column = (Column){with_count(table, column->key), with_count(table, column->heading),
                           COLUMN_INTEGER};
        for (guint row = 0; row < table->rows->len; row++)
            ((Field *)table->rows->pdata[row])[i].number *= 1e6;
    }
}

static int compare_rows(gconstpointer a, gconstpointer b, gpointer column)
{
    const Field *left = &(*(Field *const *)a)[GPOINTER_TO_UINT(column)];
    const Field *right = &(*(Field *const *)b)[GPOINTER_TO_UINT(column)];
    return g_strcmp0(left->text, right->text) ?: COMPARE(right->number, left->number);
}

void table_sort(Table *table, const char *key)
{
    g_ptr_array_sort_with_data(table->rows, compare_rows,
                               GUINT_TO_POINTER(column_index(table, key)));
}

static int compare_rows_reversed(gconstpointer a, gconstpointer b, gpointer column)
{
    return compare_rows(b, a, column);
}

void table_sort_ascending(Table *table, const char *key)
{
    g_ptr_array_sort_with_data(table->rows, compare_rows_reversed,
                               GUINT_TO_POINTER(column_index(table, key)));
}

void table_truncate(Table *table, size_t count)
{
    g_ptr_array_set_size(table->rows, (gint)MIN(count, table->rows->len));
}
