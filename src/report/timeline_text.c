#include "report/timeline_text.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

/* The glyphs differ, so that nothing depends on colour. */
static const char glyphs[STATE_COUNT + 1] = "#+L.-DT";
static const char *const colours[STATE_COUNT] = {"30;42", "30;43", "97;41", "2",
                                                 "34",    "97;45", "7"};
enum { OFF_GLYPH = '/' };

static bool is_asleep(ThreadState state)
{
    return state == STATE_COND_WAIT || state == STATE_SYSCALL;
}

/* Sleeping fills most buckets of most threads, so anything else shows from a fifth of the time. */
static char glyph_of(const Timeline *timeline, const TimeBucket *bucket)
{
    if (timeline->profile->metric)
        return (char)('0' + ceil(9.0 * (double)bucket->state_us[0] / (double)timeline->most));
    int64_t scores[STATE_COUNT];
    int best = 0;
    for (int state = 0; state < STATE_COUNT; state++) {
        scores[state] = bucket->state_us[state] / (is_asleep((ThreadState)state) ? 4 : 1) +
                        !!bucket->state_us[state];
        best = scores[state] > scores[best] ? state : best;
    }
    return glyphs[best];
}

typedef struct {
    char *glyphs;
    const Thread *thread;
    guint threads, order;
    int64_t busy_us;
} Line;

static void line_clear(gpointer line)
{
    g_free(((Line *)line)->glyphs);
}

static char *draw_off_periods(const Timeline *timeline)
{
    char *drawing = g_strnfill((gsize)timeline->buckets, OFF_GLYPH);
    for (guint i = 0; i < timeline->profile->recordings->len; i++) {
        const GArray *periods = profile_recording(timeline->profile, i)->periods;
        for (guint j = 0; j < periods->len; j++) {
            Interval period = g_array_index(periods, Interval, j);
            int64_t end_us = MIN(period.end_us, timeline->time.end_us) - timeline->time.start_us;
            for (int64_t at =
                     MAX(period.start_us - timeline->time.start_us, 0) / timeline->bucket_us;
                 at * timeline->bucket_us < end_us; at++)
                drawing[at] = ' ';
        }
    }
    return drawing;
}

static GArray *draw_lines(const Timeline *timeline, const char *background)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(Line));
    g_array_set_clear_func(lines, line_clear);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < timeline->lanes->len; i++) {
        const Lane *lane = &g_array_index(timeline->lanes, Lane, i);
        if (!lane->buckets)
            continue;
        Line line = {g_strdup(background), profile_thread(timeline->profile, lane->thread), 1, i};
        for (guint j = 0; j < lane->buckets->len; j++) {
            const TimeBucket *bucket = &g_array_index(lane->buckets, TimeBucket, j);
            line.glyphs[bucket->index] = glyph_of(timeline, bucket);
            for (int state = 0; state < STATE_COUNT; state++)
                line.busy_us += is_asleep((ThreadState)state) ? 0 : bucket->state_us[state];
        }
        char *key = g_strconcat(line.glyphs, line.thread->name, nullptr);
        guint twin = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
        if (twin) {
            g_array_index(lines, Line, twin - 1).threads++;
            g_free(line.glyphs);
        }
        g_hash_table_insert(seen, key,
                            GUINT_TO_POINTER(twin ?: g_array_append_val(lines, line)->len));
    }
    return lines;
}

static int compare_busy(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Line *)b)->busy_us, ((const Line *)a)->busy_us);
}

static int compare_order(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Line *)a)->order, ((const Line *)b)->order);
}

static void print_glyphs(const char *drawing, bool in_colour, FILE *out)
{
    while (*drawing) {
        int run = (int)strspn(drawing, (char[]){*drawing, 0});
        const char *glyph = in_colour ? strchr(glyphs, *drawing) : nullptr;
        if (glyph)
            fprintf(out, "\033[%sm%.*s\033[0m", colours[glyph - glyphs], run, drawing);
        else
            fprintf(out, "%.*s", run, drawing);
        drawing += run;
    }
}

