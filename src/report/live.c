#include "report/live.h"

#include "report/describe.h"
#include "report/locks.h"

const char *const live_orders[] = {"running", "lock", "cpu_wait", "other", "name", nullptr};

static char *key_by_thread_name(const Profile *profile, const Cell *cell, void *unused)
{
    const Thread *thread = profile_thread(profile, cell->context.thread);
    return g_strdup_printf("%d %s", thread->tid, thread->name);
}

static char *key_by_function(const Profile *profile, const Cell *cell, void *unused)
{
    return g_strdup(node_function(profile, own_node(profile, cell->context.node))->name);
}

Table *report_live(const Profile *profile, LiveView view)
{
    static const GroupKey keys[] = {key_by_thread_name, key_by_function, key_by_lock};
    static const char *const headings[] = {"thread", "function", "lock"};
    const Column columns[] = {
        {"running", "running%", COLUMN_PERCENT},
        {"cpu_wait", "cpu-wait%", COLUMN_PERCENT},
        {"lock", "lock%", COLUMN_PERCENT},
        {"other", "other%", COLUMN_PERCENT},
        {"name", headings[view], COLUMN_TEXT},
        {"mostly", view == LIVE_LOCKS ? "holder" : "mostly", COLUMN_TEXT},
        {"node", nullptr, COLUMN_INTEGER},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(LockNames) names = lock_names_new(profile);
    g_autoptr(GPtrArray) groups = groups_of(profile, nullptr, keys[view], names);
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = group_at(groups, i);
        int64_t us[STATE_COUNT];
        group_split_by_state(group, us);
        const Context *example = &group_example(group)->context;
        g_autofree char *mostly = view == LIVE_LOCKS ? describe_holders(profile, group)
                                                     : describe_activity(profile, example);
        int64_t all_us = profile->elapsed_us;
        TABLE_ADD(
            table, PERCENT(us[STATE_RUNNING], all_us), PERCENT(us[STATE_CPU_WAIT], all_us),
            PERCENT(us[STATE_LOCK_WAIT], all_us),
            PERCENT(group->weight_us - us[STATE_RUNNING] - us[STATE_CPU_WAIT] - us[STATE_LOCK_WAIT],
                    all_us),
            WORDS(group->key), WORDS(mostly), FIGURE(example->node));
    }
    table_sort(table, "lock");
    return table;
}
