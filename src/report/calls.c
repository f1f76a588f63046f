#include "report/calls.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "report/describe.h"
#include "report/where.h"

#include <string.h>

enum { SLOWEST_SHOWN = 3, STACK_FRAMES = 12, BAR_WIDTH = 40 };

typedef struct {
    char *callee, *detail; /* the second is a thread's name or a call site; may be nullptr */
    pid_t tid;
    int64_t count, timed, longest_ns;
    int64_t partial_us, cost_ns;
    int64_t *steps; /* how many took each long; nullptr if none was timed */
} Tally;

struct Calls {
    MetricKind kind;
    CallGrouping grouping;
    Profile *profile, *slowest_profile; /* those of the counts, and of `slowest` */
    GHashTable *by_index, *by_text;
    GPtrArray *tallies;
    GArray *slowest; /* of Span: for each system call and stack, its slowest */
};

static void tally_free(gpointer data)
{
    Tally *tally = data;
    g_free(tally->callee);
    g_free(tally->detail);
    g_free(tally->steps);
    g_free(tally);
}

/* Takes over `detail`. */
static Tally *find_by_text(Calls *calls, const char *callee, char *detail, pid_t tid)
{
    char *key = g_strdup_printf("%d %s\n%s", tid, callee, tid ? "" : detail ?: "");
    Tally *tally = g_hash_table_lookup(calls->by_text, key);
    if (!tally)
        g_ptr_array_add(calls->tallies,
                        tally = g_memdup2(&(Tally){g_strdup(callee), g_steal_pointer(&detail), tid},
                                          sizeof *tally));
    g_hash_table_insert(calls->by_text, key, tally);
    g_free(detail);
    return tally;
}

static char *describe_caller(const Profile *profile, uint32_t node)
{
    g_autofree char *line = describe_line(node_place(profile, node));
    return node_function(profile, node)->module
               ? g_strdup_printf(*line ? "%s (%s)" : "%s", node_function(profile, node)->name, line)
               : nullptr;
}

static Tally *find_tally(Calls *calls, const Profile *profile, const Span *span)
{
    const Context *context = &span->context;
    const Thread *thread = profile_thread(profile, context->thread);
    uint32_t caller = node_parent(profile, context->node);
    bool by_thread = calls->grouping == CALLS_BY_THREAD,
         by_caller = calls->grouping == CALLS_BY_CALLER;
    gpointer key = hash_pair_key(calls->kind == METRIC_CALLS ? span->metric : context->wait,
                                 by_thread   ? context->thread
                                 : by_caller ? caller
                                             : 0);
    Tally *tally = g_hash_table_lookup(calls->by_index, key);
    if (!tally) {
        tally = find_by_text(calls,
                             calls->kind == METRIC_CALLS
                                 ? profile_metric(profile, span->metric)->name
                                 : profile_wait(profile, context->wait)->syscall,
                             by_thread   ? g_strdup(thread->name)
                             : by_caller ? describe_caller(profile, caller)
                                         : nullptr,
                             by_thread ? thread->tid : 0);
        g_hash_table_insert(calls->by_index, key, tally);
    }
    return tally;
}

static bool has_stack(const Profile *profile, const Span *span)
{
    return node_function(profile, span->context.node)->module != 0;
}

static void keep_if_slowest(Calls *calls, const Span *span)
{
    for (guint i = 0; i < calls->slowest->len; i++) {
        Span *known = &g_array_index(calls->slowest, Span, i);
        if (known->context.node == span->context.node) {
            *known = span->length_us > known->length_us ? *span : *known;
            return;
        }
    }
    g_array_append_vals(calls->slowest, span, 1);
}

static void add_span(const Profile *profile, const Span *span, void *data)
{
    Calls *calls = data;
    const MetricInfo *metric = profile_metric(profile, span->metric);
    Tally *tally = find_tally(calls, profile, span);
    if (metric->kind == calls->kind) {
        tally->count += span->length_us;
        tally->cost_ns = metric->cost_ns;
        tally->partial_us = metric->partial_us;
    } else if (metric->kind == METRIC_SLOWEST) {
        tally->longest_ns = MAX(tally->longest_ns, span->length_us);
        if (has_stack(profile, span))
            keep_if_slowest(calls, span);
    } else {
        tally->steps = tally->steps ?: g_new0(int64_t, MAX_LATENCY_STEP + 1);
        tally->steps[MIN(span->wakeups, MAX_LATENCY_STEP)] += span->length_us;
        tally->timed += span->length_us;
    }
}

