/*
 * Callgrind's format, for KCachegrind and callgrind_annotate. Those take a function's inclusive
 * cost from the calls to it. So a call to a function that is already on the stack costs nothing,
 * and every stack is called from one made-up root, which is function 0.
 */
#include "export/export.h"

#include "base/hash.h"
#include "base/text.h"

#define ROOT_NAME "[all threads]"
#define UNKNOWN_NAME "???"

typedef struct {
    int64_t wall, cpu; /* or a count, and nothing that is written */
} Cost;

/* What a place costs by itself, if `callee` is 0, or else in its calls to that function. */
typedef struct {
    uint32_t place, callee;
    Cost cost;
} Entry;

typedef struct {
    const Profile *profile;
    FILE *out;
    const char **homes;                      /* by function: the file that it is listed under */
    GHashTable *files, *objects, *functions; /* the names that have been written, with their ids */
} Listing;

static void cost_add(Cost *sum, Cost more)
{
    sum->wall += more.wall;
    sum->cpu += more.cpu;
}

/* A new array: for each node, whether its function is further up its stack too. */
static bool *find_reentries(const Profile *profile)
{
    guint count = profile->nodes->len;
    g_autofree uint32_t *child = g_new0(uint32_t, count), *sibling = g_new0(uint32_t, count);
    g_autofree uint32_t *active = g_new0(uint32_t, profile->functions->len);
    bool *reenters = g_new0(bool, count);
    for (uint32_t node = 1; node < count; node++) {
        sibling[node] = child[node_parent(profile, node)];
        child[node_parent(profile, node)] = node;
    }
    for (uint32_t node = 0; node || child[0];) {
        uint32_t next = child[node];
        if (next) {
            child[node] = sibling[next];
            reenters[next] = active[node_place(profile, next)->function]++ > 0;
        } else {
            active[node_place(profile, node)->function]--;
        }
        node = next ?: node_parent(profile, node);
    }
    return reenters;
}

static void charge(GArray *entries, GHashTable *numbers, Entry entry)
{
    gpointer key = hash_pair_key(entry.place, entry.callee);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
    if (number)
        cost_add(&g_array_index(entries, Entry, number - 1).cost, entry.cost);
    else
        g_hash_table_insert(numbers, key,
                            GUINT_TO_POINTER(g_array_append_val(entries, entry)->len));
}

static int compare_entries(gconstpointer a, gconstpointer b, gpointer profile)
{
    const Entry *left = a, *right = b;
    return COMPARE(profile_place(profile, left->place)->function,
                   profile_place(profile, right->place)->function)
               ?: COMPARE(left->place, right->place) ?: COMPARE(left->callee, right->callee);
}

/* A new array of Entry, in order of function. */
static GArray *add_up(Profile *profile, Cost *total)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GHashTable) numbers = g_hash_table_new(hash_wide_key, nullptr);
    g_autofree Cost *through = g_new0(Cost, profile->nodes->len);
    g_autofree bool *reenters = find_reentries(profile);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        Cost cost = {cell->weight_us, cell->context.state == STATE_RUNNING ? cell->weight_us : 0};
        cost_add(&through[cell->context.node], cost);
        charge(entries, numbers,
               (Entry){profile_node(profile, cell->context.node)->place, 0, cost});
    }
    for (uint32_t node = profile->nodes->len - 1; node; node--) {
        uint32_t parent = node_parent(profile, node);
        cost_add(&through[parent], through[node]);
        if (through[node].wall)
            charge(entries, numbers,
                   (Entry){profile_node(profile, parent)->place,
                           node_place(profile, node)->function,
                           reenters[node] ? (Cost){} : through[node]});
    }
    *total = through[0];
    g_array_sort_with_data(entries, compare_entries, profile);
    return entries;
}

