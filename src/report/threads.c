#include "report/threads.h"

#include "report/describe.h"

#include <math.h>

enum { COLUMN_COUNT = 8 + 2 * STATE_COUNT };

typedef struct {
    const Context *latest;
    uint32_t thread; /* under its last name */
    int64_t wall_us, state_us[STATE_COUNT];
} Row;

static Table *make_table(const Profile *profile, const Row *sum)
{
    static const char *const headings[STATE_COUNT] = {
        "running%", "cpu-wait%", "lock-wait%", "cond-wait%", "syscall%", "disk-wait%", "stopped%"};
    bool has_roles = false;
    for (guint i = 1; i < profile->threads->len; i++)
        has_roles |= profile_thread(profile, i)->role != ROLE_PROGRAM;
    Column columns[COLUMN_COUNT] = {
        {"pid", profile->processes->len > 2 ? "pid" : nullptr, COLUMN_INTEGER},
        {"tid", "tid", COLUMN_INTEGER},
        {"name", "name", COLUMN_TEXT},
        {"role", has_roles ? "role" : nullptr, COLUMN_TEXT},
        {"wall", sum->wall_us ? "wall" : nullptr, COLUMN_SECONDS},
    };
    size_t count = 5;
    for (int state = 0; state < STATE_COUNT; state++) {
        columns[count++] = (Column){state_keys[state], nullptr, COLUMN_SECONDS};
        columns[count++] =
            (Column){nullptr, sum->state_us[state] ? headings[state] : nullptr, COLUMN_PERCENT};
    }
    columns[count++] = (Column){"state", sum->wall_us ? "last state" : "state", COLUMN_TEXT};
    columns[count++] = (Column){"on", "on", COLUMN_TEXT};
    columns[count++] = (Column){"function", "in", COLUMN_TEXT};
    return table_new(columns, count);
}

static void add_row(Table *table, const Profile *profile, const Row *row)
{
    const Thread *thread = profile_thread(profile, row->thread);
    Field fields[COLUMN_COUNT] = {FIGURE(profile_process(profile, thread->process)->pid),
                                  FIGURE(thread->tid), WORDS(thread->name),
                                  WORDS(thread->role ? role_names[thread->role] : nullptr),
                                  SECONDS(row->wall_us)};
    size_t count = 5;
    for (int state = 0; state < STATE_COUNT; state++) {
        fields[count++] = SECONDS(row->state_us[state]);
        fields[count++] = row->wall_us ? PERCENT(row->state_us[state], row->wall_us) : FIGURE(NAN);
    }
    const Context *latest = row->latest;
    g_autofree char *wait = latest ? describe_wait(profile, latest) : nullptr;
    fields[count++] = WORDS(latest ? state_names[latest->state] : nullptr);
    fields[count++] = WORDS(wait);
    fields[count++] =
        WORDS(latest ? node_function(profile, own_node(profile, latest->node))->name : nullptr);
    table_add(table, fields, count);
}

Table *report_threads(const Profile *profile)
{
    g_autofree Row *rows = g_new0(Row, profile->threads->len);
    Row *sum = &rows[0];
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        Row *row = &rows[profile_thread(profile, cell->context.thread)->first];
        row->thread = MAX(row->thread, cell->context.thread);
        row->wall_us += cell->weight_us;
        row->state_us[cell->context.state] += cell->weight_us;
        sum->wall_us += cell->weight_us;
        sum->state_us[cell->context.state] += cell->weight_us;
    }
    for (guint i = 0; i < profile->latest->len; i++) {
        const Context *latest = &profile_latest(profile, i)->context;
        Row *row = &rows[profile_thread(profile, latest->thread)->first];
        row->latest = latest;
        row->thread = MAX(row->thread, latest->thread);
    }
    Table *table = make_table(profile, sum);
    for (guint i = 1; i < profile->threads->len; i++)
        if (rows[i].thread)
            add_row(table, profile, &rows[i]);
    table_sort_ascending(table, "tid");
    table_sort_ascending(table, "pid");
    return table;
}