static bool read_metric(Calls *calls, char *const *paths, Filter filter, MetricKind kind,
                        GError **error)
{
    filter.metric = (char *)metric_kind_names[kind];
    g_autoptr(Profile) profile = query_run_reading(paths, &filter, QUERY_STACKS | QUERY_ANY_STACK,
                                                   &(SpanReader){nullptr, add_span, calls}, error);
    bool is_read = profile != nullptr;
    g_hash_table_remove_all(calls->by_index);
    if (kind == calls->kind || kind == METRIC_SLOWEST)
        *(kind == calls->kind ? &calls->profile : &calls->slowest_profile) =
            g_steal_pointer(&profile);
    return is_read;
}

static int compare_tallies(gconstpointer a, gconstpointer b)
{
    const Tally *left = *(const Tally *const *)a, *right = *(const Tally *const *)b;
    return COMPARE(right->count, left->count) ?: strcmp(left->callee, right->callee) ?: COMPARE(left->tid, right->tid);
}

static int compare_lengths(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Span *)b)->length_us, ((const Span *)a)->length_us);
}

Calls *calls_read(char *const *paths, const Filter *filter, MetricKind kind, CallGrouping grouping,
                  GError **error)
{
    g_autoptr(Calls) calls = g_new(Calls, 1);
    *calls = (Calls){kind,
                     grouping,
                     nullptr,
                     nullptr,
                     g_hash_table_new(hash_wide_key, nullptr),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
                     g_ptr_array_new_with_free_func(tally_free),
                     g_array_new(FALSE, FALSE, sizeof(Span))};
    if (!read_metric(calls, paths, *filter, kind, error))
        return nullptr;
    for (MetricKind more = kind + 1;
         more <= (kind == METRIC_CALLS ? METRIC_LATENCY : METRIC_SLOWEST); more++)
        if (profile_find_metric(calls->profile, more) &&
            !read_metric(calls, paths, *filter, more, error))
            return nullptr;
    for (guint i = 1; i < calls->profile->metrics->len && grouping == CALLS_BY_CALLEE; i++) {
        const MetricInfo *metric = profile_metric(calls->profile, i);
        if (metric->kind == METRIC_CALLS && kind == METRIC_CALLS && !*metric->note)
            find_by_text(calls, metric->name, nullptr, 0);
    }
    g_ptr_array_sort(calls->tallies, compare_tallies);
    g_array_sort(calls->slowest, compare_lengths);
    return g_steal_pointer(&calls);
}

void calls_free(Calls *calls)
{
    g_clear_pointer(&calls->profile, profile_free);
    g_clear_pointer(&calls->slowest_profile, profile_free);
    g_hash_table_unref(calls->by_index);
    g_hash_table_unref(calls->by_text);
    g_ptr_array_unref(calls->tallies);
    g_array_unref(calls->slowest);
    g_free(calls);
}

const Profile *calls_profile(const Calls *calls)
{
    return calls->profile;
}

static Field quantile(const Tally *tally, double fraction)
{
    int64_t seen = 0;
    for (int step = 0; tally->timed; step++)
        if ((seen += tally->steps[step]) && (double)seen >= fraction * (double)tally->timed)
            return FIGURE(MIN(latency_of_step(step),
                              tally->longest_ns ? (double)tally->longest_ns : INFINITY) /
                          1e9);
    return FIGURE(NAN);
}

static double total_s(const Tally *tally)
{
    double total_ns = 0;
    if (!tally->timed)
        return NAN;
    for (int step = 0; step <= MAX_LATENCY_STEP; step++)
        total_ns += (double)tally->steps[step] * latency_of_step(step);
    return MIN(total_ns,
               tally->longest_ns ? (double)tally->longest_ns * (double)tally->timed : INFINITY) /
           1e9;
}

#define NAME_COLUMNS(calls)                                                                        \
    {(calls)->kind == METRIC_CALLS ? "function" : "syscall",                                       \
     (calls)->kind == METRIC_CALLS ? "function" : "call", COLUMN_TEXT},                            \
        {(calls)->grouping == CALLS_BY_THREAD ? "tid" : nullptr,                                   \
         (calls)->grouping == CALLS_BY_THREAD ? "tid" : nullptr, COLUMN_INTEGER},                  \
    {                                                                                              \
        details[(calls)->grouping], details[(calls)->grouping], COLUMN_TEXT                        \
    }