static void print_line(const Line *line, bool in_colour, FILE *out)
{
    enum { ID_WIDTH = 7, NAME_WIDTH = TIMELINE_LABEL_WIDTH - ID_WIDTH - 2 };
    g_autofree char *name = text_cut(line->thread->name, NAME_WIDTH);
    g_autofree char *id = line->threads > 1 ? g_strdup_printf("%u x", line->threads)
                                            : g_strdup_printf("%d", line->thread->tid);
    fprintf(out, "%*s %s%*s", ID_WIDTH, id, name, MAX(NAME_WIDTH - text_width(name), 0) + 1, "");
    print_glyphs(g_strchomp(line->glyphs), in_colour, out);
    fputc('\n', out);
}

static void print_axis(const Timeline *timeline, FILE *out)
{
    enum { STEP = 12 };
    int decimals = timeline->bucket_us * STEP < US_PER_S / 10   ? 3
                   : timeline->bucket_us * STEP < 10 * US_PER_S ? 2
                                                                : 0;
    g_autoptr(GString) axis = g_string_new(nullptr);
    for (int at = 0; at + STEP / 2 <= timeline->buckets || !at; at += STEP)
        g_string_append_printf(axis, "%*s|%.*f", MAX(at - (int)axis->len, 0), "", decimals,
                               (double)(timeline->time.start_us + at * timeline->bucket_us) / 1e6);
    fprintf(out, "%*s %s\n", TIMELINE_LABEL_WIDTH - 1, "seconds", axis->str);
}

/* A name goes as far as the next mark. */
static void print_marks(const Timeline *timeline, const GArray *marks, FILE *out)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = &g_array_index(marks, Mark, i);
        int64_t at = (mark->at_us - timeline->time.start_us) / timeline->bucket_us;
        int64_t next = i + 1 < marks->len
                           ? (mark[1].at_us - timeline->time.start_us) / timeline->bucket_us
                           : INT32_MAX;
        at = MAX(at, 0);
        if (next <= at || at >= timeline->buckets)
            continue;
        g_autofree char *label =
            g_strconcat(mark->at_us < timeline->time.start_us - timeline->bucket_us ? "<" : "^",
                        mark->name, nullptr);
        g_autofree char *cut = text_cut(label, MIN(next, timeline->buckets) - at);
        g_string_append_printf(line, "%*s%s", MAX((int)at - text_width(line->str), 0), "", cut);
    }
    if (line->len)
        fprintf(out, "%*s %s\n", TIMELINE_LABEL_WIDTH - 1, "marks", line->str);
}

static void print_legend(const Timeline *timeline, const GArray *lines, bool has_off,
                         bool in_colour, FILE *out)
{
    fputc('\n', out);
    for (int state = 0; state < STATE_COUNT; state++) {
        guint i = 0;
        while (i < lines->len && !strchr(g_array_index(lines, Line, i).glyphs, glyphs[state]))
            i++;
        if (i == lines->len)
            continue;
        print_glyphs((char[]){glyphs[state], 0}, in_colour, out);
        fprintf(out, " %s   ", state_names[state]);
    }
    if (timeline->profile->metric)
        print_safely(out, "1 to 9: ninths of %ld %s   ", timeline->most, timeline->profile->metric);
    if (has_off)
        fprintf(out, "%c collection off   ", OFF_GLYPH);
    fprintf(out, "a column is %s\n", duration_format(timeline->bucket_us * NS_PER_US).text);
}

void timeline_print(const Timeline *timeline, int64_t max_lines, bool in_colour, FILE *out)
{
    g_autofree char *background = draw_off_periods(timeline);
    g_autoptr(GArray) lines = draw_lines(timeline, background);
    if (!lines->len) {
        fputs("No time was recorded that passes the filters.\n", out);
        return;
    }
    guint hidden = 0;
    g_array_sort(lines, compare_busy);
    for (guint i = (guint)max_lines; max_lines && i < lines->len; i++)
        hidden += g_array_index(lines, Line, i).threads;
    g_array_set_size(lines, hidden ? (guint)max_lines : lines->len);
    g_array_sort(lines, compare_order);

    print_axis(timeline, out);
    for (guint i = 0; i < timeline->profile->recordings->len; i++)
        print_marks(timeline, profile_recording(timeline->profile, i)->marks, out);
    for (guint i = 0; i < lines->len; i++)
        print_line(&g_array_index(lines, Line, i), in_colour, out);
    if (hidden)
        fprintf(out, "%u less busy thread%s not shown; -n 0 shows all\n", hidden,
                text_plural(hidden));
    print_legend(timeline, lines, strchr(background, OFF_GLYPH), in_colour, out);
}
