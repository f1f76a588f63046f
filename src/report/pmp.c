#include "report/pmp.h"

#include "base/text.h"
#include "report/folding.h"

#include <math.h>

void report_pmp(const Profile *profile, double sample_us, int64_t max_frames, Format format,
                FILE *out)
{
    static const Column columns[] = {{"count", nullptr, COLUMN_INTEGER},
                                     {"stack", nullptr, COLUMN_TEXT}};
    FoldingStyle style = {.leaf_first = true, .separator = ',', .max_frames = max_frames};
    g_autoptr(GArray) stacks = fold_stacks(profile, &style);
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < stacks->len; i++) {
        const FoldedStack *stack = &g_array_index(stacks, FoldedStack, i);
        double count = round((double)stack->weight_us / MAX(sample_us, 1));
        TABLE_ADD(table, FIGURE(MAX(count, 1)), WORDS(stack->text));
    }
    table_sort(table, "count");
    if (format != FORMAT_TEXT)
        table_render(table, format, out);
    for (guint i = 0; format == FORMAT_TEXT && i < table->rows->len; i++) {
        const Field *row = table->rows->pdata[i];
        fprintf(out, "%7.0f %s\n", row[0].number, row[1].text);
    }
}

void pmp_print_backtrace(const Profile *profile, const Span *span, void *out)
{
    const Thread *thread = profile_thread(profile, span->context.thread);
    print_safely(out, "\nThread %u (LWP %d \"%s\"):\n", thread->first, thread->tid, thread->name);
    unsigned depth = 0;
    for (uint32_t node = span->context.node; node; node = node_parent(profile, node)) {
        const Place *place = node_place(profile, node);
        const Function *function = node_function(profile, node);
        const char *module = profile_module(profile, function->module)->path;
        g_autofree char *where = *place->file
                                     ? g_strdup_printf(" at %s:%d", place->file, place->line)
                                     : g_strconcat(*module ? " from " : "", module, nullptr);
        print_safely(out, "#%-2u 0x%016lx in %s ()%s\n", depth++, place->address, function->name,
                     where);
    }
}
