#include "report/states.h"

#include "report/groups.h"

#include <math.h>
#include <string.h>

typedef struct {
    double user_us, system_us, fault_us, lock_us, sleep_us, queued_us;
    int64_t voluntary, involuntary;
} Microstates;

/* Of a process or a thread, also where it was too brief for any tick. */
typedef struct {
    int64_t syscalls, signals;
} Counts;

static char *key_by_process(const Profile *profile, const Cell *cell, void *unused)
{
    return g_strdup_printf("%u", profile_thread(profile, cell->context.thread)->process);
}

static void add_cell(Microstates *sum, const Profile *profile, const Cell *cell)
{
    const Thread *thread = profile_thread(profile, cell->context.thread);
    bool in_call = *profile_wait(profile, cell->context.wait)->syscall;
    double weight_us = (double)cell->weight_us,
           cpu_us = (double)(thread->user_us + thread->system_us);
    /*
     * The kernel's split counts page faults too; for a thread too brief to have one, the samples'.
     */
    double system_share = cpu_us > 0 ? (double)thread->system_us / cpu_us : in_call;
    switch (cell->context.state) {
    case STATE_RUNNING:
        sum->system_us += weight_us * system_share;
        sum->user_us += weight_us * (1 - system_share);
        break;
    case STATE_CPU_WAIT:
        sum->queued_us += weight_us;
        break;
    case STATE_LOCK_WAIT:
    case STATE_COND_WAIT:
        sum->lock_us += weight_us;
        break;
    default:
        *(cell->context.state == STATE_DISK_WAIT && !in_call ? &sum->fault_us : &sum->sleep_us) +=
            weight_us;
    }
}

static void add_row(Table *table, const Profile *profile, const Group *group, bool by_thread,
                    const Counts *counts)
{
    Microstates sum = {};
    g_autoptr(GHashTable) counted = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) threads = g_hash_table_new(nullptr, nullptr);
    uint32_t last = 0;
    for (guint i = 0; i < group->cells->len; i++) {
        const Cell *cell = group->cells->pdata[i];
        const Thread *thread = profile_thread(profile, cell->context.thread);
        add_cell(&sum, profile, cell);
        last = MAX(last, cell->context.thread);
        g_hash_table_add(threads, GUINT_TO_POINTER(thread->first));
        if (g_hash_table_add(counted, (gpointer)thread)) {
            sum.voluntary += thread->voluntary_switches;
            sum.involuntary += thread->involuntary_switches;
        }
    }
    const Thread *thread = profile_thread(profile, last);
    const ProcessInfo *process = profile_process(profile, thread->process);
    int64_t all_us = group->weight_us;
    Counts own = counts[by_thread ? thread->first : thread->process];
    const MetricInfo *traced = profile_find_metric(profile, METRIC_SYSCALLS);
    bool is_traced = traced && !*traced->note,
         has_all = is_traced && strcmp(traced->name, metric_kind_names[METRIC_SYSCALLS]) == 0;
    TABLE_ADD(table, FIGURE(process->pid), FIGURE(by_thread ? (double)thread->tid : NAN),
              PERCENT(sum.user_us, all_us), PERCENT(sum.system_us, all_us), FIGURE(NAN),
              FIGURE(NAN), PERCENT(sum.fault_us, all_us), PERCENT(sum.lock_us, all_us),
              PERCENT(sum.sleep_us, all_us), PERCENT(sum.queued_us, all_us), FIGURE(sum.voluntary),
              FIGURE(sum.involuntary), FIGURE(has_all ? (double)own.syscalls : NAN),
              FIGURE(is_traced ? (double)own.signals : NAN), FIGURE(g_hash_table_size(threads)),
              WORDS(by_thread ? thread->name : process->name),
              SECONDS(sum.user_us + sum.system_us));
}

Table *report_states(const Profile *profile, bool by_thread)
{
    const Column columns[] = {
        {"pid", "PID", COLUMN_INTEGER},
        {"tid", by_thread ? "TID" : nullptr, COLUMN_INTEGER},
        {"usr", "USR", COLUMN_PERCENT},
        {"sys", "SYS", COLUMN_PERCENT},
        {"trp", "TRP", COLUMN_PERCENT},
        {"tfl", "TFL", COLUMN_PERCENT},
        {"dfl", "DFL", COLUMN_PERCENT},
        {"lck", "LCK", COLUMN_PERCENT},
        {"slp", "SLP", COLUMN_PERCENT},
        {"lat", "LAT", COLUMN_PERCENT},
        {"vcx", "VCX", COLUMN_INTEGER},
        {"icx", "ICX", COLUMN_INTEGER},
        {"scl", "SCL", COLUMN_INTEGER},
        {"sig", "SIG", COLUMN_INTEGER},
        {"threads", by_thread ? nullptr : "NLWP", COLUMN_INTEGER},
        {"name", "NAME", COLUMN_TEXT},
        {"cpu", nullptr, COLUMN_SECONDS},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GPtrArray) groups =
        groups_of(profile, nullptr, by_thread ? key_by_thread : key_by_process, nullptr);
    g_autofree Counts *counts = g_new0(Counts, profile->threads->len + profile->processes->len);
    for (guint i = 1; i < profile->threads->len; i++) {
        const Thread *thread = profile_thread(profile, i);
        counts[by_thread ? thread->first : thread->process].syscalls += thread->syscalls;
        counts[by_thread ? thread->first : thread->process].signals += thread->signals;
    }
    for (guint i = 0; i < groups->len; i++)
        add_row(table, profile, group_at(groups, i), by_thread, counts);
    table_sort(table, "cpu");
    return table;
}
