/* Source files, and which of them an experiment may have read. doc/source.md gives the rules. */
#pragma once

#include "source/origins.h"

/* A file, and an address whose code is said to come from it. */
typedef struct {
    const char *path;
    uint32_t module;
    uint64_t address;
} SourceClaim;

typedef struct {
    char *bytes; /* with no NUL but the last */
    char *doubt; /* why it may not be what was compiled; nullptr if nothing says so */
    bool is_archived;
    bool is_of_other_build; /* only a binary that has been built since names it */
    GPtrArray *lines;       /* made on first need */
} SourceText;

bool source_mapping_check(const char *mapping, GError **error);

/*
 * From an archive, through the source map, or else from its own path if its binary vouches for it.
 */
SourceText *source_text_find(Origins *origins, const SourceClaim *claim, GError **error);
void source_text_free(SourceText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceText, source_text_free)

/* The same, with a notice in place of the error, and one of any doubt. */
SourceText *source_text_find_aloud(Origins *origins, const SourceClaim *claim);

/* From 1, without its end. nullptr past the last, or if `text` is. */
const char *source_text_line(SourceText *text, int64_t number);

/* A new string with spaces for the line's tabs. */
char *source_line_expand(const char *line);
