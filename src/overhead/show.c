#include "overhead/show.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>

enum { THREADS_SHOWN = 5 };

static const struct {
    const char *key, *heading;
    double scale;
} measures[] = {
    [USED_CPU] = {"cpu", "on a CPU, ms", 1e3},
    [USED_SYSTEM] = {"system", "  in the kernel, ms", 1e3},
    [USED_QUEUE] = {"cpu_wait", "waiting for a CPU, ms", 1e3},
    [USED_VOLUNTARY] = {"voluntary_switches", "voluntary switches", 1},
    [USED_INVOLUNTARY] = {"involuntary_switches", "involuntary switches", 1},
    [USED_MINOR_FAULTS] = {"minor_faults", "minor faults", 1},
    [USED_MAJOR_FAULTS] = {"major_faults", "major faults", 1},
    [USED_CALLS] = {"io_calls", "read and write calls", 1},
    [USED_BYTES] = {"io_bytes", "read and written, KiB", 1.0 / 1024},
    [USED_GAUGE] = {"progress", "progress", 1},
};

static const char *const outcome_names[] = {
    [OUTCOME_SLOWER] = "slower", [OUTCOME_FASTER] = "faster",   [OUTCOME_SAME] = "same",
    [OUTCOME_NOISY] = "noisy",   [OUTCOME_TOO_FEW] = "too-few", [OUTCOME_NO_PROGRESS] = "idle",
};

static Table *tabulate_verdicts(const Findings *findings)
{
    static const Column columns[] = {
        {"subject", "with", COLUMN_TEXT},         {"baseline", nullptr, COLUMN_TEXT},
        {"rate", nullptr, COLUMN_INTEGER},        {"slowdown_percent", "slowdown%", COLUMN_PERCENT},
        {"low_percent", "low", COLUMN_PERCENT},   {"high_percent", "high", COLUMN_PERCENT},
        {"pairs", "pairs", COLUMN_INTEGER},       {"measure", nullptr, COLUMN_TEXT},
        {"off_per_second", nullptr, COLUMN_REAL}, {"on_per_second", nullptr, COLUMN_REAL},
        {"outcome", nullptr, COLUMN_TEXT},        {"verdict", "verdict", COLUMN_TEXT},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < findings->comparisons->len; i++) {
        const Comparison *comparison = findings->comparisons->pdata[i];
        Judgement judged = findings_judge(findings, comparison);
        TABLE_ADD(table, WORDS(comparison->subject), WORDS(comparison->sides[SIDE_OFF]),
                  FIGURE(comparison->rate_hz ? (double)comparison->rate_hz : NAN),
                  FIGURE(judged.estimate.slowdown), FIGURE(judged.estimate.low),
                  FIGURE(judged.estimate.high), FIGURE(comparison_pairs(comparison)),
                  WORDS(measures[judged.measure].key),
                  FIGURE(comparison_rate(comparison, SIDE_OFF, judged.measure)),
                  FIGURE(comparison_rate(comparison, SIDE_ON, judged.measure)),
                  WORDS(outcome_names[judged.estimate.outcome]), WORDS(judged.words));
    }
    return table;
}

