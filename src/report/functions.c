#include "report/functions.h"

#include "report/describe.h"
#include "report/totals.h"

#include <math.h>

const char *const time_orders[] = {"wall", "cpu", "total", "total-cpu", nullptr};
const char *const time_order_columns[] = {"own_wall", "own_cpu", "total_wall", "total_cpu"};

#define TIME_COLUMNS                                                                               \
    {"own_wall", "own wall", COLUMN_SECONDS}, {"own_error", "±", COLUMN_SECONDS},                  \
        {"own_percent", "%", COLUMN_PERCENT}, {"total_wall", "total wall", COLUMN_SECONDS},        \
        {"total_error", nullptr, COLUMN_SECONDS}, {"total_percent", "%", COLUMN_PERCENT},          \
        {"own_cpu", "own cpu", COLUMN_SECONDS},                                                    \
    {                                                                                              \
        "total_cpu", "total cpu", COLUMN_SECONDS                                                   \
    }

#define WALL_FIELDS(time)                                                                          \
    SECONDS((time).wall_us), SECONDS(profile_error_us(profile, (time).spans, totals.all.spans)),   \
        PERCENT((time).wall_us, profile->total_us)

#define TIME_FIELDS(key)                                                                           \
    WALL_FIELDS(totals.own[key]), WALL_FIELDS(totals.total[key]), SECONDS(totals.own[key].cpu_us), \
        SECONDS(totals.total[key].cpu_us)

static Table *in_order(Table *table, const char *name)
{
    table_sort(table, name);
    table_sort(table, "total_wall");
    return table;
}

Table *report_functions(const Profile *profile)
{
    static const Column columns[] = {
        TIME_COLUMNS, {"function", "function", COLUMN_TEXT}, {"module", "module", COLUMN_TEXT}};
    g_auto(Totals) totals;
    totals_by_function(&totals, profile, ALL_STATES);
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 1; i < profile->functions->len; i++) {
        const Function *function = profile_function(profile, i);
        if (totals.total[i].wall_us)
            TABLE_ADD(table, TIME_FIELDS(i), WORDS(function->name),
                      WORDS(profile_module(profile, function->module)->name));
    }
    return in_order(table, "function");
}

Table *report_lines(const Profile *profile)
{
    static const Column columns[] = {TIME_COLUMNS,
                                     {nullptr, "line", COLUMN_TEXT},
                                     {"file", nullptr, COLUMN_TEXT},
                                     {"line", nullptr, COLUMN_INTEGER},
                                     {"function", "function", COLUMN_TEXT},
                                     {"module", nullptr, COLUMN_TEXT}};
    /* A line's key is the first place that is on it. */
    g_autofree uint32_t *keys = g_new0(uint32_t, profile->places->len);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (uint32_t i = 1; i < profile->places->len; i++) {
        const Place *place = profile_place(profile, i);
        char *line = g_strdup_printf("%u %d %s", place->function, place->line, place->file);
        keys[i] = GPOINTER_TO_UINT(g_hash_table_lookup(seen, line)) ?: i;
        g_hash_table_insert(seen, line, GUINT_TO_POINTER(keys[i]));
    }
    g_auto(Totals) totals;
    totals_init(&totals, profile, keys, profile->places->len, ALL_STATES);
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 1; i < profile->places->len; i++) {
        const Place *place = profile_place(profile, i);
        const Function *function = profile_function(profile, place->function);
        /* The top of the list would otherwise be the lines that start every thread. */
        if (!(function->is_own ? totals.total : totals.own)[i].wall_us)
            continue;
        g_autofree char *line = describe_line(place);
        TABLE_ADD(table, TIME_FIELDS(i), WORDS(*line ? line : nullptr),
                  WORDS(*place->file ? place->file : nullptr),
                  FIGURE(place->line ? (double)place->line : NAN), WORDS(function->name),
                  WORDS(profile_module(profile, function->module)->name));
    }
    return in_order(table, "function");
}

Table *report_objects(const Profile *profile)
{
    static const Column columns[] = {TIME_COLUMNS,
                                     {"module", "module", COLUMN_TEXT},
                                     {"names", "names from", COLUMN_TEXT},
                                     {"path", "path", COLUMN_TEXT},
                                     {"build_id", nullptr, COLUMN_TEXT}};
    static const char *const qualities[] = {[NAMES_NONE] = "nothing",
                                            [NAMES_EXPORTED] = "exports",
                                            [NAMES_SYMBOLS] = "symbols",
                                            [NAMES_UNREADABLE_DEBUG] = "symbols",
                                            [NAMES_DEBUG] = "debug information"};
    g_autofree uint32_t *keys = g_new0(uint32_t, profile->places->len);
    for (guint i = 1; i < profile->places->len; i++)
        keys[i] = profile_function(profile, profile_place(profile, i)->function)->module;
    g_auto(Totals) totals;
    totals_init(&totals, profile, keys, profile->modules->len, ALL_STATES);
    /* Labels have no module. Only their own time is worth a row. */
    totals.total[0] = totals.own[0];
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < profile->modules->len; i++) {
        const Module *module = profile_module(profile, i);
        if (totals.total[i].wall_us)
            TABLE_ADD(table, TIME_FIELDS(i), WORDS(i ? module->name : "[none]"),
                      WORDS(i ? qualities[module->quality] : nullptr),
                      WORDS(i ? module->path : nullptr),
                      WORDS(*module->build_id ? module->build_id : nullptr));
    }
    return in_order(table, "module");
}
