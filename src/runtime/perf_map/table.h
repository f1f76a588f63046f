/* What a JIT has said of its code: which function lay where, and when. */
#pragma once

#include "unwind/site.h"

typedef struct {
    Range range; /* from the function's start; only `start` counts */
    int line;
    const char *file; /* owned by the function */
    Site *site;       /* made on first use */
} JitLine;

typedef struct {
    GArray *lines; /* of JitLine, sorted */
    GStringChunk *files;
    size_t bytes;
} JitLines;

typedef struct {
    Range range;
    int64_t since_ns, until_ns;
    JitLines *lines; /* may be nullptr */
    Site *site;      /* made on first use */
    char name[];
} JitFunction;

/* When a change came about, as nearly as is known. */
typedef struct {
    int64_t earliest_ns, latest_ns;
} Moment;

typedef struct {
    GTree *current; /* of JitFunction, none overlapping */
    GQueue retired; /* the latest first, for samples that are still on their way */
    size_t bytes;
} JitTable;

JitLines *jit_lines_new();
void jit_lines_free(JitLines *lines);

void jit_table_init(JitTable *table);
void jit_table_clear(JitTable *table);

/* Replaces all that it overlaps. Takes over `lines`. The name is cut if it is very long. */
void jit_table_add(JitTable *table, Range range, const char *name, size_t length, JitLines *lines,
                   Moment moment);
void jit_table_move(JitTable *table, uint64_t from, Range to, Moment moment);

/* nullptr if nothing is known to have been there then. Valid until the table changes. */
JitFunction *jit_table_find(const JitTable *table, uint64_t address, int64_t at_ns);
