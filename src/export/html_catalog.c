#include "export/html_catalog.h"

#include "base/hash.h"
#include "base/text.h"
#include "report/describe.h"

enum { NO_CAUSE, RARE_LOCKS };

/* The finest pruning that is tried leaves out what has this small a share of the time. */
constexpr int FINEST_SHARE = 1 << 22;

typedef struct {
    const Group *cause; /* nullptr if it is runnable */
    bool is_lock, is_active;
} Judgement;

struct Indexer {
    Catalog *catalog;
    const Trails *trails;
    GPtrArray *causes;         /* of Group */
    GHashTable *cause_indexes; /* Group -> its index in the catalog */
    Judgement *judgements;     /* by activity */
    uint32_t *merged;          /* by node */
    int64_t *totals_us;        /* by merged node */
    uint32_t *function_indexes;
};

json_t *json_printable(const char *text)
{
    g_autofree char *safe = text ? text_printable(text) : nullptr;
    return safe ? json_string(safe) : json_null();
}

void catalog_init(Catalog *catalog)
{
    *catalog = (Catalog){
        json_pack("[{ssss}]", "name", "all", "module", ""),
        json_pack("[{sssb}{sssb}]", "name", "", "isLock", false, "name", "[rare locks]", "isLock",
                  true),
        g_string_new("0,0"),
        g_string_new("0,0,0,0"),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        g_hash_table_new(hash_wide_key, nullptr),
        context_table_new(),
    };
}

void catalog_clear(Catalog *catalog)
{
    json_decref(catalog->functions);
    json_decref(catalog->causes);
    g_string_free(catalog->nodes, TRUE);
    g_string_free(catalog->contexts, TRUE);
    g_hash_table_unref(catalog->function_indexes);
    g_hash_table_unref(catalog->node_indexes);
    g_hash_table_unref(catalog->context_indexes);
}

static uint32_t intern_function(Catalog *catalog, const char *name, const char *module)
{
    g_autofree char *key = g_strconcat(module, "/", name, nullptr);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->function_indexes, key));
    if (index)
        return index;
    index = (uint32_t)json_array_size(catalog->functions);
    json_array_append_new(catalog->functions, json_pack("{soso}", "name", json_printable(name),
                                                        "module", json_printable(module)));
    g_hash_table_insert(catalog->function_indexes, g_steal_pointer(&key), GUINT_TO_POINTER(index));
    return index;
}

static uint32_t intern_node(Catalog *catalog, uint32_t parent, uint32_t function)
{
    gpointer key = hash_pair_key(parent, function);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->node_indexes, key));
    if (index)
        return index;
    index = 1 + g_hash_table_size(catalog->node_indexes);
    g_hash_table_insert(catalog->node_indexes, key, GUINT_TO_POINTER(index));
    g_string_append_printf(catalog->nodes, ",%u,%u", parent, function);
    return index;
}

static uint32_t intern_context(Catalog *catalog, uint32_t node, ThreadState state, uint32_t cause,
                               bool is_idle)
{
    Context key = {is_idle, node, cause, state};
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->context_indexes, &key));
    if (index)
        return index;
    index = catalog_count_contexts(catalog);
    g_hash_table_insert(catalog->context_indexes, g_memdup2(&key, sizeof key),
                        GUINT_TO_POINTER(index));
    g_string_append_printf(catalog->contexts, ",%u,%d,%u,%d", node, state, cause, is_idle);
    return index;
}

static uint32_t intern_cause(Indexer *indexer, const Judgement *judgement)
{
    const Group *cause = judgement->cause;
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(indexer->cause_indexes, cause));
    if (index)
        return index;
    const Profile *profile = indexer->trails->profile;
    g_autoptr(GPtrArray) sites = groups_of(profile, cause->cells, key_by_site, nullptr);
    double share = 0;
    const Cell *culprit = find_culprit(profile, cause, &share);
    g_autofree char *holder = judgement->is_lock ? describe_holders(profile, cause) : nullptr;
    g_autofree char *activity = culprit ? describe_activity(profile, &culprit->culprit) : nullptr;
    g_autofree char *doing =
        culprit ? g_strdup_printf("%.0f%% of the wait: %s", 100 * share, activity) : nullptr;
    index = (uint32_t)json_array_size(indexer->catalog->causes);
    json_array_append_new(indexer->catalog->causes,
                          json_pack("{sosbsososo}", "name", json_printable(cause->key), "isLock",
                                    judgement->is_lock, "site",
                                    json_printable(group_at(sites, 0)->key), "holder",
                                    json_printable(holder), "doing", json_printable(doing)));
    g_hash_table_insert(indexer->cause_indexes, (gpointer)cause, GUINT_TO_POINTER(index));
    return index;
}

static char *key_blocked_by_cause(const Profile *profile, const Cell *cell, void *situation)
{
    return state_is_runnable(cell->context.state) ? nullptr
                                                  : key_by_cause(profile, cell, situation);
}

static void judge_activities(Indexer *indexer, Trails *trails, const Situation *situation)
{
    for (guint i = 0; i < situation->active->len; i++) {
        const Cell *cell = situation->active->pdata[i];
        indexer->judgements[trails_activity_of(trails, cell->context)].is_active = true;
    }
    for (guint i = 0; i < indexer->causes->len; i++) {
        const Group *cause = group_at(indexer->causes, i);
        g_autofree char *lock =
            key_by_lock(trails->profile, group_example(cause), situation->names);
        for (guint j = 0; j < cause->cells->len; j++) {
            const Cell *cell = cause->cells->pdata[j];
            Judgement *judgement = &indexer->judgements[trails_activity_of(trails, cell->context)];
            judgement->cause = cause;
            judgement->is_lock = lock != nullptr;
        }
    }
}

