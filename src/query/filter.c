#include "query/filter.h"

#include "arch/abi.h"
#include "base/error.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

void filter_clear(Filter *filter)
{
    g_strfreev(filter->threads);
    g_strfreev(filter->syscalls);
    g_strfreev(filter->folds);
    g_free(filter->metric);
    g_clear_pointer(&filter->focus, g_regex_unref);
    g_clear_pointer(&filter->ignore, g_regex_unref);
    g_free(filter->phase);
}

bool thread_matches(const Thread *thread, const char *wanted)
{
    return strcmp(thread->name, wanted) == 0 || fnmatch(wanted, thread->name, 0) == 0 ||
           g_ascii_string_to_signed(wanted, 10, thread->tid, thread->tid, nullptr, nullptr);
}

static guint8 *sift_threads(const Filter *filter, const Profile *profile)
{
    guint8 *kept = g_malloc0(profile->threads->len);
    for (guint i = 0; i < profile->threads->len; i++) {
        kept[i] = !filter->threads;
        for (char **wanted = filter->threads; wanted && *wanted && !kept[i]; wanted++)
            kept[i] = thread_matches(profile_thread(profile, i), *wanted);
    }
    return kept;
}

/* An experiment may be from another processor, or imported, and have calls that are unknown here.
 */
static bool mark_waits_in(const Profile *profile, const char *name, guint8 *kept)
{
    const char *known = abi_find_syscall(&abi_native, name);
    bool is_found = false;
    for (guint i = 1; i < profile->waits->len; i++) {
        const char *call = profile_wait(profile, i)->syscall;
        bool is_meant = g_ascii_strcasecmp(call, name) == 0 || g_strcmp0(call, known) == 0;
        kept[i] |= is_meant;
        is_found |= is_meant;
    }
    return is_found || known;
}

static guint8 *sift_waits(const Filter *filter, const Profile *profile)
{
    guint8 *kept = memset(g_malloc(profile->waits->len), !filter->syscalls, profile->waits->len);
    for (char **name = filter->syscalls; name && *name; name++)
        mark_waits_in(profile, *name, kept);
    return kept;
}

static guint8 *sift_nodes(const Filter *filter, const Profile *profile)
{
    enum { FOCUSED = 1, IGNORED = 2 };
    g_autofree guint8 *functions = g_malloc0(profile->functions->len);
    for (guint i = 1; i < profile->functions->len && (filter->focus || filter->ignore); i++) {
        g_autofree char *name = g_utf8_make_valid(profile_function(profile, i)->name, -1);
        functions[i] =
            (filter->focus && g_regex_match(filter->focus, name, 0, nullptr) ? FOCUSED : 0) |
            (filter->ignore && g_regex_match(filter->ignore, name, 0, nullptr) ? IGNORED : 0);
    }
    guint8 *marks = g_malloc0(profile->nodes->len);
    marks[0] = filter->focus ? 0 : FOCUSED;
    for (guint i = 1; i < profile->nodes->len; i++)
        marks[i] = marks[node_parent(profile, i)] | functions[node_place(profile, i)->function];
    for (guint i = 0; i < profile->nodes->len; i++)
        marks[i] = (marks[i] == FOCUSED ? SIEVE_KEPT : 0) |
                   (profile_node(profile, i)->is_incomplete ? SIEVE_INCOMPLETE : 0);
    return marks;
}

static GArray *find_windows(const Filter *filter, const Recording *recording)
{
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(Interval));
    Interval whole = {filter->from_us, filter->to_us ?: INT64_MAX};
    if (!filter->phase)
        return g_array_append_val(windows, whole);
    const GArray *marks = recording->marks;
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = &g_array_index(marks, Mark, i);
        Interval window = {MAX(mark->at_us, whole.start_us),
                           MIN(i + 1 < marks->len ? mark[1].at_us : INT64_MAX, whole.end_us)};
        if (strcmp(mark->name, filter->phase) == 0 && window.start_us < window.end_us)
            g_array_append_val(windows, window);
    }
    return windows;
}

Interval filter_extent(const Filter *filter, const Profile *profile)
{
    Interval extent = {INT64_MAX, 0};
    for (guint i = 0; i < profile->recordings->len; i++) {
        g_auto(Sieve) sieve = {.windows = find_windows(filter, profile_recording(profile, i))};
        Interval rest = recording_extent(profile_recording(profile, i)), kept;
        for (; sieve_next_overlap(&sieve, rest, &kept); rest.start_us = kept.end_us)
            extent =
                (Interval){MIN(extent.start_us, kept.start_us), MAX(extent.end_us, kept.end_us)};
    }
    return extent.end_us ? extent : (Interval){};
}

void sieve_init(Sieve *sieve, const Filter *filter, const Profile *profile)
{
    *sieve =
        (Sieve){filter, sift_threads(filter, profile), sift_waits(filter, profile),
                sift_nodes(filter, profile),
                find_windows(filter, profile_recording(profile, profile->recordings->len - 1))};
}

