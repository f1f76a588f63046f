#include "report/diff.h"

#include "report/groups.h"
#include "report/totals.h"

#include <math.h>

typedef struct {
    const char *function, *module; /* nullptr if it is of a whole state */
    ThreadState state;
    double threads[2], variance;
} Change;

static void add_time(GHashTable *changes, Change key, const Profile *profile, int side, Time time,
                     double all_spans)
{
    if (!time.wall_us)
        return;
    g_autofree char *text =
        g_strdup_printf("%d %s/%s", key.state, key.module ?: "", key.function ?: "");
    Change *change = g_hash_table_lookup(changes, text);
    if (!change)
        g_hash_table_insert(changes, g_steal_pointer(&text), change = g_memdup2(&key, sizeof key));
    change->threads[side] += as_threads(profile, time.wall_us);
    /* Threads that are seen at the same tick may be moving in step, as a convoy does. */
    change->variance +=
        pow(profile_error_us(profile, time.spans, all_spans) / 1.96 / (double)profile->elapsed_us,
            2) *
        (profile->metric ? 1 : MAX(as_threads(profile, time.wall_us), 1));
}

static void add_side(GHashTable *changes, const Profile *profile, int side, DiffDetail detail)
{
    Time states[STATE_COUNT] = {}, all = {};
    for (guint i = 0; i < profile->cells->len; i++) {
        time_add(&states[profile_cell(profile, i)->context.state],
                 time_of_cell(profile_cell(profile, i)));
        time_add(&all, time_of_cell(profile_cell(profile, i)));
    }
    for (ThreadState state = 0; state < STATE_COUNT; state++) {
        if (detail == DIFF_STATE || !states[state].wall_us) {
            add_time(changes, (Change){.state = state}, profile, side, states[state], all.spans);
            continue;
        }
        g_auto(Totals) totals;
        totals_by_function(&totals, profile, 1U << state);
        for (guint i = 1; i < profile->functions->len; i++) {
            const Function *function = profile_function(profile, i);
            add_time(
                changes,
                (Change){function->name, profile_module(profile, function->module)->name, state},
                profile, side, (detail == DIFF_TOTAL ? totals.total : totals.own)[i], all.spans);
        }
    }
}

/* What one sample weighs, in threads. */
static double step_of(const Profile *profile)
{
    return profile_interval_us(profile) / (double)profile->elapsed_us;
}

Table *report_diff(const Profile *before, const Profile *after, DiffDetail detail,
                   guint *significant)
{
    const Column columns[] = {
        {"before", "before", COLUMN_SECONDS},
        {"after", "after", COLUMN_SECONDS},
        {"change", "change", COLUMN_SECONDS},
        {"error", "±", COLUMN_SECONDS},
        {"state", "state", COLUMN_TEXT},
        {"function", detail == DIFF_STATE ? nullptr : "function", COLUMN_TEXT},
        {"module", detail == DIFF_STATE ? nullptr : "module", COLUMN_TEXT},
        {"beyond_noise", nullptr, COLUMN_BOOLEAN},
        {"size", nullptr, COLUMN_REAL},
    };
    g_autoptr(GHashTable) changes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    add_side(changes, before, 0, detail);
    add_side(changes, after, 1, detail);

    /* Among many rows, some would pass a test at 95% by chance. With this one, hardly any does. */
    double sigmas = sqrt(2 * log(20.0 * MAX(g_hash_table_size(changes), 1)));
    double steps[] = {step_of(before), step_of(after)};
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    *significant = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, changes);
    for (const Change *change; g_hash_table_iter_next(&iterator, nullptr, (gpointer *)&change);) {
        double difference = change->threads[1] - change->threads[0];
        /* A side that has not seen something could still have missed it, the more so the shorter it
         * is. */
        double missed =
            MIN(fabs(difference), after->metric ? INFINITY : 1) * steps[difference < 0] / 2;
        double deviation =
            sqrt(change->variance + missed + steps[0] * steps[0] + steps[1] * steps[1]);
        bool is_real = fabs(difference) > sigmas * deviation;
        *significant += is_real;
        TABLE_ADD(table, FIGURE(change->threads[0]), FIGURE(change->threads[1]), FIGURE(difference),
                  FIGURE(1.96 * deviation), WORDS(state_names[change->state]),
                  WORDS(change->function), WORDS(change->module), FIGURE(is_real),
                  FIGURE(fabs(difference)));
    }
    for (const char *const *key =
             (const char *const[]){"state", "function", "size", "beyond_noise", nullptr};
         *key; key++)
        table_sort(table, *key);
    return table;
}
