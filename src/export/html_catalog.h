/* The tables that both sides of a page refer to. page/data.js describes them. */
#pragma once

#include "export/html_trails.h"
#include "report/verdict.h"

#include <jansson.h>

typedef struct {
    json_t *functions, *causes;
    GString *nodes, *contexts; /* numbers, each after a comma */
    GHashTable *function_indexes, *node_indexes, *context_indexes;
} Catalog;

void catalog_init(Catalog *catalog);
void catalog_clear(Catalog *catalog);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Catalog, catalog_clear)

static inline uint32_t catalog_count_contexts(const Catalog *catalog)
{
    return 1 + g_hash_table_size(catalog->context_indexes);
}

/* Puts the activities of one side into the catalog. The arguments have to outlive it. */
typedef struct Indexer Indexer;

Indexer *indexer_new(Catalog *catalog, Trails *trails, const Situation *situation);
void indexer_free(Indexer *indexer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Indexer, indexer_free)

/*
 * The time below which a stack or a cause has to go unnamed, for at most `limit` nodes and `limit`
 * pairs of a context and one of `slots` places for it. 0 if none has to.
 */
int64_t indexer_find_least_us(const Indexer *indexer, int64_t slots, int64_t limit);

/* A new array: each activity's context. With INT64_MAX, only states are told apart. */
uint32_t *indexer_map(Indexer *indexer, int64_t least_us);

/* A new JSON string, made printable; null for nullptr. */
json_t *json_printable(const char *text);