Indexer *indexer_new(Catalog *catalog, Trails *trails, const Situation *situation)
{
    const Profile *profile = trails->profile;
    Indexer *indexer = g_new(Indexer, 1);
    *indexer = (Indexer){catalog,
                         trails,
                         groups_of(profile, nullptr, key_blocked_by_cause, (gpointer)situation),
                         g_hash_table_new(nullptr, nullptr),
                         g_new0(Judgement, trails->activities->len),
                         profile_merge_by_function(profile),
                         g_new0(int64_t, profile->nodes->len),
                         g_new0(uint32_t, profile->functions->len)};
    judge_activities(indexer, trails, situation);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        indexer->totals_us[indexer->merged[cell->context.node]] += cell->weight_us;
    }
    for (uint32_t node = profile->nodes->len - 1; node; node--)
        indexer->totals_us[indexer->merged[node_parent(profile, node)]] += indexer->totals_us[node];
    return indexer;
}

void indexer_free(Indexer *indexer)
{
    g_ptr_array_unref(indexer->causes);
    g_hash_table_unref(indexer->cause_indexes);
    g_free(indexer->judgements);
    g_free(indexer->merged);
    g_free(indexer->totals_us);
    g_free(indexer->function_indexes);
    g_free(indexer);
}

static bool is_kept(const Indexer *indexer, uint32_t node, int64_t least_us)
{
    return indexer->totals_us[indexer->merged[node]] >= MAX(least_us, 1);
}

static bool fits(const Indexer *indexer, int64_t least_us, int64_t slots, int64_t limit)
{
    const Profile *profile = indexer->trails->profile;
    /* Twice the innermost node that is kept, plus 1 if that is a caller. */
    g_autofree uint32_t *kept = g_new0(uint32_t, profile->nodes->len);
    int64_t nodes = 0, pairs = 0;
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        bool stays = is_kept(indexer, node, least_us);
        kept[node] = stays ? 2 * indexer->merged[node] : kept[node_parent(profile, node)] | 1;
        nodes += kept[node] == 2 * node;
    }
    g_autoptr(GHashTable) counts = g_hash_table_new(hash_wide_key, nullptr);
    const GArray *activities = indexer->trails->activities;
    for (guint i = 1; i < activities->len && MAX(nodes, pairs) <= limit; i++) {
        const Activity *activity = &g_array_index(activities, Activity, i);
        const Group *cause = indexer->judgements[i].cause;
        uint32_t which =
            cause && cause->weight_us >= least_us ? group_example(cause)->context.wait : 0;
        gpointer key = hash_pair_key(kept[activity->context.node],
                                     which * STATE_COUNT + activity->context.state);
        int64_t before = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)),
                after = MIN(before + activity->steps, slots);
        if (after > before)
            g_hash_table_insert(counts, key, GUINT_TO_POINTER(after));
        pairs += after - before;
    }
    return MAX(nodes, pairs) <= limit;
}

int64_t indexer_find_least_us(const Indexer *indexer, int64_t slots, int64_t limit)
{
    if (fits(indexer, 0, slots, limit))
        return 0;
    int64_t total_us = indexer->trails->profile->total_us;
    int coarse = 0, fine = __builtin_ctz(FINEST_SHARE) + 1; /* halvings that fit, and that do not */
    while (fine - coarse > 1) {
        int middle = (coarse + fine) / 2;
        *(fits(indexer, (total_us >> middle) + 1, slots, limit) ? &coarse : &fine) = middle;
    }
    return (total_us >> coarse) + 1;
}

/* A new array: each node's in the catalog, or for one that is not kept, its nearest caller's. */
static uint32_t *map_nodes(Indexer *indexer, int64_t least_us)
{
    const Profile *profile = indexer->trails->profile;
    uint32_t *nodes = g_new0(uint32_t, profile->nodes->len);
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        nodes[node] = nodes[node_parent(profile, node)];
        if (!is_kept(indexer, node, least_us))
            continue;
        const Function *function = node_function(profile, node);
        uint32_t *index = &indexer->function_indexes[node_place(profile, node)->function];
        *index = *index
                     ?: intern_function(indexer->catalog, function->name,
                                        profile_module(profile, function->module)->name);
        nodes[node] = intern_node(indexer->catalog, nodes[node], *index);
    }
    return nodes;
}

uint32_t *indexer_map(Indexer *indexer, int64_t least_us)
{
    Catalog *catalog = indexer->catalog;
    const GArray *activities = indexer->trails->activities;
    g_autofree uint32_t *nodes = map_nodes(indexer, least_us);
    uint32_t *contexts = g_new0(uint32_t, activities->len);
    uint32_t rare = least_us ? intern_function(catalog, "[rare stacks]", "") : 0;
    for (guint i = 1; i < activities->len; i++) {
        const Context *context = &g_array_index(activities, Activity, i).context;
        const Judgement *judgement = &indexer->judgements[i];
        uint32_t node = nodes[context->node], cause = judgement->is_lock ? RARE_LOCKS : NO_CAUSE;
        if (!is_kept(indexer, context->node, least_us))
            node = intern_node(catalog, node, rare);
        if (judgement->cause && judgement->cause->weight_us >= least_us)
            cause = intern_cause(indexer, judgement);
        contexts[i] = intern_context(catalog, node, context->state, cause, !judgement->is_active);
    }
    return contexts;
}
