#include "report/callers.h"

#include "base/hash.h"
#include "report/describe.h"
#include "report/totals.h"

typedef enum { ARC_CALLER, ARC_TOTAL, ARC_OWN, ARC_CALLEE } ArcRole;

typedef struct {
    ArcRole role;
    uint32_t function;
    char *line; /* of the call, in whichever of the two makes it */
    Time time;
} Arc;

static void arc_free(gpointer arc)
{
    g_free(((Arc *)arc)->line);
    g_free(arc);
}

typedef struct {
    const Profile *profile;
    bool by_line;
    GHashTable *by_place, *by_text; /* both give an Arc; the first spares making the text again */
    GPtrArray *arcs;
} Arcs;

static void add(Arcs *arcs, ArcRole role, uint32_t function, uint32_t site, Time time)
{
    uint32_t place = arcs->by_line ? profile_node(arcs->profile, site)->place : 0;
    gpointer key = hash_pair_key(function * 4 + role, place);
    Arc *arc = g_hash_table_lookup(arcs->by_place, key);
    if (!arc) {
        g_autofree char *line = describe_line(profile_place(arcs->profile, place));
        g_autofree char *text = g_strdup_printf("%d %u %s", role, function, line);
        if (!(arc = g_hash_table_lookup(arcs->by_text, text))) {
            arc = g_memdup2(&(Arc){role, function, g_steal_pointer(&line)}, sizeof *arc);
            g_hash_table_insert(arcs->by_text, g_steal_pointer(&text), arc);
            g_ptr_array_add(arcs->arcs, arc);
        }
        g_hash_table_insert(arcs->by_place, key, arc);
    }
    time_add(&arc->time, time);
}

static int compare_arcs(gconstpointer a, gconstpointer b)
{
    const Arc *left = *(const Arc *const *)a, *right = *(const Arc *const *)b;
    return COMPARE(left->role, right->role) ?: COMPARE(right->time.wall_us, left->time.wall_us) ?: COMPARE(left->function, right->function);
}

/*
 * So that recursion counts once, the caller is the outermost call's and the callee the innermost's.
 */
typedef struct {
    uint32_t outermost, below_innermost;
} Around;

static Time add_arcs(Arcs *arcs, uint32_t function)
{
    const Profile *profile = arcs->profile;
    g_autofree Around *around = g_new0(Around, profile->nodes->len);
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        Around above = around[node_parent(profile, node)];
        around[node] =
            node_place(profile, node)->function == function
                ? (Around){above.outermost ?: node, 0}
                : (Around){above.outermost, above.below_innermost ?: node * !!above.outermost};
    }
    Time total = {};
    for (guint i = 0; i < profile->cells->len; i++) {
        uint32_t leaf = profile_cell(profile, i)->context.node,
                 callee = around[leaf].below_innermost;
        if (!around[leaf].outermost)
            continue;
        Time time = time_of_cell(profile_cell(profile, i));
        uint32_t caller = node_parent(profile, around[leaf].outermost);
        time_add(&total, time);
        if (caller)
            add(arcs, ARC_CALLER, node_place(profile, caller)->function, caller, time);
        if (callee)
            add(arcs, ARC_CALLEE, node_place(profile, callee)->function,
                node_parent(profile, callee), time);
        else
            add(arcs, ARC_OWN, function, 0, time);
    }
    add(arcs, ARC_TOTAL, function, 0, total);
    return total;
}

Table *report_callers(const Profile *profile, uint32_t function, bool by_line)
{
    static const char *const roles[] = {"caller", "total", "own", "callee"};
    static const char *const indents[] = {"", "  * ", "    ", "    "};
    const Column columns[] = {
        {"role", "", COLUMN_TEXT},          {"wall", "wall", COLUMN_SECONDS},
        {"percent", "%", COLUMN_PERCENT},   {"cpu", "cpu", COLUMN_SECONDS},
        {nullptr, "function", COLUMN_TEXT}, {"function", nullptr, COLUMN_TEXT},
        {"module", "module", COLUMN_TEXT},  {"line", by_line ? "called at" : nullptr, COLUMN_TEXT},
    };
    g_autoptr(GHashTable) by_place = g_hash_table_new(hash_wide_key, nullptr);
    g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) arcs = g_ptr_array_new_with_free_func(arc_free);
    Time total = add_arcs(&(Arcs){profile, by_line, by_place, by_text, arcs}, function);
    g_ptr_array_sort(arcs, compare_arcs);

    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < arcs->len; i++) {
        const Arc *arc = arcs->pdata[i];
        const Function *other = profile_function(profile, arc->function);
        g_autofree char *shown = g_strconcat(
            indents[arc->role], arc->role == ARC_OWN ? "(itself)" : other->name, nullptr);
        TABLE_ADD(table, WORDS(roles[arc->role]), SECONDS(arc->time.wall_us),
                  PERCENT(arc->time.wall_us, total.wall_us), SECONDS(arc->time.cpu_us),
                  WORDS(shown), WORDS(other->name),
                  WORDS(profile_module(profile, other->module)->name),
                  WORDS(*arc->line ? arc->line : nullptr));
    }
    return table;
}
