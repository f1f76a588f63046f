/*
 * The ids of one table's rows, and until when each is needed. The flight recorder drops those that
 * no kept time refers to, and their ids are used again, so neither memory nor the file grows.
 */
#pragma once

#include "store/writer.h"

typedef struct {
    int64_t serial;    /* its place in the order of writing; 0 if the id is spare */
    int64_t needed_us; /* until then */
    uint32_t parent;   /* an earlier row that it needs */
    uint32_t link;     /* a row of another table that it needs */
} Row;

typedef struct Rows {
    Statement drop;
    struct Rows *linked; /* that other table; nullptr if its rows stay for good */
    GArray *rows, *spare;
    int64_t serial;
} Rows;

void rows_init(Rows *rows, Statement drop, Rows *linked);
void rows_clear(Rows *rows);

/* Returns the new id. */
uint32_t rows_add(Rows *rows, uint32_t parent, uint32_t link);

static inline const Row *rows_at(const Rows *rows, uint32_t id)
{
    return &g_array_index(rows->rows, Row, id);
}

/* The first two columns of a row that is being written. */
#define ROW_KEY(rows, id) NUMBER(rows_at(rows, id)->serial), NUMBER(id)

/* Keeps the row, and all that it needs, at least that long. An id of 0 is no row. */
void rows_need(Rows *rows, uint32_t id, int64_t until_us);

/* Drops those that are not needed after `at_us`, also from `index`, whose values are ids. */
void rows_drop_before(Rows *rows, int64_t at_us, Writer *writer, GHashTable *index);
