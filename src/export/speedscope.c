/* speedscope's own JSON: weighted stacks, as one profile or as one for each thread. */
#include "export/export.h"

#include "base/hash.h"
#include "base/text.h"
#include "export/quote.h"

typedef struct {
    const ExportJob *job;
    const Profile *profile;
    FILE *out;
    char **
        numbers; /* by function and then by state: its frame's, as text; nullptr until it is used */
    uint32_t frame_count;
    GString *frames; /* their JSON */
} Sheet;

static void put_text(FILE *out, const char *key, const char *text)
{
    g_autofree char *quoted = quote_for_json(text);
    fprintf(out, "\"%s\":%s,", key, quoted);
}

static char *add_frame(Sheet *sheet, const char *name, const char *file)
{
    g_autofree char *quoted_name = quote_for_json(name), *quoted_file = quote_for_json(file);
    g_string_append_printf(sheet->frames, "%s\n{\"name\":%s%s%s}", sheet->frame_count ? "," : "",
                           quoted_name, *file ? ",\"file\":" : "", *file ? quoted_file : "");
    return g_strdup_printf("%u", sheet->frame_count++);
}

static char *frame_of_node(Sheet *sheet, uint32_t node)
{
    const Place *place = node_place(sheet->profile, node);
    char **number = &sheet->numbers[place->function];
    if (!*number)
        *number = add_frame(sheet, node_function(sheet->profile, node)->name, place->file);
    return *number;
}

static char *frame_of_state(Sheet *sheet, ThreadState state)
{
    char **number = &sheet->numbers[sheet->profile->functions->len + state];
    if (!*number) {
        g_autofree char *name = g_strdup_printf("[%s]", state_names[state]);
        *number = add_frame(sheet, name, "");
    }
    return *number;
}

static void put_stack(Sheet *sheet, const Context *context, GPtrArray *path)
{
    g_ptr_array_set_size(path, 0);
    if (sheet->job->with_states)
        g_ptr_array_add(path, frame_of_state(sheet, context->state));
    for (uint32_t node = context->node; node; node = node_parent(sheet->profile, node))
        g_ptr_array_add(path, frame_of_node(sheet, node));
    for (guint i = path->len; i--;) {
        fputs_unlocked(path->pdata[i], sheet->out);
        fputc_unlocked(i ? ',' : ']', sheet->out);
    }
}

static void put_profile(Sheet *sheet, const Cell *cells, guint count)
{
    FILE *out = sheet->out;
    const Thread *thread = profile_thread(sheet->profile, count ? cells->context.thread : 0);
    const char *metric = sheet->profile->metric;
    g_autofree char *who = count && cells->context.thread
                               ? g_strdup_printf("%s %d", thread->name, thread->tid)
                               : g_strdup("all threads");
    /* Its only units are those of time and size, so the name has to say what is counted. */
    g_autofree char *name = metric ? g_strdup_printf("%s of %s", metric, who) : nullptr;
    fputs("{\"type\":\"sampled\",", out);
    put_text(out, "unit", metric ? "none" : "microseconds");
    put_text(out, "name", name ?: who);
    fputs("\"samples\":[", out);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (guint i = 0; i < count; i++) {
        fputs(i ? ",\n[" : "\n[", out);
        put_stack(sheet, &cells[i].context, path);
    }
    fputs("],\n\"weights\":[", out);
    int64_t total = 0;
    for (guint i = 0; i < count; i++) {
        fprintf(out, "%s%ld", i ? "," : "", cells[i].weight_us);
        total += cells[i].weight_us;
    }
    fprintf(out, "],\n\"startValue\":0,\"endValue\":%ld}", total);
}

static int compare_cells(gconstpointer a, gconstpointer b)
{
    const Context *left = a, *right = b;
    return COMPARE(left->thread, right->thread)
               ?: COMPARE(left->node, right->node) ?: COMPARE(left->state, right->state);
}

static Profile *write_speedscope(const ExportJob *job, FILE *out, GError **error)
{
    Profile *profile = export_read_stacks(job, error);
    if (!profile)
        return nullptr;
    guint most_frames = profile->functions->len + STATE_COUNT;
    g_autoptr(GString) frames = g_string_new(nullptr);
    g_autofree char **numbers = g_new0(char *, most_frames);
    Sheet sheet = {job, profile, out, numbers, 0, frames};

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",", out);
    put_text(out, "exporter", "dwell " DWELL_VERSION);
    put_text(out, "name", profile_first_process(profile)->name);
    fputs("\n\"profiles\":[", out);
    g_array_sort(profile->cells, compare_cells);
    const Cell *cells = (const Cell *)profile->cells->data;
    if (!profile->cells->len)
        put_profile(&sheet, cells, 0);
    for (guint start = 0, end = 0; start < profile->cells->len; start = end) {
        while (end < profile->cells->len &&
               cells[end].context.thread == cells[start].context.thread)
            end++;
        fputs(start ? ",\n" : "", out);
        put_profile(&sheet, cells + start, end - start);
    }
    fprintf(out, "],\n\"shared\":{\"frames\":[%s]}}\n", frames->str);
    for (guint i = 0; i < most_frames; i++)
        g_free(numbers[i]);
    return profile;
}

const ExportFormat export_speedscope = {"speedscope", LIST(".speedscope.json"), false,
                                        write_speedscope, LIST("threads", "states")};
