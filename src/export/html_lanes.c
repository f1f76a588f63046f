#include "export/html_lanes.h"

#include "base/hash.h"

enum { MAX_EXTRA_EDGES = 128 };

static void lane_free(gpointer data)
{
    Lane *lane = data;
    g_free(lane->name);
    g_ptr_array_unref(lane->trails);
    g_free(lane);
}

static Lane *add_lane(GPtrArray *lanes, const char *name)
{
    g_ptr_array_add(lanes, g_memdup2(&(Lane){g_strdup(name), g_ptr_array_new()}, sizeof(Lane)));
    return lanes->pdata[lanes->len - 1];
}

static int compare_lanes(gconstpointer a, gconstpointer b)
{
    return COMPARE((*(Lane *const *)b)->weight_us, (*(Lane *const *)a)->weight_us);
}

GPtrArray *lanes_of(const Trails *trails, guint limit)
{
    guint count = 0;
    for (guint i = 0; i < trails->trails->len; i++)
        count += g_array_index(trails->trails, Trail, i).steps != nullptr;
    GPtrArray *lanes = g_ptr_array_new_with_free_func(lane_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < trails->trails->len; i++) {
        Trail *trail = &g_array_index(trails->trails, Trail, i);
        if (!trail->steps)
            continue;
        const char *name = profile_thread(trails->profile, trail->thread)->name;
        Lane *lane = count > limit ? g_hash_table_lookup(by_name, name) : nullptr;
        lane = lane ?: add_lane(lanes, name);
        g_hash_table_insert(by_name, lane->name, lane);
        g_ptr_array_add(lane->trails, trail);
        lane->weight_us += trail->weight_us;
    }
    if (lanes->len <= limit)
        return lanes;
    g_ptr_array_sort(lanes, compare_lanes);
    Lane *others = add_lane(lanes, "[other threads]");
    for (guint i = limit - 1; i < lanes->len - 1; i++)
        g_ptr_array_extend(others->trails, ((Lane *)lanes->pdata[i])->trails, nullptr, nullptr);
    return g_ptr_array_remove_range(lanes, limit - 1, lanes->len - limit);
}

static Interval extent_of(const Trails *trails)
{
    return recording_extent(&(Recording){.periods = trails->periods});
}

static int compare_times(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The least of 1, 2, 3, 5, 10, 20 and so on that is enough. */
static int64_t round_up(int64_t us)
{
    static const int64_t digits[] = {1, 2, 3, 5};
    for (int64_t power = 1;; power *= 10)
        for (size_t i = 0; i < G_N_ELEMENTS(digits); i++)
            if (digits[i] * power >= us)
                return digits[i] * power;
}

GArray *slice_time(const Trails *trails, int64_t count, int64_t *slice_us)
{
    Interval extent = extent_of(trails);
    int64_t step_us = *slice_us = round_up((extent.end_us - extent.start_us) / count);
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_append_val(times, extent.end_us);
    for (int64_t us = extent.start_us / step_us * step_us; us < extent.end_us; us += step_us)
        g_array_append_val(times, us);
    if (trails->periods->len <= MAX_EXTRA_EDGES / 2)
        g_array_append_vals(times, trails->periods->data, 2 * trails->periods->len);
    for (guint i = 0; trails->marks->len <= MAX_EXTRA_EDGES && i < trails->marks->len; i++)
        g_array_append_val(times, g_array_index(trails->marks, Mark, i).at_us);
    g_array_sort(times, compare_times);

    GArray *edges = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_append_val(edges, extent.start_us);
    for (guint i = 0; i < times->len; i++) {
        int64_t us = g_array_index(times, int64_t, i);
        if (us > g_array_index(edges, int64_t, edges->len - 1) && us <= extent.end_us)
            g_array_append_val(edges, us);
    }
    return edges;
}

static void close_array(GString *out)
{
    g_string_append_c(g_string_truncate(out, out->len - (out->str[out->len - 1] == ',')), ']');
}

void append_steps(GString *out, const GPtrArray *lanes, const uint32_t *contexts)
{
    g_string_append_c(out, '[');
    int64_t reached_us = 0;
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = lanes->pdata[i];
        for (guint j = 0; j < lane->trails->len; j++) {
            const Trail *trail = lane->trails->pdata[j];
            for (guint k = 0; k < trail->steps->len; k++) {
                const Step *step = &g_array_index(trail->steps, Step, k);
                int64_t start_us = trail->offset_us + (int64_t)step->start_us,
                        length_us = (int64_t)step->length_us;
                if (trail->has_counts)
                    g_string_append_printf(out, "%u,%ld,1,1,%u,%ld,", i, start_us - reached_us,
                                           contexts[step->activity], length_us);
                else
                    g_string_append_printf(out, "%u,%ld,%ld,0,%u,", i, start_us - reached_us,
                                           length_us, contexts[step->activity]);
                reached_us = start_us + (trail->has_counts ? 1 : length_us);
            }
        }
    }
    close_array(out);
}