#define NAME_FIELDS(tally) WORDS((tally)->callee), FIGURE((tally)->tid), WORDS((tally)->detail)

static const char *const details[] = {[CALLS_BY_THREAD] = "thread", [CALLS_BY_CALLER] = "caller"};

Table *calls_table(const Calls *calls)
{
    bool is_timed = false, is_partial = false;
    for (guint i = 0; i < calls->tallies->len; i++) {
        is_timed |= ((const Tally *)calls->tallies->pdata[i])->timed != 0;
        is_partial |= ((const Tally *)calls->tallies->pdata[i])->partial_us != 0;
    }
#define IF_TIMED(key, type)                                                                        \
    {                                                                                              \
        key, is_timed ? key : nullptr, type                                                        \
    }
    const Column columns[] = {
        {"calls", "calls", COLUMN_INTEGER},
        {"per_second", "a second", COLUMN_REAL},
        {"partial_from", is_partial ? "only until" : nullptr, COLUMN_SECONDS},
        {"cost", "~cost", COLUMN_LATENCY},
        {"timed", is_timed && calls->kind == METRIC_CALLS ? "timed" : nullptr, COLUMN_INTEGER},
        IF_TIMED("time", COLUMN_LATENCY),
        IF_TIMED("p50", COLUMN_LATENCY),
        IF_TIMED("p90", COLUMN_LATENCY),
        IF_TIMED("p99", COLUMN_LATENCY),
        IF_TIMED("longest", COLUMN_LATENCY),
        NAME_COLUMNS(calls),
    };
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    table->has_own_units = true;
    for (guint i = 0; i < calls->tallies->len; i++) {
        const Tally *tally = calls->tallies->pdata[i];
        TABLE_ADD(table, FIGURE(tally->count),
                  FIGURE(tally->partial_us
                             ? NAN
                             : (double)tally->count * 1e6 / (double)calls->profile->elapsed_us),
                  FIGURE(tally->partial_us ? (double)tally->partial_us / 1e6 : NAN),
                  FIGURE((double)tally->count * (double)tally->cost_ns / 1e9), FIGURE(tally->timed),
                  FIGURE(total_s(tally)), quantile(tally, 0.5), quantile(tally, 0.9),
                  quantile(tally, 0.99),
                  tally->longest_ns ? FIGURE((double)tally->longest_ns / 1e9) : quantile(tally, 1),
                  NAME_FIELDS(tally));
    }
    return table;
}

Table *calls_histogram(const Calls *calls)
{
    const Column columns[] = {NAME_COLUMNS(calls),
                              {"from", "from", COLUMN_LATENCY},
                              {"to", "to", COLUMN_LATENCY},
                              {"calls", "calls", COLUMN_INTEGER},
                              {nullptr, "", COLUMN_TEXT}};
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    table->has_own_units = true;
    for (guint i = 0; i < calls->tallies->len; i++) {
        const Tally *tally = calls->tallies->pdata[i];
        for (int64_t doubling = 0, seen = 0; seen < tally->timed; doubling++) {
            int64_t count = 0;
            for (int64_t step = doubling * LATENCY_STEPS;
                 step < MIN((doubling + 1) * LATENCY_STEPS, MAX_LATENCY_STEP + 1); step++)
                count += tally->steps[step];
            g_autofree char *bar =
                g_strnfill((gsize)ceil(BAR_WIDTH * (double)count / (double)tally->timed), '#');
            if ((seen += count))
                TABLE_ADD(table, NAME_FIELDS(tally), FIGURE(exp2((double)doubling) / 1e9),
                          FIGURE(exp2((double)doubling + 1) / 1e9), FIGURE(count), WORDS(bar));
        }
    }
    return table;
}

void calls_print_slowest(const Calls *calls, FILE *out)
{
    const Profile *profile = calls->slowest_profile;
    for (guint i = 0; i < MIN(calls->slowest->len, SLOWEST_SHOWN); i++) {
        const Span *span = &g_array_index(calls->slowest, Span, i);
        g_autofree char *thread = describe_thread(profile, span->context.thread);
        fputs(i ? "" : "\nThe slowest in each place, of those that a sample fell in:\n", out);
        print_safely(out, "\n%s took %s at %.3f s, in %s:\n",
                     profile_wait(profile, span->context.wait)->syscall,
                     duration_format(span->length_us).text, (double)span->start_us / 1e6, thread);
        print_stack(profile, span->context.node, STACK_FRAMES, out);
    }
}
