#include "query/phases.h"

#include "base/error.h"
#include "store/file.h"

#include <math.h>

enum { LENGTH, PID, IS_ON, MARK, FIRST_AMOUNT };

void phase_list_free(PhaseList *list)
{
    g_array_unref(list->phases);
    g_string_chunk_free(list->marks);
    g_free(list->process);
    g_free(list);
}

static char *name_process(sqlite3 *db, int pid)
{
    g_autoptr(sqlite3_stmt) row = nullptr;
    sqlite3_prepare_v2(db, "SELECT name FROM process WHERE pid = ?", -1, &row, nullptr);
    bool is_known = row && sqlite3_bind_int(row, 1, pid) == SQLITE_OK &&
                    sqlite3_step(row) == SQLITE_ROW && sqlite3_column_text(row, 0);
    return g_strdup_printf("%s %d",
                           is_known ? (const char *)sqlite3_column_text(row, 0) : "process", pid);
}

/* As doubles, which no file can make overflow. */
static bool add_row(PhaseList *list, sqlite3_stmt *row)
{
    const char *mark = (const char *)sqlite3_column_text(row, MARK);
    Phase phase = {sqlite3_column_int(row, IS_ON) != 0,
                   g_string_chunk_insert_const(list->marks, mark ?: ""),
                   {(double)sqlite3_column_int64(row, LENGTH) / 1e6}};
    for (Used used = 0; used < USED_COUNT; used++) {
        double amount = (double)sqlite3_column_int64(row, FIRST_AMOUNT + (int)used);
        phase.use.amounts[used] = amount < 0 ? NAN : used_is_time(used) ? amount / 1e6 : amount;
    }
    GArray *phases = list->phases;
    Phase *last = phases->len ? &g_array_index(phases, Phase, phases->len - 1) : nullptr;
    if (last && last->is_on == phase.is_on && last->mark == phase.mark)
        use_add(&last->use, &phase.use);
    else
        g_array_append_val(phases, phase);
    return phase.use.seconds >= 0 && !isnan(phase.use.amounts[USED_CPU]);
}

PhaseList *phase_list_read(const char *path, GError **error)
{
    g_autoptr(sqlite3) db = experiment_open(path, error);
    if (!db)
        return nullptr;
    g_autoptr(PhaseList) list = g_new(PhaseList, 1);
    *list = (PhaseList){g_array_new(FALSE, FALSE, sizeof(Phase)), g_string_chunk_new(256)};
    g_autoptr(sqlite3_stmt) row = nullptr;
    int result = sqlite3_prepare_v2(
        db,
        "SELECT length_us, pid, is_on, mark, cpu_us, system_us, queue_us, voluntary, involuntary,"
        " minor_faults, major_faults, io_calls, io_bytes FROM phase ORDER BY end_us",
        -1, &row, nullptr);
    for (uint64_t count = 1; row && (result = sqlite3_step(row)) == SQLITE_ROW; count++) {
        list->process = list->process ?: name_process(db, sqlite3_column_int(row, PID));
        if (!add_row(list, row)) {
            (void)fail(error, "%s is damaged: row %lu of its table 'phase' makes no sense", path,
                       count);
            return nullptr;
        }
    }
    return experiment_check_scan(db, result, path, error) ? g_steal_pointer(&list) : nullptr;
}
