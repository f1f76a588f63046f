/* Own and total time by function, line, module or whatever else a frame belongs to. */
#pragma once

#include "query/profile.h"

typedef struct {
    int64_t wall_us, cpu_us;
    double spans;
} Time;

static inline void time_add(Time *sum, Time more)
{
    sum->wall_us += more.wall_us;
    sum->cpu_us += more.cpu_us;
    sum->spans += more.spans;
}

static inline Time time_of_cell(const Cell *cell)
{
    return (Time){cell->weight_us, cell->context.state == STATE_RUNNING ? cell->weight_us : 0,
                  cell->spans};
}

/* Indexed by key. A key that is on a stack several times counts once. */
typedef struct {
    Time *own, *total;
    Time all;
} Totals;

constexpr unsigned ALL_STATES = (1U << STATE_COUNT) - 1;

/* `keys` has one below `key_count` for each place, or is nullptr for functions. `states` has bits.
 */
void totals_init(Totals *totals, const Profile *profile, const uint32_t *keys, guint key_count,
                 unsigned states);
void totals_clear(Totals *totals);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Totals, totals_clear)

static inline void totals_by_function(Totals *totals, const Profile *profile, unsigned states)
{
    totals_init(totals, profile, nullptr, profile->functions->len, states);
}
