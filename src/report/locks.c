#include "report/locks.h"

#include "base/text.h"
#include "report/describe.h"
#include "report/where.h"

#include <math.h>
#include <string.h>

enum { MAX_LOCKS_OF_ONE_SITE = 3, LOCKS_WITH_STACKS = 3, STACK_FRAMES = 14 };

struct LockNames {
    GHashTable *crowded_sites; /* site -> how many nameless locks it waits on */
};

static const Wait *wait_of(const Profile *profile, const Cell *cell)
{
    return profile_wait(profile, cell->context.wait);
}

static char *key_nameless_by_site(const Profile *profile, const Cell *cell, void *unused)
{
    const Wait *wait = wait_of(profile, cell);
    if (!wait->kind || !wait->address || *wait->variable)
        return nullptr;
    return g_strdup_printf("%d %u", wait->kind,
                           node_place(profile, own_node(profile, cell->context.node))->function);
}

static char *key_by_address(const Profile *profile, const Cell *cell, void *unused)
{
    return g_strdup_printf("%lx", wait_of(profile, cell)->address);
}

LockNames *lock_names_new(const Profile *profile)
{
    LockNames *names = g_new(LockNames, 1);
    names->crowded_sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) sites = groups_of(profile, nullptr, key_nameless_by_site, nullptr);
    for (guint i = 0; i < sites->len; i++) {
        const Group *site = group_at(sites, i);
        g_autoptr(GPtrArray) locks = groups_of(profile, site->cells, key_by_address, nullptr);
        /* One hot lock among many keeps its own row. */
        if (locks->len > MAX_LOCKS_OF_ONE_SITE &&
            group_at(locks, 0)->weight_us < site->weight_us / 2)
            g_hash_table_insert(names->crowded_sites, g_strdup(site->key),
                                GUINT_TO_POINTER(locks->len));
    }
    return names;
}

void lock_names_free(LockNames *names)
{
    g_hash_table_unref(names->crowded_sites);
    g_free(names);
}

char *key_by_lock(const Profile *profile, const Cell *cell, void *names)
{
    const Wait *wait = wait_of(profile, cell);
    if (!wait->kind || cell->context.state == STATE_STOPPED)
        return nullptr;
    g_autofree char *site = key_nameless_by_site(profile, cell, nullptr);
    guint count =
        site ? GPOINTER_TO_UINT(g_hash_table_lookup(((LockNames *)names)->crowded_sites, site)) : 0;
    return count ? g_strdup_printf(
                       "%s (%u in %s)", wait_kind_name(wait->kind), count,
                       node_function(profile, own_node(profile, cell->context.node))->name)
                 : describe_wait(profile, &cell->context);
}

static char *key_by_holder(const Profile *profile, const Cell *cell, void *unused)
{
    const Wait *wait = wait_of(profile, cell);
    if (wait->holder)
        return describe_thread(profile, wait->holder);
    return wait->other
               ? g_strdup_printf("%s %d%s", wait->kind == WAIT_FILE_LOCK ? "process" : "thread",
                                 wait->other, wait->other_is_gone ? ", which has exited" : "")
               : nullptr;
}

char *describe_holders(const Profile *profile, const Group *lock)
{
    g_autoptr(GPtrArray) holders = groups_of(profile, lock->cells, key_by_holder, nullptr);
    const Group *most = group_at(holders, 0);
    if (!most)
        return nullptr;
    double share = (double)most->weight_us / (double)lock->weight_us;
    if (share < 0.5 && holders->len > 1)
        return g_strdup_printf("one of %u threads", holders->len);
    return g_strconcat(share > 0.995  ? ""
                       : share > 0.85 ? "nearly always "
                       : share > 0.5  ? "mostly "
                                      : "at times ",
                       most->key, nullptr);
}

static char *key_by_culprit(const Profile *profile, const Cell *cell, void *unused)
{
    const Context *culprit = &cell->culprit;
    return culprit->thread
               ? g_strdup_printf("%d %s %u", culprit->state,
                                 profile_wait(profile, culprit->wait)->syscall,
                                 node_place(profile, own_node(profile, culprit->node))->function)
               : nullptr;
}

