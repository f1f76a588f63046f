#include "overhead/comparison.h"

#include <math.h>

/* Calls stand for progress if they are steady and a real part of the work, not just its log. */
constexpr int MIN_CALLS_A_SECOND = 20;
constexpr int MIN_CALLS_A_CPU_SECOND = 1000;
/* Below this share of a CPU are the timers of a server that has nothing to do. */
constexpr double IDLE_CPU = 0.005;

static void comparison_free(gpointer data)
{
    Comparison *comparison = data;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_free(comparison->sides[side]);
        g_array_unref(comparison->blocks[side]);
    }
    g_hash_table_unref(comparison->threads);
    g_free(comparison->subject);
    g_free(comparison);
}

Findings *findings_new()
{
    Findings *findings = g_new0(Findings, 1);
    findings->comparisons = g_ptr_array_new_with_free_func(comparison_free);
    return findings;
}

void findings_free(Findings *findings)
{
    g_ptr_array_unref(findings->comparisons);
    g_free(findings->target);
    g_free(findings->gauge);
    g_free(findings);
}

Comparison *findings_add(Findings *findings, const char *subject, const char *off, const char *on)
{
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){.subject = g_strdup(subject),
                               .sides = {g_strdup(off), g_strdup(on)},
                               .threads = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free)};
    for (Side side = 0; side < SIDE_COUNT; side++)
        comparison->blocks[side] = g_array_new(FALSE, FALSE, sizeof(Block));
    g_ptr_array_add(findings->comparisons, comparison);
    return comparison;
}

void comparison_add_threads(Comparison *comparison, Side side, const GArray *thread_uses)
{
    for (guint i = 0; i < thread_uses->len; i++) {
        const ThreadUse *use = &g_array_index(thread_uses, ThreadUse, i);
        ThreadSides *thread = g_hash_table_lookup(comparison->threads, GINT_TO_POINTER(use->tid));
        if (!thread) {
            thread = g_new0(ThreadSides, 1);
            thread->tid = use->tid;
            g_hash_table_insert(comparison->threads, GINT_TO_POINTER(use->tid), thread);
        }
        g_strlcpy(thread->name, use->name, sizeof thread->name);
        thread->cpu[side] += use->cpu;
        thread->queue[side] += use->queue;
    }
}

guint comparison_pairs(const Comparison *comparison)
{
    return MIN(comparison->blocks[SIDE_OFF]->len, comparison->blocks[SIDE_ON]->len);
}

Use comparison_total(const Comparison *comparison, Side side)
{
    Use total = {};
    for (guint i = 0; i < comparison_pairs(comparison); i++)
        use_add(&total, &g_array_index(comparison->blocks[side], Block, i).use);
    return total;
}

static double block_rate(const Comparison *comparison, Side side, guint index, Used measure)
{
    const Block *block = &g_array_index(comparison->blocks[side], Block, index);
    return measure == USED_GAUGE ? block->progress
                                 : block->use.amounts[measure] / block->use.seconds;
}

double comparison_rate(const Comparison *comparison, Side side, Used measure)
{
    double sum = 0;
    for (guint i = 0; i < comparison_pairs(comparison); i++)
        sum += block_rate(comparison, side, i, measure);
    return sum / comparison_pairs(comparison);
}

Estimate comparison_estimate(const Comparison *comparison, Used measure)
{
    guint count = comparison_pairs(comparison);
    g_autofree Pair *pairs = g_new(Pair, count);
    for (guint i = 0; i < count; i++)
        pairs[i] = (Pair){block_rate(comparison, SIDE_OFF, i, measure),
                          block_rate(comparison, SIDE_ON, i, measure)};
    return estimate_slowdown(pairs, count);
}

/* By the off side of the headline, so that all rows have the same measure. */
static Used choose_measure(const Findings *findings)
{
    if (findings->gauge)
        return USED_GAUGE;
    const Comparison *headline = findings->comparisons->pdata[findings->headline];
    double calls = comparison_rate(headline, SIDE_OFF, USED_CALLS);
    double cpu = comparison_rate(headline, SIDE_OFF, USED_CPU);
    return calls >= MIN_CALLS_A_SECOND && calls >= MIN_CALLS_A_CPU_SECOND * cpu ? USED_CALLS
                                                                                : USED_CPU;
}

/* Upwards, to two digits. */
static double round_up(double value)
{
    double step = MAX(pow(10, floor(log10(value)) - 1), 1);
    return ceil(value / step) * step;
}

static char *put_in_words(const Findings *findings, const Comparison *comparison,
                          const Judgement *judgement)
{
    const Estimate *estimate = &judgement->estimate;
    switch (estimate->outcome) {
    case OUTCOME_SLOWER:
        if (estimate->slowdown >= 100)
            return g_strdup("slower: it makes no progress at all");
        if (estimate->slowdown >= 50)
            return g_strdup_printf("slower by %.1f%%: the same work takes %.1f times as long",
                                   estimate->slowdown, 100 / (100 - estimate->slowdown));
        if (estimate->high < 1)
            return g_strdup("slower, but by less than 1%");
        return g_strdup_printf("slower by %.1f%%", estimate->slowdown);
    case OUTCOME_FASTER:
        if (estimate->low > -1)
            return g_strdup("no slowdown: a gain of less than 1%");
        return g_strdup_printf(judgement->measure == USED_CPU
                                   ? "%.1f%% more CPU time, which may be cost and not progress"
                                   : "faster by %.1f%%",
                               -estimate->slowdown);
    case OUTCOME_SAME:
        return g_strdup_printf("no measurable slowdown: at most %.1f%%", estimate->high);
    case OUTCOME_NOISY:
        return g_strdup_printf("too noisy to tell; run about %.0f s",
                               round_up(findings->seconds * estimate->longer));
    case OUTCOME_NO_PROGRESS:
        return g_strdup("no progress was made");
    default:
        if (comparison_pairs(comparison) >= MIN_PAIRS)
            return g_strdup("progress is too rare to tell: most blocks saw none");
        return g_strdup_printf("too few %s to tell: an interval takes %d pairs",
                               findings->is_recorded ? "phases" : "blocks", MIN_PAIRS);
    }
}

Judgement findings_judge(const Findings *findings, const Comparison *comparison)
{
    Judgement judgement = {.measure = choose_measure(findings)};
    bool is_idle =
        judgement.measure == USED_CPU && comparison_rate(comparison, SIDE_OFF, USED_CPU) < IDLE_CPU;
    judgement.estimate = is_idle ? (Estimate){NAN, NAN, NAN, OUTCOME_NO_PROGRESS, NAN}
                                 : comparison_estimate(comparison, judgement.measure);
    g_autofree char *words = put_in_words(findings, comparison, &judgement);
    g_strlcpy(judgement.words, words, sizeof judgement.words);
    return judgement;
}