static Table *tabulate_counters(const Findings *findings, const Comparison *comparison,
                                Format format)
{
    const Column columns[] = {
        {"counter", "each second", COLUMN_TEXT},
        {"off", comparison->sides[SIDE_OFF], COLUMN_REAL},
        {"on", comparison->sides[SIDE_ON], COLUMN_REAL},
        {"change_percent", "change%", COLUMN_PERCENT},
        {"margin_percent", "±", COLUMN_PERCENT},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (int i = findings->gauge ? -1 : 0; i < USED_COUNT; i++) {
        Used measure = i < 0 ? USED_GAUGE : (Used)i;
        Estimate estimate = comparison_estimate(comparison, measure);
        bool is_text = format == FORMAT_TEXT;
        double scale = is_text ? measures[measure].scale : 1;
        double off = scale * comparison_rate(comparison, SIDE_OFF, measure);
        /* A percentage of what reads as 0.0 says nothing. */
        if (is_text && off < 0.05)
            estimate.slowdown = NAN;
        TABLE_ADD(table, WORDS(is_text ? measures[measure].heading : measures[measure].key),
                  FIGURE(off), FIGURE(scale * comparison_rate(comparison, SIDE_ON, measure)),
                  FIGURE(0 - estimate.slowdown), FIGURE(estimate.slowdown - estimate.low));
    }
    return table;
}

/* First come those that lost most time on a CPU, or gained most on a run queue. */
static Table *tabulate_threads(const Comparison *comparison)
{
    static const Column columns[] = {
        {"tid", "tid", COLUMN_INTEGER},
        {"name", "thread", COLUMN_TEXT},
        {"cpu_off_percent", "cpu% off", COLUMN_PERCENT},
        {"cpu_on_percent", "on", COLUMN_PERCENT},
        {"cpu_wait_off_percent", "cpu-wait% off", COLUMN_PERCENT},
        {"cpu_wait_on_percent", "on", COLUMN_PERCENT},
        {"harm_percent", nullptr, COLUMN_PERCENT},
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    double off = 100 / comparison_total(comparison, SIDE_OFF).seconds;
    double on = 100 / comparison_total(comparison, SIDE_ON).seconds;
    g_autoptr(GList) threads = g_hash_table_get_values(comparison->threads);
    for (const GList *link = threads; link; link = link->next) {
        const ThreadSides *thread = link->data;
        double cpu[] = {off * thread->cpu[SIDE_OFF], on * thread->cpu[SIDE_ON]};
        double queue[] = {off * thread->queue[SIDE_OFF], on * thread->queue[SIDE_ON]};
        TABLE_ADD(table, FIGURE(thread->tid), WORDS(thread->name), FIGURE(cpu[SIDE_OFF]),
                  FIGURE(cpu[SIDE_ON]), FIGURE(queue[SIDE_OFF]), FIGURE(queue[SIDE_ON]),
                  FIGURE(fmax(cpu[SIDE_OFF] - cpu[SIDE_ON], queue[SIDE_ON] - queue[SIDE_OFF])));
    }
    table_sort(table, "harm_percent");
    return table;
}

static void print_answer(const Findings *findings, const Comparison *comparison,
                         const Judgement *judged, FILE *out)
{
    const Estimate *estimate = &judged->estimate;
    print_safely(out, "With %s: %s.\n", comparison->subject, judged->words);
    if (isfinite(estimate->low))
        fprintf(out,
                "The slowdown is %.1f%%, and with 95%% confidence between %.1f%% and %.1f%%.\n",
                estimate->slowdown, estimate->low, estimate->high);
    else if (isfinite(estimate->slowdown))
        fprintf(out, "The difference is a slowdown of %.1f%%, which may be chance.\n",
                estimate->slowdown);
    if (estimate->outcome == OUTCOME_NO_PROGRESS)
        fputs(findings->gauge ? "Put the target under load, and check that this number counts it.\n"
                              : "The process was idle; its children are not counted. Put it under "
                                "load, or name the one that works.\n",
              out);
}

static void print_caveats(const Findings *findings, Used measure, FILE *out)
{
    if (findings->gauge)
        print_safely(out, "Progress is %s.\n", findings->gauge);
    else if (measure == USED_CALLS)
        fputs(
            "Progress is taken to be read and write calls. That holds if each piece of work makes "
            "as many;\nit misses work that makes none, and requests that only take longer.\n",
            out);
    else
        fputs(
            "Progress is taken to be CPU time. That shows time lost to stops and to waiting for a "
            "CPU;\nit misses work that a collector adds on the target's own time, as perf's "
            "interrupts do.\n",
            out);
    if (findings->tool_settle_ns)
        fprintf(out,
                "Each time, the tool got %s to start and was then measured for %s.\n"
                "If it starts more slowly, or works in longer rounds, raise --settle or --block.\n",
                duration_format(findings->tool_settle_ns).text,
                duration_format(findings->block_ns).text);
    if (findings->is_recorded)
        fputs("The phases were not in random order, so a change of load can pass for an effect.\n"
              "`overhead -p PID` rules that out.\n",
              out);
    else if (!findings->gauge)
        fputs("--counter SYMBOL or --progress COMMAND measures the work itself.\n", out);
}

static void print_screen(const Findings *findings, const Table *verdicts, const Table *counters,
                         Table *threads, FILE *out)
{
    const Comparison *headline = findings->comparisons->pdata[findings->headline];
    Judgement judged = findings_judge(findings, headline);
    guint pairs = comparison_pairs(headline);
    print_safely(out, "%s   %.1f s   %u pair%s of %s\n", findings->target, findings->seconds, pairs,
                 text_plural(pairs), findings->is_recorded ? "phases" : "blocks in random order");
    fputc('\n', out);
    print_answer(findings, headline, &judged, out);
    const Table *tables[] = {
        verdicts->rows->len > 1 ? verdicts : nullptr,
        counters,
        threads->rows->len && judged.estimate.outcome == OUTCOME_SLOWER ? threads : nullptr,
    };
    table_truncate(threads, THREADS_SHOWN);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!tables[i])
            continue;
        fputs(tables[i] == threads ? "\nThe threads that suffered most:\n" : "\n", out);
        table_render(tables[i], FORMAT_TEXT, out);
    }
    fputc('\n', out);
    print_caveats(findings, judged.measure, out);
}

void findings_show(const Findings *findings, Format format, FILE *out)
{
    const Comparison *headline = findings->comparisons->pdata[findings->headline];
    g_autoptr(Table) verdicts = tabulate_verdicts(findings);
    g_autoptr(Table) counters = tabulate_counters(findings, headline, format);
    g_autoptr(Table) threads = tabulate_threads(headline);
    if (format == FORMAT_TEXT)
        print_screen(findings, verdicts, counters, threads, out);
    else if (format == FORMAT_CSV)
        table_render(verdicts, format, out);
    else
        table_render_headed_json(verdicts, findings->headline,
                                 (NamedTable[]){{"counters", counters}, {"threads", threads}, {0}},
                                 out);
}
