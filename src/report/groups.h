/* Adding cells up by a key of the report's choosing. */
#pragma once

#include "query/profile.h"

typedef struct {
    char *key;
    int64_t weight_us, longest_us;
    double wakeups;   /* an estimate */
    GPtrArray *cells; /* of const Cell */
    const Cell *heaviest;
} Group;

/* A new string, or nullptr to leave the cell out. */
typedef char *(*GroupKey)(const Profile *profile, const Cell *cell, void *data);

/* A new array of Group, the heaviest first. `cells` is an array of const Cell, or nullptr for all.
 */
GPtrArray *groups_of(const Profile *profile, const GPtrArray *cells, GroupKey key, void *data);

static inline const Group *group_at(const GPtrArray *groups, guint index)
{
    return index < groups->len ? groups->pdata[index] : nullptr;
}

static inline const Cell *group_example(const Group *group)
{
    return group->heaviest;
}

/* How many threads that much time amounts to, on average. */
static inline double as_threads(const Profile *profile, int64_t weight_us)
{
    return (double)weight_us / (double)MAX(profile->elapsed_us, 1);
}

void group_split_by_state(const Group *group, int64_t state_us[STATE_COUNT]);

char *key_by_site(const Profile *profile, const Cell *cell, void *unused);
char *key_by_thread(const Profile *profile, const Cell *cell, void *unused);
