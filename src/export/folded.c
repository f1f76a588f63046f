/* One line a stack, root first, then its microseconds: what flame graph tools read. */
#include "export/export.h"

#include "base/text.h"
#include "report/folding.h"

static Profile *write_folded(const ExportJob *job, FILE *out, GError **error)
{
    Profile *profile = export_read_stacks(job, error);
    if (!profile)
        return nullptr;
    FoldingStyle style = {.separator = ';',
                          .stand_in = ':',
                          .with_thread = job->with_threads,
                          .with_state = job->with_states};
    g_autoptr(GArray) stacks = fold_stacks(profile, &style);
    for (guint i = 0; i < stacks->len; i++) {
        const FoldedStack *stack = &g_array_index(stacks, FoldedStack, i);
        fprintf(out, "%s %ld\n", stack->text, stack->weight_us);
    }
    return profile;
}

const ExportFormat export_folded = {"folded", LIST(".folded", ".collapsed"), false, write_folded,
                                    LIST("threads", "states")};
