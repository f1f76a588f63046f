/* An array as a read-only table of SQLite's, with nothing copied. */
#pragma once

#include "store/schema.h"

struct ViewData;

typedef struct {
    const char *name, *columns;
    bool has_ids; /* its first column is 1 + the row's index */
    guint (*count)(const struct ViewData *data);
    void (*give)(const struct ViewData *data, guint row, int column, sqlite3_context *result);
} ArrayTable;

/* Both must outlive the database. The data is first read when a statement runs. */
void array_table_register(sqlite3 *db, const ArrayTable *table, const struct ViewData *data);
