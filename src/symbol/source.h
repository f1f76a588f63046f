/* From an address to its source line and the functions inlined there, by libdw. */
#pragma once

#include "symbol/stamp.h"

#include <glib.h>

/* One function at an address. All strings are owned; any may be nullptr. */
typedef struct {
    char *function;
    char *file;
    int line;
} Location;

/* An empty array of Location that frees their strings. */
GArray *locations_new();

typedef struct SourceIndex SourceIndex;

/* The Dwarf must outlive the index. */
SourceIndex *source_index_new(Dwarf *dwarf);
void source_index_free(SourceIndex *index);

/* Appends what is at `address`: the function that was compiled there first, the innermost last. */
void source_index_locate(SourceIndex *index, uint64_t address, GArray *locations);

/* What the unit that holds `address` says of one of its files. */
SourceStamp source_index_stamp(SourceIndex *index, uint64_t address, const char *path);

/* Whether any unit has this among its files. It reads every line table. */
bool source_index_lists_file(SourceIndex *index, const char *path);
