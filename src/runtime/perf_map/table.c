#include "runtime/perf_map/table.h"

enum { MAX_NAME_LENGTH = 1024, MAX_RETIRED = 4096, NODE_BYTES = 64 };

JitLines *jit_lines_new()
{
    JitLines lines = {g_array_new(FALSE, FALSE, sizeof(JitLine)), g_string_chunk_new(64), 1024};
    return g_memdup2(&lines, sizeof lines);
}

void jit_lines_free(JitLines *lines)
{
    if (!lines)
        return;
    g_array_unref(lines->lines);
    g_string_chunk_free(lines->files);
    g_free(lines);
}

static size_t function_bytes(const JitFunction *function)
{
    return NODE_BYTES + sizeof *function + strlen(function->name) +
           (function->lines ? function->lines->bytes : 0);
}

static void function_free(gpointer function)
{
    jit_lines_free(((JitFunction *)function)->lines);
    g_free(function);
}

/* Ranges that overlap are equal, so a lookup finds any one of them. */
static int compare_ranges(gconstpointer left, gconstpointer right, gpointer data)
{
    const Range *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

void jit_table_init(JitTable *table)
{
    *table = (JitTable){g_tree_new_full(compare_ranges, nullptr, nullptr, function_free)};
}

void jit_table_clear(JitTable *table)
{
    g_tree_unref(table->current);
    g_queue_clear_full(&table->retired, function_free);
}

static void retire(JitTable *table, JitFunction *function, Moment moment)
{
    g_tree_steal(table->current, function);
    function->until_ns = moment.earliest_ns;
    g_queue_push_head(&table->retired, function);
    if (table->retired.length > MAX_RETIRED) {
        JitFunction *oldest = g_queue_pop_tail(&table->retired);
        table->bytes -= function_bytes(oldest);
        function_free(oldest);
    }
}

void jit_table_add(JitTable *table, Range range, const char *name, size_t length, JitLines *lines,
                   Moment moment)
{
    if (range.start >= range.end || !length) {
        jit_lines_free(lines);
        return;
    }
    length = MIN(length, MAX_NAME_LENGTH);
    JitFunction *function = g_malloc0(sizeof *function + length + 1);
    *function = (JitFunction){range, 0, INT64_MAX, lines};
    memcpy(function->name, name, length);
    /* Where nothing lay before, whatever ran there was this. */
    for (JitFunction *old; (old = g_tree_lookup(table->current, &range));) {
        retire(table, old, moment);
        function->since_ns = moment.latest_ns;
    }
    g_tree_insert(table->current, function, function);
    table->bytes += function_bytes(function);
}

void jit_table_move(JitTable *table, uint64_t from, Range to, Moment moment)
{
    JitFunction *old = jit_table_find(table, from, INT64_MAX - 1);
    if (!old || old->range.start != from || old->until_ns != INT64_MAX)
        return;
    g_autofree char *name = g_strdup(old->name);
    table->bytes -= old->lines ? old->lines->bytes : 0;
    JitLines *lines = g_steal_pointer(&old->lines);
    retire(table, old, moment);
    jit_table_add(table, to, name, strlen(name), lines, moment);
}

JitFunction *jit_table_find(const JitTable *table, uint64_t address, int64_t at_ns)
{
    JitFunction *found = nullptr;
    /* Of those that ended after that time, the first to do so was there then. */
    for (GList *link = table->retired.head; link; link = link->next) {
        JitFunction *function = link->data;
        if (function->until_ns <= at_ns)
            break;
        found = range_contains(function->range, address) ? function : found;
    }
    found = found ?: g_tree_lookup(table->current, &(Range){address, address + 1});
    return found && found->since_ns <= at_ns && range_contains(found->range, address) ? found
                                                                                      : nullptr;
}
