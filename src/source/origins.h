/*
 * Where the binaries and sources that a profile names may be had. Its paths are a stranger's words.
 */
#pragma once

#include "image/functions.h"
#include "query/profile.h"
#include "store/schema.h"

#include <sys/stat.h>

typedef struct {
    Image *image; /* its `root` is the view in which it was found */
    struct stat file;
    bool is_same_build; /* else it only has the recorded path, on the recording's host */
    Symbolizer *symbolizer;
    FunctionIndex *functions;
    GHashTable *imports;
} Binary;

typedef struct {
    const Profile *profile;
    char **source_map; /* of "FROM=TO" */
    DebugSearch search;
    GArray *pids;         /* of the live targets, whose own views come first */
    GPtrArray *archives;  /* of sqlite3: the experiments that have been archived */
    GHashTable *binaries; /* a module's index -> Binary, or nullptr if there is none */
} Origins;

/* Takes over `source_map`. The profile must outlive the result. */
Origins *origins_new(const Profile *profile, char **source_map, const char *debug_path,
                     GError **error);
void origins_free(Origins *origins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origins, origins_free)

/* nullptr if there is none. It lives as long as the origins. */
const Binary *origins_binary(Origins *origins, uint32_t module);

/* The same, but only the very build that was recorded. */
const Binary *origins_same_build(Origins *origins, uint32_t module, GError **error);

/* The query on the first archive in which it has a row, standing at that row; or nullptr. */
sqlite3_stmt *origins_ask_archives(const Origins *origins, const char *sql, uint32_t module,
                                   const char *path, uint64_t address);

/* "" for nullptr. */
static inline const char *row_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}