void sieve_clear(Sieve *sieve)
{
    g_free(sieve->threads);
    g_free(sieve->waits);
    g_free(sieve->nodes);
    g_clear_pointer(&sieve->windows, g_array_unref);
}

bool sieve_next_overlap(const Sieve *sieve, Interval time, Interval *kept)
{
    const Interval *windows = (const Interval *)sieve->windows->data;
    guint low = 0, high = sieve->windows->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (windows[middle].end_us <= time.start_us)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == sieve->windows->len)
        return false;
    *kept = (Interval){MAX(time.start_us, windows[low].start_us),
                       MIN(time.end_us, windows[low].end_us)};
    return kept->start_us < kept->end_us;
}

int64_t sieve_overlap_us(const Sieve *sieve, int64_t start_us, int64_t end_us)
{
    int64_t overlap_us = 0;
    for (Interval kept = {0, start_us};
         sieve_next_overlap(sieve, (Interval){kept.end_us, end_us}, &kept);)
        overlap_us += kept.end_us - kept.start_us;
    return overlap_us;
}

static bool is_system(const char *pattern)
{
    return g_ascii_strcasecmp(pattern, "system") == 0;
}

static bool module_matches(const Module *module, const char *pattern)
{
    return module_name_matches(module->name, pattern) || fnmatch(pattern, module->path, 0) == 0;
}

uint32_t *filter_fold_nodes(const Filter *filter, const Profile *profile)
{
    g_autofree bool *is_folded = g_new0(bool, profile->functions->len);
    for (guint i = 1; i < profile->functions->len; i++) {
        const Function *function = profile_function(profile, i);
        /* A label, such as [incomplete], is nobody's caller. */
        is_folded[i] = !function->module;
        for (char **pattern = filter->folds; *pattern; pattern++)
            is_folded[i] |=
                is_system(*pattern)
                    ? !function->is_own
                    : module_matches(profile_module(profile, function->module), *pattern);
    }
    uint32_t *nodes = g_new0(uint32_t, profile->nodes->len);
    for (uint32_t node = 1; node < profile->nodes->len; node++)
        nodes[node] = is_folded[node_place(profile, node)->function]
                          ? nodes[node_parent(profile, node)]
                          : node;
    for (uint32_t node = 1; node < profile->nodes->len; node++)
        nodes[node] = nodes[node] ?: node;
    return nodes;
}

static bool has_module(const Profile *profile, const char *pattern)
{
    for (guint i = 1; i < profile->modules->len; i++)
        if (module_matches(profile_module(profile, i), pattern))
            return true;
    return is_system(pattern);
}

static bool has_mark(const Profile *profile, const char *name)
{
    for (guint i = 0; i < profile->recordings->len; i++) {
        const GArray *marks = profile_recording(profile, i)->marks;
        for (guint j = 0; j < marks->len; j++)
            if (strcmp(g_array_index(marks, Mark, j).name, name) == 0)
                return true;
    }
    return false;
}

static bool check_metric(const char *name, const Profile *profile, GError **error)
{
    g_autoptr(GString) others = g_string_new("time");
    const char *refusal = nullptr;
    for (guint i = 1; i < profile->metrics->len; i++) {
        const MetricInfo *metric = profile_metric(profile, i);
        const char *called = metric->kind == METRIC_EVENT ? metric->name
                             : metric->kind == METRIC_CALLS || metric->kind == METRIC_SYSCALLS
                                 ? metric_kind_names[metric->kind]
                                 : "time";
        if (metric_is_called(metric, name) && (metric->sampled || !*metric->note))
            return true;
        refusal = metric_is_called(metric, name) ? metric->note : refusal;
        if (!strstr(others->str, called))
            g_string_append_printf(others, ", %s", called);
    }
    if (refusal)
        return fail(error, "no %s could be counted: %s", name, refusal);
    return fail(error, "'%s' was not counted, only %s; see `help collect` and `help trace`", name,
                others->str);
}

bool filter_check(const Filter *filter, const Profile *profile, GError **error)
{
    if (filter->metric && !check_metric(filter->metric, profile, error))
        return false;
    if (filter->phase && !has_mark(profile, filter->phase))
        return fail(error, "there is no mark named '%s'; `header` lists the marks", filter->phase);
    for (char **pattern = filter->folds; pattern && *pattern; pattern++)
        if (!has_module(profile, *pattern))
            return fail(error, "no module is named '%s'; `objects` lists them", *pattern);
    g_autofree guint8 *waits = g_malloc0(profile->waits->len);
    for (char **name = filter->syscalls; name && *name; name++)
        if (!mark_waits_in(profile, *name, waits))
            return fail(error, NO_SUCH_SYSCALL, *name);
    g_autofree guint8 *threads = sift_threads(filter, profile);
    if (filter->threads && !memchr(threads + 1, 1, profile->threads->len - 1))
        return fail(error, "no thread has the name or id '%s'; `threads` lists them",
                    filter->threads[0]);
    return true;
}
