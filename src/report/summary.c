#include "report/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/describe.h"
#include "report/header.h"
#include "report/imported.h"
#include "report/verdict.h"

#include <string.h>

enum { MAX_ROWS = 8, MAX_IDLE_KINDS = 3, MAX_SITE_WIDTH = 90, MAX_CAUSE_WIDTH = 50 };

constexpr double SMALLEST_ROW = 0.02; /* of the active time */

static char *key_by_row(const Profile *profile, const Cell *cell, void *situation)
{
    g_autofree char *cause = key_by_cause(profile, cell, situation);
    return g_strdup_printf("%d %u %s", cell->context.state,
                           node_place(profile, own_node(profile, cell->context.node))->function,
                           cause);
}

static Table *make_table(const Situation *situation, const Verdict *verdict, bool for_screen)
{
    static const Column columns[] = {
        {"threads", "threads", COLUMN_REAL},
        {"state", "state", COLUMN_TEXT},
        {"on", "on", COLUMN_TEXT},
        {"in", "in", COLUMN_TEXT},
        {"looks_idle", nullptr, COLUMN_BOOLEAN},
        {"verdict", nullptr, COLUMN_TEXT},
        {"explanation", nullptr, COLUMN_TEXT},
    };
    const Profile *profile = situation->profile;
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    g_autofree char *words = g_strchomp(g_strdelimit(g_strdup(verdict->words->str), "\n", ' '));
    for (int is_idle = 0; is_idle <= !for_screen; is_idle++) {
        g_autoptr(GPtrArray) rows =
            groups_of(profile, is_idle ? situation->idle : situation->active, key_by_row,
                      (gpointer)situation);
        for (guint i = 0; i < rows->len; i++) {
            const Group *row = group_at(rows, i);
            if (for_screen &&
                (i == MAX_ROWS || as_threads(profile, row->weight_us) < 0.05 ||
                 (i >= MAX_ROWS / 2 &&
                  (double)row->weight_us < SMALLEST_ROW * (double)situation->active_us)))
                break;
            g_autoptr(GPtrArray) sites = groups_of(profile, row->cells, key_by_site, nullptr);
            g_autofree char *cause = key_by_cause(profile, group_example(row), (gpointer)situation);
            g_autofree char *on = text_cut(cause, for_screen ? MAX_CAUSE_WIDTH : G_MAXLONG);
            g_autofree char *site =
                text_cut(group_at(sites, 0)->key, for_screen ? MAX_SITE_WIDTH : G_MAXLONG);
            TABLE_ADD(table, FIGURE(as_threads(profile, row->weight_us)),
                      WORDS(state_names[group_example(row)->context.state]), WORDS(on), WORDS(site),
                      FIGURE(is_idle), WORDS(verdict->kind), WORDS(words));
        }
    }
    return table;
}

Table *summary_table(const Profile *profile)
{
    g_auto(Situation) situation;
    situation_init(&situation, profile);
    g_auto(Verdict) verdict;
    verdict_init(&verdict, &situation);
    return make_table(&situation, &verdict, false);
}

Table *summary_of_metric(const Profile *profile)
{
    const Column columns[] = {{"count", profile->metric, COLUMN_INTEGER},
                              {"percent", "%", COLUMN_PERCENT},
                              {"in", "in", COLUMN_TEXT}};
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GPtrArray) sites = groups_of(profile, nullptr, key_by_site, nullptr);
    for (guint i = 0; i < MIN(sites->len, MAX_ROWS); i++)
        TABLE_ADD(table, FIGURE(group_at(sites, i)->weight_us),
                  PERCENT(group_at(sites, i)->weight_us, profile->total_us),
                  WORDS(group_at(sites, i)->key));
    return table;
}

char *summary_subject(const Profile *profile)
{
    const ProcessInfo *process = profile_first_process(profile);
    GString *subject = g_string_new(process->name);
    if (process->pid)
        g_string_append_printf(subject, " %d", process->pid);
    if (profile->processes->len > 2)
        g_string_append_printf(subject, " and %u more", profile->processes->len - 2);
    return g_string_free(subject, FALSE);
}

static void print_title(const Profile *profile, FILE *out)
{
    const Recording *recording = profile_recording(profile, 0);
    g_autofree char *subject = summary_subject(profile);
    unsigned threads = profile_count_threads(profile);
    print_safely(out, "%s   %u thread%s   ", subject, threads, text_plural(threads));
    if (profile_first_import(profile)) {
        fputs("imported, so no time was measured\n\n", out);
        return;
    }
    fprintf(out, "%s at %.0f Hz   ", duration_format(profile->elapsed_us * NS_PER_US).text,
            1e6 / MAX(profile_interval_us(profile), 1));
    if (recording_number(recording, "stops"))
        fprintf(out, "longest pause %s",
                duration_format(recording_number(recording, "pause_max_ns")).text);
    else
        fputs("never paused", out);
    fprintf(out, "   %d%% of stacks complete\n\n", (int)(100 * profile_complete_share(profile)));
}

static char *key_by_idle_place(const Profile *profile, const Cell *cell, void *unused)
{
    const Wait *wait = profile_wait(profile, cell->context.wait);
    if (profile_thread(profile, cell->context.thread)->role)
        return g_strdup("of the runtime's own");
    if (*wait->variable)
        return g_strconcat("on ", wait->variable, nullptr);
    return g_strconcat("in ",
                       wait->kind
                           ? node_function(profile, own_node(profile, cell->context.node))->name
                       : *wait->syscall ? wait->syscall
                                        : wait->object,
                       nullptr);
}

static void print_idle(const Situation *situation, FILE *out)
{
    const Profile *profile = situation->profile;
    double threads = as_threads(profile, situation->idle_us);
    g_autoptr(GPtrArray) places = groups_of(profile, situation->idle, key_by_idle_place, nullptr);
    if (threads < 0.5)
        return;
    fprintf(out, "%.0f idle thread%s not shown", threads, threads < 1.5 ? "" : "s");
    guint shown = 0;
    for (; shown < MIN(places->len, MAX_IDLE_KINDS); shown++) {
        const Group *place = group_at(places, shown);
        g_autofree char *words = text_cut(place->key, MAX_CAUSE_WIDTH);
        fprintf(out, "%s%.*f %s", shown ? ", " : " (", as_threads(profile, place->weight_us) < 0.95,
                as_threads(profile, place->weight_us), words);
    }
    fputs(shown < places->len ? ", …)\n" : ")\n", out);
}

void summary_print(const Profile *profile, FILE *out)
{
    print_title(profile, out);
    if (!profile->total_us) {
        fputs("No time was recorded that passes the filters.\n", out);
        return;
    }
    g_auto(Situation) situation;
    situation_init(&situation, profile);
    g_auto(Verdict) verdict;
    verdict_init(&verdict, &situation);
    fprintf(out, "%s\n", verdict.words->str);
    g_autoptr(Table) table = make_table(&situation, &verdict, true);
    if (table->rows->len)
        table_render(table, FORMAT_TEXT, out);
    print_idle(&situation, out);
    fprintf(out, "\nnext: %s\n", verdict.next->str);
}
