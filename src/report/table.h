/* A report as typed rows, which text, JSON and CSV all render. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } Format;
extern const char *const format_names[];

typedef enum {
    COLUMN_TEXT,
    COLUMN_INTEGER,
    COLUMN_SECONDS,
    COLUMN_LATENCY, /* seconds too, but maybe very few */
    COLUMN_PERCENT,
    COLUMN_REAL,
    COLUMN_BOOLEAN
} ColumnType;

typedef struct {
    const char *key;     /* in JSON and CSV; nullptr leaves it out of them */
    const char *heading; /* in text; nullptr leaves it out of that */
    ColumnType type;
} Column;

/* nullptr text and a NaN stand for "not known". */
typedef struct {
    const char *text;
    double number;
} Field;

#define WORDS(t) ((Field){.text = (t)})
#define FIGURE(n) ((Field){.number = (double)(n)})
#define SECONDS(us) FIGURE((double)(us) / 1e6)
#define PERCENT(part, whole) FIGURE((whole) ? 100.0 * (double)(part) / (double)(whole) : 0)

typedef struct {
    GArray *columns;
    GPtrArray *rows; /* each an array of Field */
    GStringChunk *strings;
    bool has_own_units; /* so table_show_counts leaves it alone */
} Table;

Table *table_new(const Column *columns, size_t count);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* One field for each column. Text is copied. */
void table_add(Table *table, const Field *fields, size_t count);
#define TABLE_ADD(table, ...)                                                                      \
    table_add(table, (Field[]){__VA_ARGS__}, sizeof((Field[]){__VA_ARGS__}) / sizeof(Field))

/* For a report on a metric, whose microseconds were counts: wall time becomes that, and other times
 * go. */
void table_show_counts(Table *table);

/* Numbers go largest first and text in order; rows that tie keep their places. */
void table_sort(Table *table, const char *key);
void table_sort_ascending(Table *table, const char *key);

void table_truncate(Table *table, size_t count);

void table_render(const Table *table, Format format, FILE *out);

typedef struct {
    const char *key;
    const Table *table;
} NamedTable;

/* JSON that also has one row's fields at its top, and more tables, ended by an empty one. */
void table_render_headed_json(const Table *table, guint row, const NamedTable *more, FILE *out);
