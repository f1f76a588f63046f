#include "source/listing.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/notice.h"
#include "report/choose.h"
#include "source/text.h"

#include <math.h>
#include <string.h>

/* A row that says that so few lines are left out would save nothing. */
enum { LEAST_ELIDED = 4 };

typedef struct {
    const Place *place; /* one of those on the line */
    uint32_t key;
} HotLine;

typedef struct {
    Origins *origins;
    Table *table;
    Totals totals;
    int context;
    bool is_text;
} Annotation;

static bool is_file_meant(const char *file, const char *subject, const char *absolute)
{
    size_t length = strlen(file), tail = strlen(subject);
    return strcmp(file, absolute) == 0 || (tail && g_str_has_suffix(file, subject) &&
                                           (length == tail || file[length - tail - 1] == '/'));
}

static int compare_lines(gconstpointer a, gconstpointer b)
{
    const Place *left = ((const HotLine *)a)->place, *right = ((const HotLine *)b)->place;
    return strcmp(left->file, right->file) ?: COMPARE(left->line, right->line);
}

static void add_candidate(GArray *lines, const Profile *profile, uint32_t place)
{
    g_array_append_vals(lines, &(HotLine){profile_place(profile, place), place}, 1);
}

/* Each has its place's index for a key. */
static bool choose_places(const Profile *profile, const char *subject, GArray *lines,
                          GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(subject ?: "", nullptr);
    for (uint32_t i = 1; subject && i < profile->places->len; i++)
        if (is_file_meant(profile_place(profile, i)->file, subject, absolute))
            add_candidate(lines, profile, i);
    if (lines->len)
        return true;
    uint32_t function = 0;
    if (!choose_function(profile, subject, &function, error))
        return false;
    bool has_lines = false;
    for (uint32_t i = 1; i < profile->places->len; i++) {
        if (profile_place(profile, i)->function == function) {
            add_candidate(lines, profile, i);
            has_lines |= *profile_place(profile, i)->file != 0;
        }
    }
    const Function *chosen = profile_function(profile, function);
    if (has_lines)
        notice("showing %s", chosen->name);
    return has_lines || fail(error,
                             "no source lines are known for %s in %s: build it with -g, or see "
                             "`help symbolize`; `disasm` needs none",
                             chosen->name, profile_module(profile, chosen->module)->name);
}

static void add_row(Annotation *annotation, const char *file, int64_t number, uint32_t key,
                    const char *line)
{
    g_autofree char *shown = source_line_expand(line ?: "");
    g_autofree char *label = number ? g_strdup_printf("%5ld", number) : g_strdup("");
    TABLE_ADD(annotation->table, LISTING_FIELDS(&annotation->totals, key),
              WORDS(*file ? file : nullptr), FIGURE(number ? (double)number : NAN), WORDS(line),
              WORDS(label), WORDS(shown));
}

static void add_remark(Annotation *annotation, const char *remark)
{
    if (annotation->is_text)
        add_row(annotation, "", 0, 0, remark);
}

static void add_cold_lines(Annotation *annotation, const char *file, SourceText *text,
                           int64_t first, int64_t last)
{
    for (int64_t number = MAX(first, 1); number <= last && source_text_line(text, number); number++)
        add_row(annotation, file, number, 0, source_text_line(text, number));
}

static void add_file(Annotation *annotation, const HotLine *lines, guint count)
{
    const Place *first = lines[count - 1].place;
    const char *file = first->file;
    uint32_t module = profile_function(annotation->origins->profile, first->function)->module;
    g_autoptr(SourceText) text =
        *file ? source_text_find_aloud(annotation->origins,
                                       &(SourceClaim){file, module, first->address})
              : nullptr;
    g_autofree char *heading = g_strdup_printf("%s:", *file ? file : "an unknown file");
    add_remark(annotation, heading);
    int64_t shown = 0, context = annotation->context;
    for (guint i = 0; i < count; i++) {
        int64_t number = MAX(lines[i].place->line, 0),
                next = i + 1 < count ? lines[i + 1].place->line : INT64_MAX;
        int64_t start =
            number - context > shown + (shown ? LEAST_ELIDED : 1) ? number - context : shown + 1;
        if (text && shown && start > shown + 1)
            add_remark(annotation, "…");
        add_cold_lines(annotation, file, text, start, number - 1);
        add_row(annotation, file, number, lines[i].key,
                number                ? source_text_line(text, number)
                : annotation->is_text ? "(code of no line)"
                                      : nullptr);
        shown = number ? MIN(number + context, next - 1) : 0;
        add_cold_lines(annotation, file, text, number + 1, shown);
    }
}

/* Sorts them, and leaves one for each line that has time. */
static void add_up(Annotation *annotation, GArray *lines)
{
    const Profile *profile = annotation->origins->profile;
    g_autofree uint32_t *keys = g_new0(uint32_t, profile->places->len);
    g_array_sort(lines, compare_lines);
    HotLine *all = (HotLine *)lines->data;
    guint count = 0, kept = 0;
    for (guint i = 0; i < lines->len; i++) {
        uint32_t place = all[i].key;
        if (!count || compare_lines(&all[count - 1], &all[i]) != 0) {
            all[count] = (HotLine){all[i].place, count + 1};
            count++;
        }
        keys[place] = count;
    }
    listing_totals_init(&annotation->totals, profile, keys, count + 1);
    for (guint i = 0; i < count; i++)
        if (annotation->totals.total[all[i].key].wall_us)
            all[kept++] = all[i];
    g_array_set_size(lines, kept);
}

Table *report_annotate(Origins *origins, const char *subject, int context, Format format,
                       GError **error)
{
    static const Column columns[] = {LISTING_COLUMNS,
                                     {"file", nullptr, COLUMN_TEXT},
                                     {"line", nullptr, COLUMN_INTEGER},
                                     {"source", nullptr, COLUMN_TEXT},
                                     {nullptr, " line", COLUMN_TEXT},
                                     {nullptr, "source", COLUMN_TEXT}};
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(HotLine));
    if (!choose_places(origins->profile, subject, lines, error))
        return nullptr;
    Annotation annotation = {origins, table_new(columns, G_N_ELEMENTS(columns)), .context = context,
                             .is_text = format == FORMAT_TEXT};
    add_up(&annotation, lines);
    if (!lines->len)
        notice("none of the chosen time is in %s", subject ?: "it");
    const HotLine *all = (HotLine *)lines->data;
    for (guint start = 0, end = 0; start < lines->len; start = end) {
        while (end < lines->len && strcmp(all[end].place->file, all[start].place->file) == 0)
            end++;
        add_file(&annotation, all + start, end - start);
    }
    totals_clear(&annotation.totals);
    return annotation.table;
}
