#include "report/folding.h"

#include "base/hash.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    const Profile *profile;
    const FoldingStyle *style;
    char **names; /* by function, made safe on first use */
} Folder;

static char *safe_name(const FoldingStyle *style, const char *name)
{
    char *safe = text_printable(name);
    return style->stand_in ? g_strdelimit(safe, (char[]){style->separator, 0}, style->stand_in)
                           : safe;
}

static char *fold(Folder *folder, const Context *context)
{
    const Profile *profile = folder->profile;
    const FoldingStyle *style = folder->style;
    g_autofree char *state = g_strdup_printf("[%s]", state_names[context->state]);
    g_autofree char *thread = safe_name(style, profile_thread(profile, context->thread)->name);
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    if (style->with_state)
        g_ptr_array_add(parts, state);
    int64_t left = style->max_frames ?: INT64_MAX;
    for (uint32_t node = context->node; node && left--; node = node_parent(profile, node)) {
        char **name = &folder->names[node_place(profile, node)->function];
        *name = *name ?: safe_name(style, node_function(profile, node)->name);
        g_ptr_array_add(parts, *name);
    }
    if (style->with_thread)
        g_ptr_array_add(parts, thread);

    GString *line = g_string_new(nullptr);
    for (guint i = 0; i < parts->len; i++) {
        if (i)
            g_string_append_c(line, style->separator);
        g_string_append(line, parts->pdata[style->leaf_first ? i : parts->len - 1 - i]);
    }
    return g_string_free(line, FALSE);
}

static void folded_stack_clear(gpointer stack)
{
    g_free(((FoldedStack *)stack)->text);
}

static int compare_texts(gconstpointer a, gconstpointer b)
{
    return strcmp(((const FoldedStack *)a)->text, ((const FoldedStack *)b)->text);
}

GArray *fold_stacks(const Profile *profile, const FoldingStyle *style)
{
    Folder folder = {profile, style, g_new0(char *, profile->functions->len)};
    g_autofree uint32_t *merged = profile_merge_by_function(profile);
    /* Both give 1 + an index into `stacks`. The first spares making the same text again. */
    g_autoptr(GHashTable) by_key = g_hash_table_new(hash_wide_key, nullptr);
    g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *stacks = g_array_new(FALSE, FALSE, sizeof(FoldedStack));
    g_array_set_clear_func(stacks, folded_stack_clear);

    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        const Context *context = &cell->context;
        gpointer key = hash_pair_key(merged[context->node],
                                     (style->with_thread ? context->thread * STATE_COUNT : 0) +
                                         (style->with_state ? context->state : 0));
        gpointer number = g_hash_table_lookup(by_key, key);
        if (!number) {
            g_autofree char *text = fold(&folder, context);
            if (!(number = g_hash_table_lookup(by_text, text))) {
                FoldedStack stack = {g_steal_pointer(&text), 0};
                number = GUINT_TO_POINTER(g_array_append_val(stacks, stack)->len);
                g_hash_table_insert(by_text, stack.text, number);
            }
            g_hash_table_insert(by_key, key, number);
        }
        g_array_index(stacks, FoldedStack, GPOINTER_TO_UINT(number) - 1).weight_us +=
            cell->weight_us;
    }
    for (guint i = 0; i < profile->functions->len; i++)
        g_free(folder.names[i]);
    g_free(folder.names);
    g_array_sort(stacks, compare_texts);
    return stacks;
}
