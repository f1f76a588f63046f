#include "report/syscalls.h"

#include "report/describe.h"
#include "report/locks.h"

typedef struct {
    SyscallGrouping grouping;
    LockNames *names;
} Keys;

static char *object_of(const Profile *profile, const Cell *cell, const Keys *keys)
{
    return key_by_lock(profile, cell, keys->names)
               ?: g_strdup(profile_wait(profile, cell->context.wait)->object);
}

static char *key_by_call(const Profile *profile, const Cell *cell, void *data)
{
    const Keys *keys = data;
    const char *name = profile_wait(profile, cell->context.wait)->syscall;
    if (!*name || cell->context.state == STATE_STOPPED)
        return nullptr;
    g_autofree char *object =
        keys->grouping >= SYSCALLS_BY_OBJECT ? object_of(profile, cell, keys) : nullptr;
    g_autofree char *site =
        keys->grouping >= SYSCALLS_BY_CALLER ? key_by_site(profile, cell, nullptr) : nullptr;
    return g_strjoin("\n", name, object, site, nullptr);
}

Table *report_syscalls(const Profile *profile, SyscallGrouping grouping)
{
    const Column columns[] = {
        {"blocked", "blocked", COLUMN_SECONDS},
        {"running", "running", COLUMN_SECONDS},
        {"cpu_wait", "cpu-wait", COLUMN_SECONDS},
        {"longest", "longest", COLUMN_SECONDS},
        {"wakeups_per_second", "~wakeups/s", COLUMN_REAL},
        {"syscall", "call", COLUMN_TEXT},
        {"on", grouping >= SYSCALLS_BY_OBJECT ? "on" : nullptr, COLUMN_TEXT},
        {"caller", grouping >= SYSCALLS_BY_CALLER ? "from" : nullptr, COLUMN_TEXT},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(LockNames) names = lock_names_new(profile);
    Keys keys = {grouping, names};
    g_autoptr(GPtrArray) calls = groups_of(profile, nullptr, key_by_call, &keys);
    for (guint i = 0; i < calls->len; i++) {
        const Group *call = group_at(calls, i);
        int64_t state_us[STATE_COUNT];
        group_split_by_state(call, state_us);
        const Cell *example = group_example(call);
        g_autofree char *object =
            grouping >= SYSCALLS_BY_OBJECT ? object_of(profile, example, &keys) : nullptr;
        g_autofree char *site =
            grouping >= SYSCALLS_BY_CALLER ? key_by_site(profile, example, nullptr) : nullptr;
        TABLE_ADD(table,
                  SECONDS(call->weight_us - state_us[STATE_RUNNING] - state_us[STATE_CPU_WAIT]),
                  SECONDS(state_us[STATE_RUNNING]), SECONDS(state_us[STATE_CPU_WAIT]),
                  SECONDS(call->longest_us),
                  FIGURE(call->wakeups * 1e6 / (double)MAX(profile->elapsed_us, 1)),
                  WORDS(profile_wait(profile, example->context.wait)->syscall), WORDS(object),
                  WORDS(site));
    }
    return table;
}
