#include "base/text.h"
#include "shell/call.h"

static const char *const actions[] = {"clear", nullptr};

static void print_filters(const Call *call)
{
    g_autoptr(GPtrArray) options = options_of(call->command);
    for (guint i = 0; i < options->len; i++) {
        const char *name = ((const Option *)options->pdata[i])->name;
        char **values = option_values(&(Call){.options = call->shell->filters}, name);
        for (; values && *values; values++) {
            g_autofree char *safe = text_printable(*values);
            fprintf(call->out, "--%s %s\n", name, safe);
        }
    }
}

static void keep_filter(gpointer name, gpointer values, gpointer filters)
{
    g_hash_table_insert(filters, name, g_ptr_array_ref(values));
}

static bool run(Call *call, GError **error)
{
    int action = 0;
    g_auto(Filter) checked = {};
    if (call->operands[0]) {
        if (!text_choose(call->operands[0], actions, "action", &action, error))
            return false;
        g_hash_table_remove_all(call->shell->filters);
    }
    if (!call_filter(call, &checked, error))
        return false;
    if (!call->operands[0] && !g_hash_table_size(call->options))
        print_filters(call);
    g_hash_table_foreach(call->options, keep_filter, call->shell->filters);
    return true;
}

const Command command_filter = {
    .name = "filter",
    .group = "Shell",
    .operands = "[clear]",
    .summary = "keep filters set for the reports that follow",
    .details = "With nothing after it, it shows them. A report's own option takes the place of the "
               "one that is kept.",
    .examples = LIST("open test.1.dwell; filter --state running; functions; filter clear"),
    .shared = TAKES_FILTERS,
    .max_operands = 1,
    .words = actions,
    .run = run,
};
