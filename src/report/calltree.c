#include "report/calltree.h"

#include "base/hash.h"
#include "report/describe.h"
#include "report/totals.h"

#include <math.h>
#include <string.h>

/* A cell, with its stack as a way through the tree. */
typedef struct {
    const Cell *cell;
    const uint32_t *way; /* functions, ended by 0 */
} Item;

typedef struct {
    uint32_t key; /* a function or a thread */
    Time time;
    guint first, count; /* of its items */
} Branch;

typedef struct {
    const Profile *profile;
    const TreeStyle *style;
    Table *table;
    uint32_t *branch_of; /* by key: 1 + an index, while one level is being split */
    Item *scratch;
    GString *margin;
    const Thread *thread;
    int64_t whole_us;
} Tree;

static uint32_t key_of(const Tree *tree, const Item *item, int depth)
{
    g_assert(item->cell && item->way);
    return depth < 0 ? profile_thread(tree->profile, item->cell->context.thread)->first
                     : item->way[depth];
}

static int compare_branches(gconstpointer a, gconstpointer b)
{
    const Branch *left = a, *right = b;
    return COMPARE(right->time.wall_us, left->time.wall_us) ?: COMPARE(left->key, right->key);
}

/* Puts the items of each key together. A depth of -1 splits by thread. */
static GArray *split(Tree *tree, Item *items, guint count, int depth)
{
    GArray *branches = g_array_new(FALSE, FALSE, sizeof(Branch));
    for (guint i = 0; i < count; i++) {
        uint32_t key = key_of(tree, &items[i], depth);
        if (!tree->branch_of[key])
            tree->branch_of[key] = g_array_append_vals(branches, &(Branch){key}, 1)->len;
        Branch *branch = &g_array_index(branches, Branch, tree->branch_of[key] - 1);
        time_add(&branch->time, time_of_cell(items[i].cell));
        branch->count++;
    }
    Branch *all = (Branch *)branches->data;
    for (guint i = 0, end = 0; i < branches->len; i++)
        all[i].first = end += all[i].count;
    for (guint i = count; branches->len > 1 && i--;)
        tree->scratch[--all[tree->branch_of[key_of(tree, &items[i], depth)] - 1].first] = items[i];
    if (branches->len > 1)
        memcpy(items, tree->scratch, count * sizeof *items);
    else if (branches->len)
        all->first = 0;
    for (guint i = 0; i < branches->len; i++)
        tree->branch_of[all[i].key] = 0;
    g_array_sort(branches, compare_branches);
    return branches;
}

static void add_row(Tree *tree, int depth, const char *joint, const char *name,
                    const Function *function, Time time, double own_us)
{
    g_autofree char *shown = g_strconcat(tree->margin->str, joint, name, nullptr);
    TABLE_ADD(tree->table, SECONDS(time.wall_us), PERCENT(time.wall_us, tree->whole_us),
              SECONDS(own_us), SECONDS(time.cpu_us), WORDS(shown), FIGURE(depth), WORDS(name),
              WORDS(function ? profile_module(tree->profile, function->module)->name : nullptr),
              FIGURE(tree->thread ? (double)tree->thread->tid : NAN),
              WORDS(tree->thread ? tree->thread->name : nullptr));
}

static int64_t ending_us(const Item *items, guint count, int depth)
{
    int64_t sum_us = 0;
    for (guint i = 0; i < count; i++)
        sum_us += items[i].way[depth] ? 0 : items[i].cell->weight_us;
    return sum_us;
}