/* The time of one stretch, by context. */
typedef struct {
    int64_t *weights_us;
    uint32_t *used, used_count;
    int64_t reached_us;
} Sums;

static Sums sums_new(uint32_t context_count)
{
    return (Sums){g_new0(int64_t, context_count), g_new(uint32_t, context_count)};
}

static void sums_clear(Sums *sums)
{
    g_free(sums->weights_us);
    g_free(sums->used);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sums, sums_clear)

static void sums_add(Sums *sums, uint32_t context, int64_t us)
{
    if (us && !sums->weights_us[context])
        sums->used[sums->used_count++] = context;
    sums->weights_us[context] += us;
}

static int compare_contexts(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void sums_flush(Sums *sums, GString *out, guint lane, Interval time)
{
    if (!sums->used_count)
        return;
    g_string_append_printf(out, "%u,%ld,%ld,%u,", lane, time.start_us - sums->reached_us,
                           time.end_us - time.start_us, sums->used_count);
    qsort(sums->used, sums->used_count, sizeof *sums->used, compare_contexts);
    for (uint32_t i = 0, before = 0; i < sums->used_count; before = sums->used[i++]) {
        g_string_append_printf(out, "%u,%ld,", sums->used[i] - before,
                               sums->weights_us[sums->used[i]]);
        sums->weights_us[sums->used[i]] = 0;
    }
    sums->used_count = 0;
    sums->reached_us = time.end_us;
}

typedef struct {
    guint step;
    int64_t taken_us; /* of that step */
} Cursor;

static void take_until(Sums *sums, const Trail *trail, Cursor *cursor, int64_t end_us,
                       const uint32_t *contexts)
{
    for (; cursor->step < trail->steps->len; *cursor = (Cursor){cursor->step + 1}) {
        const Step *step = &g_array_index(trail->steps, Step, cursor->step);
        int64_t length_us = (int64_t)step->length_us,
                due_us = end_us - trail->offset_us - (int64_t)step->start_us;
        due_us = trail->has_counts && due_us > 0 ? length_us
                                                 : CLAMP(due_us, cursor->taken_us, length_us);
        sums_add(sums, contexts[step->activity], due_us - cursor->taken_us);
        cursor->taken_us = due_us;
        if (due_us < length_us)
            return;
    }
}

void append_slices(GString *out, const GPtrArray *lanes, const GArray *edges,
                   const uint32_t *contexts, uint32_t context_count)
{
    g_auto(Sums) sums = sums_new(context_count);
    g_string_append_c(out, '[');
    for (guint i = 0; i < lanes->len; i++) {
        const GPtrArray *trails = ((const Lane *)lanes->pdata[i])->trails;
        g_autofree Cursor *cursors = g_new0(Cursor, trails->len);
        for (guint edge = 1; edge < edges->len; edge++) {
            Interval slice = {g_array_index(edges, int64_t, edge - 1),
                              g_array_index(edges, int64_t, edge)};
            for (guint j = 0; j < trails->len; j++)
                take_until(&sums, trails->pdata[j], &cursors[j],
                           edge + 1 < edges->len ? slice.end_us : INT64_MAX, contexts);
            sums_flush(&sums, out, i, slice);
        }
    }
    close_array(out);
}

void append_whole(GString *out, const Trails *trails, const uint32_t *contexts,
                  uint32_t context_count)
{
    g_auto(Sums) sums = sums_new(context_count);
    for (guint i = 1; i < trails->activities->len; i++)
        sums_add(&sums, contexts[i], g_array_index(trails->activities, Activity, i).weight_us);
    g_string_append_c(out, '[');
    sums_flush(&sums, out, 0, extent_of(trails));
    close_array(out);
}
