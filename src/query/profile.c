#include "query/profile.h"

#include "base/hash.h"
#include "base/skid.h"

#include <math.h>

static void recording_clear(gpointer data)
{
    Recording *recording = data;
    g_hash_table_unref(recording->facts);
    g_array_unref(recording->periods);
    g_array_unref(recording->marks);
}

#define STARTING_WITH(Type, ...)                                                                   \
    g_array_append_vals(g_array_new(FALSE, TRUE, sizeof(Type)), &(Type){__VA_ARGS__}, 1)

Profile *profile_new()
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){
        .strings = g_string_chunk_new(1 << 16),
        .recordings = g_array_new(FALSE, FALSE, sizeof(Recording)),
        .modules = STARTING_WITH(Module, .path = "", .name = "", .build_id = "", .identity = ""),
        .functions = STARTING_WITH(Function, .name = ""),
        .places = STARTING_WITH(Place, .file = ""),
        .nodes = STARTING_WITH(Node, 0),
        .processes = STARTING_WITH(ProcessInfo, .name = "", .command = ""),
        .threads = STARTING_WITH(Thread, .name = ""),
        .waits = STARTING_WITH(Wait, .syscall = "", .variable = "", .object = ""),
        .metrics = STARTING_WITH(MetricInfo, .kind = METRIC_KINDS, .name = "", .note = ""),
        .cells = g_array_new(FALSE, FALSE, sizeof(Cell)),
        .latest = g_array_new(FALSE, FALSE, sizeof(Span)),
    };
    g_array_set_clear_func(profile->recordings, recording_clear);
    return profile;
}

void profile_free(Profile *profile)
{
    GArray *arrays[] = {profile->recordings, profile->modules, profile->functions,
                        profile->places,     profile->nodes,   profile->processes,
                        profile->threads,    profile->waits,   profile->cells,
                        profile->latest,     profile->metrics};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

const Span *latest_of_thread(const Profile *profile, uint32_t thread)
{
    for (guint i = 0; thread && i < profile->latest->len; i++)
        if (profile_thread(profile, profile_latest(profile, i)->context.thread)->first ==
            profile_thread(profile, thread)->first)
            return profile_latest(profile, i);
    return nullptr;
}

const Span *latest_by_tid(const Profile *profile, pid_t tid)
{
    for (guint i = 0; i < profile->latest->len; i++)
        if (profile_thread(profile, profile_latest(profile, i)->context.thread)->tid == tid)
            return profile_latest(profile, i);
    return nullptr;
}

const char *recording_text(const Recording *recording, const char *key)
{
    return g_hash_table_lookup(recording->facts, key) ?: "";
}

int64_t recording_number(const Recording *recording, const char *key)
{
    /* Bounded, so that no sum or product of a stranger's figures overflows. */
    int64_t number = g_ascii_strtoll(recording_text(recording, key), nullptr, 10);
    return CLAMP(number, 0, INT64_C(1) << 58);
}

double recording_per_second(const Recording *recording, const char *key)
{
    int64_t sampled_ns = recording_number(recording, "sampled_ns");
    return sampled_ns ? (double)recording_number(recording, key) * 1e9 / (double)sampled_ns : 0;
}

Interval recording_extent(const Recording *recording)
{
    const Interval *periods = (const Interval *)recording->periods->data;
    guint count = recording->periods->len;
    return count ? (Interval){periods[0].start_us, periods[count - 1].end_us} : (Interval){};
}

int64_t recording_length_us(const Recording *recording)
{
    int64_t length_us = 0;
    for (guint i = 0; i < recording->periods->len; i++) {
        Interval period = g_array_index(recording->periods, Interval, i);
        length_us += period.end_us - period.start_us;
    }
    return length_us;
}

const MetricInfo *profile_find_metric(const Profile *profile, MetricKind kind)
{
    const MetricInfo *found = nullptr;
    for (guint i = profile->metrics->len; --i;)
        if (profile_metric(profile, i)->kind == kind &&
            (!found || profile_metric(profile, i)->sampled))
            found = profile_metric(profile, i);
    return found;
}

bool metric_is_called(const MetricInfo *metric, const char *name)
{
    return metric->kind < METRIC_KINDS &&
           g_ascii_strcasecmp(name, metric->kind == METRIC_EVENT
                                        ? metric->name
                                        : metric_kind_names[metric->kind]) == 0;
}

/* The others are counted. */
static bool is_sampled_event(const Profile *profile)
{
    for (guint i = 1; i < profile->metrics->len; i++)
        if (profile_metric(profile, i)->kind == METRIC_EVENT &&
            metric_is_called(profile_metric(profile, i), profile->metric))
            return true;
    return false;
}

double profile_interval_us(const Profile *profile)
{
    if (profile->metric)
        return is_sampled_event(profile);
    double length_us = 0, ticks = 0;
    for (guint i = 0; i < profile->recordings->len; i++) {
        length_us += (double)recording_number(profile_recording(profile, i), "sampled_ns") / 1e3;
        ticks += (double)recording_number(profile_recording(profile, i), "ticks");
    }
    return ticks > 0 ? length_us / ticks : 0;
}

double profile_error_us(const Profile *profile, double spans, double all_spans)
{
    double rest = all_spans > spans ? 1 - spans / all_spans : 0;
    return 1.96 * profile_interval_us(profile) * sqrt(spans * rest);
}

double profile_complete_share(const Profile *profile)
{
    return 1 - (double)profile->incomplete_us / (double)MAX(profile->total_us, 1);
}

uint32_t *profile_merge_by_function(const Profile *profile)
{
    uint32_t *merged = g_new0(uint32_t, profile->nodes->len);
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_wide_key, nullptr);
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        gpointer key =
            hash_pair_key(merged[node_parent(profile, node)], node_place(profile, node)->function);
        merged[node] = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key)) ?: node;
        if (merged[node] == node)
            g_hash_table_insert(seen, key, GUINT_TO_POINTER(node));
    }
    return merged;
}

KernelCount profile_kernel_count(const Profile *profile)
{
    KernelCount count = {};
    for (guint i = 0; i < profile->threads->len; i++) {
        const Thread *thread = profile_thread(profile, i);
        count.run_us += thread->user_us + thread->system_us;
        count.system_us += thread->system_us;
        count.doubtful_us += MIN(thread->user_us, KERNEL_COUNT_STEP_NS / NS_PER_US / 2);
    }
    return count;
}