/* An only child is not indented, or a deep stack would leave the screen. */
static void grow(Tree *tree, Item *items, guint count, int depth)
{
    g_autoptr(GArray) branches = split(tree, items, count, depth);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    Branch rest = {};
    for (guint i = 0; i < branches->len; i++) {
        Branch *branch = &g_array_index(branches, Branch, i);
        if (branch->key && (double)branch->time.wall_us * 1e6 >=
                               (double)tree->style->least_ppm * (double)tree->whole_us) {
            g_ptr_array_add(shown, branch);
        } else if (branch->key) {
            time_add(&rest.time, branch->time);
            rest.count++;
        }
    }
    bool has_rest = rest.count && (shown->len || depth == 0),
         forks = shown->len + has_rest > 1 || depth == 0;
    gsize margin = tree->margin->len;
    for (guint i = 0; i < shown->len; i++) {
        const Branch *branch = shown->pdata[i];
        const Function *function = profile_function(tree->profile, branch->key);
        bool is_last = i + 1 == shown->len && !has_rest;
        add_row(tree, depth,
                !forks    ? ""
                : is_last ? "└ "
                          : "├ ",
                function->name, function, branch->time,
                tree->style->is_bottom_up
                    ? NAN
                    : (double)ending_us(items + branch->first, branch->count, depth + 1));
        g_string_append(tree->margin, !forks ? "" : is_last ? "  " : "│ ");
        if (depth + 1 < tree->style->max_depth)
            grow(tree, items + branch->first, branch->count, depth + 1);
        g_string_truncate(tree->margin, margin);
    }
    g_autofree char *others = g_strdup_printf("[%u more]", rest.count);
    if (has_rest)
        add_row(tree, depth, "└ ", others, nullptr, rest.time, NAN);
}

/* One step more than will be shown, to tell whether it ends there. */
static uint32_t *make_way(const Profile *profile, uint32_t leaf, const TreeStyle *style)
{
    int64_t depth = 0;
    for (uint32_t node = leaf; node; node = node_parent(profile, node))
        depth++;
    int64_t length = MIN(depth, style->max_depth + 1), from_leaf = 0;
    uint32_t *way = g_new0(uint32_t, length + 1);
    for (uint32_t node = leaf; node; node = node_parent(profile, node), from_leaf++) {
        int64_t at = style->is_bottom_up ? from_leaf : depth - 1 - from_leaf;
        if (at < length)
            way[at] = node_place(profile, node)->function;
    }
    return way;
}

Table *report_calltree(const Profile *profile, const TreeStyle *style)
{
    const Column columns[] = {
        {"wall", "wall", COLUMN_SECONDS},
        {"percent", "%", COLUMN_PERCENT},
        {"own_wall", style->is_bottom_up ? nullptr : "own", COLUMN_SECONDS},
        {"cpu", "cpu", COLUMN_SECONDS},
        {nullptr, style->is_bottom_up ? "function, then its callers" : "function", COLUMN_TEXT},
        {"depth", nullptr, COLUMN_INTEGER},
        {"function", nullptr, COLUMN_TEXT},
        {"module", nullptr, COLUMN_TEXT},
        {"tid", nullptr, COLUMN_INTEGER},
        {"thread", nullptr, COLUMN_TEXT},
    };
    guint count = profile->cells->len;
    g_autoptr(GPtrArray) ways = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(ways, (gint)profile->nodes->len);
    g_autofree Item *items = g_new0(Item, count);
    for (guint i = 0; i < count; i++) {
        const Cell *cell = profile_cell(profile, i);
        gpointer *way = &ways->pdata[cell->context.node];
        items[i] = (Item){cell, *way = *way ?: make_way(profile, cell->context.node, style)};
    }
    g_autofree Item *scratch = g_new0(Item, count);
    g_autofree uint32_t *branch_of =
        g_new0(uint32_t, MAX(profile->functions->len, profile->threads->len));
    g_autoptr(GString) margin = g_string_new(nullptr);
    Tree tree = {profile,
                 style,
                 table_new(columns, G_N_ELEMENTS(columns)),
                 branch_of,
                 scratch,
                 margin,
                 nullptr,
                 profile->total_us};
    g_autoptr(GArray) threads = style->by_thread ? split(&tree, items, count, -1) : nullptr;
    for (guint i = 0; threads && i < threads->len; i++) {
        const Branch *branch = &g_array_index(threads, Branch, i);
        uint32_t last = 0; /* its last name */
        for (guint j = branch->first; j < MIN(branch->first + branch->count, count); j++)
            last = MAX(last, items[j].cell->context.thread);
        g_autofree char *name = describe_thread(profile, last);
        tree.thread = profile_thread(profile, last);
        tree.whole_us = branch->time.wall_us;
        add_row(&tree, -1, "", name, nullptr, branch->time, NAN);
        grow(&tree, items + branch->first, branch->count, 0);
    }
    if (!threads)
        grow(&tree, items, count, 0);
    return tree.table;
}