/* With no source, it is the module in brackets: callgrind_annotate tells namesakes apart by it. */
static const char **find_homes(const Profile *profile)
{
    const char **homes = g_new0(const char *, profile->functions->len);
    for (guint i = 1; i < profile->places->len; i++) {
        const Place *place = profile_place(profile, i);
        if (*place->file && !homes[place->function])
            homes[place->function] = place->file;
    }
    for (guint i = 0; i < profile->functions->len; i++) {
        uint32_t module = profile_function(profile, i)->module;
        g_autofree char *label = g_strdup_printf("[%s]", profile_module(profile, module)->name);
        if (!homes[i])
            homes[i] = module ? g_string_chunk_insert_const(profile->strings, label) : "";
    }
    return homes;
}

/* A name is spelled out once, and then goes by its id. `key` is what makes it the same. */
static void put_name(FILE *out, const char *field, GHashTable *ids, gconstpointer key,
                     const char *name)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key));
    if (id) {
        fprintf(out, "%s=(%u)\n", field, id);
        return;
    }
    id = g_hash_table_size(ids) + 1;
    g_hash_table_insert(ids, (gpointer)key, GUINT_TO_POINTER(id));
    print_safely(out, "%s=(%u) %s\n", field, id, name[strspn(name, " ")] ? name : UNKNOWN_NAME);
}

static void put_function(Listing *listing, uint32_t index, bool is_callee)
{
    const Function *function = profile_function(listing->profile, index);
    const char *object = profile_module(listing->profile, function->module)->path;
    const char *file = listing->homes[index];
    put_name(listing->out, is_callee ? "cob" : "ob", listing->objects, object, object);
    put_name(listing->out, is_callee ? "cfi" : "fl", listing->files, file, file);
    put_name(listing->out, is_callee ? "cfn" : "fn", listing->functions, function,
             index ? function->name : ROOT_NAME);
}

static void put_cost(const Profile *profile, Cost cost, FILE *out)
{
    if (profile->metric)
        fprintf(out, " %ld\n", cost.wall);
    else
        fprintf(out, " %ld %ld\n", cost.wall, cost.cpu);
}

static void put_entries(Listing *listing, const GArray *entries)
{
    FILE *out = listing->out;
    uint32_t function = UINT32_MAX;
    const char *file = "";
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        const Place *place = profile_place(listing->profile, entry->place);
        const char *home = listing->homes[place->function];
        if (place->function != function) {
            fputc('\n', out);
            put_function(listing, function = place->function, false);
            file = home;
        }
        const char *wanted = *place->file ? place->file : home;
        if (strcmp(wanted, file) != 0)
            put_name(out, "fi", listing->files, wanted, wanted);
        file = wanted;
        if (entry->callee) {
            put_function(listing, entry->callee, true);
            /* Samples count no calls, but with a count of 0 the cost would be the caller's own. */
            fputs("calls=1 0\n", out);
        }
        fprintf(out, "%d", MAX(place->line, 0));
        put_cost(listing->profile, entry->cost, out);
    }
}

static Profile *write_callgrind(const ExportJob *job, FILE *out, GError **error)
{
    Profile *profile = query_run(job->paths, job->filter, QUERY_STACKS, error);
    if (!profile)
        return nullptr;
    Cost total;
    g_autoptr(GArray) entries = add_up(profile, &total);
    const ProcessInfo *process = profile_first_process(profile);
    fputs("# callgrind format\nversion: 1\ncreator: dwell " DWELL_VERSION "\n", out);
    print_safely(out, "cmd: %s\n", process->command);
    g_autofree char *event =
        profile->metric
            ? g_strcanon(g_strdup(profile->metric), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_')
            : nullptr;
    fprintf(out, "positions: line\nevents: %s\nsummary:", event ?: "Wall_us CPU_us");
    put_cost(profile, total, out);

    g_autofree const char **homes = find_homes(profile);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) objects = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(nullptr, nullptr);
    put_entries(&(Listing){profile, out, homes, files, objects, functions}, entries);
    return profile;
}

const ExportFormat export_callgrind = {"callgrind", LIST(".callgrind"), false, write_callgrind};