const Cell *find_culprit(const Profile *profile, const Group *lock, double *share)
{
    g_autoptr(GPtrArray) culprits = groups_of(profile, lock->cells, key_by_culprit, nullptr);
    const Group *most = group_at(culprits, 0);
    *share = most ? (double)most->weight_us / (double)lock->weight_us : NAN;
    return most ? group_example(most) : nullptr;
}

static void add_lock_row(Table *table, const Profile *profile, const char *name, const Group *lock,
                         const Idleness *idleness)
{
    const Cell *example = group_example(lock);
    const Wait *wait = wait_of(profile, example);
    const char *kind = wait_kind_name(wait->kind);
    g_autoptr(GPtrArray) sites = groups_of(profile, lock->cells, key_by_site, nullptr);
    g_autofree char *holders = describe_holders(profile, lock);
    double share = 0;
    const Cell *culprit = find_culprit(profile, lock, &share);
    g_autofree char *doing = culprit ? describe_activity(profile, &culprit->culprit) : nullptr;
    bool has_no_owner = wait_kind_state(wait->kind) == STATE_COND_WAIT;
    TABLE_ADD(table, SECONDS(lock->weight_us), FIGURE(as_threads(profile, lock->weight_us)),
              SECONDS(lock->longest_us), WORDS(kind),
              WORDS(name + strlen(kind) + (name[strlen(kind)] == ' ')),
              WORDS(holders
                        ?: has_no_owner ? nullptr
                                        : "not recorded"),
              WORDS(group_at(sites, 0)->key), WORDS(doing), FIGURE(100 * share),
              FIGURE(judge_waiting(idleness, example, nullptr) == WAITING_FOR_WORK));
}

Locks locks_of(const Profile *profile)
{
    g_autoptr(LockNames) names = lock_names_new(profile);
    return (Locks){profile, idleness_new(profile), groups_of(profile, nullptr, key_by_lock, names)};
}

void locks_clear(Locks *locks)
{
    idleness_free(locks->idleness);
    g_ptr_array_unref(locks->groups);
}

Table *report_locks(const Locks *locks, bool by_site)
{
    static const Column columns[] = {
        {"wait", "wait", COLUMN_SECONDS},
        {"threads", "threads", COLUMN_REAL},
        {"longest", "longest", COLUMN_SECONDS},
        {"kind", "kind", COLUMN_TEXT},
        {"lock", "lock", COLUMN_TEXT},
        {"holder", "holder", COLUMN_TEXT},
        {"site", "waited for in", COLUMN_TEXT},
        {"holder_doing", nullptr, COLUMN_TEXT},
        {"holder_doing_percent", nullptr, COLUMN_PERCENT},
        {"looks_idle", nullptr, COLUMN_BOOLEAN},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    const Profile *profile = locks->profile;
    for (guint i = 0; i < locks->groups->len; i++) {
        const Group *lock = group_at(locks->groups, i);
        g_autoptr(GPtrArray) sites =
            by_site ? groups_of(profile, lock->cells, key_by_site, nullptr) : nullptr;
        for (guint j = 0; j < (sites ? sites->len : 1); j++)
            add_lock_row(table, profile, lock->key, sites ? group_at(sites, j) : lock,
                         locks->idleness);
    }
    table_sort(table, "wait");
    table_sort_ascending(table, "looks_idle");
    return table;
}

void print_lock_stacks(const Locks *locks, FILE *out)
{
    const Profile *profile = locks->profile;
    for (guint i = 0, shown = 0; i < locks->groups->len && shown < LOCKS_WITH_STACKS; i++) {
        const Group *lock = group_at(locks->groups, i);
        if (judge_waiting(locks->idleness, group_example(lock), nullptr) == WAITING_FOR_WORK)
            continue;
        shown++;
        print_safely(out, "\n%s is waited for in:\n", lock->key);
        print_stack(profile, group_example(lock)->context.node, STACK_FRAMES, out);
        double share = 0;
        const Cell *cell = find_culprit(profile, lock, &share);
        if (!cell)
            continue;
        g_autofree char *thread = describe_thread(profile, cell->culprit.thread);
        g_autofree char *doing = describe_activity(profile, &cell->culprit);
        print_safely(out, "For %.0f%% of that wait, what held it up (such as %s) was %s:\n",
                     100 * share, thread, doing);
        print_stack(profile, cell->culprit.node, STACK_FRAMES, out);
    }
}
