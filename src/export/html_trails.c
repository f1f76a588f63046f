#include "export/html_trails.h"

#include "base/hash.h"

#include <string.h>

static guint hash_context(gconstpointer key)
{
    return context_hash(key);
}

static gboolean contexts_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Context)) == 0;
}

GHashTable *context_table_new()
{
    return g_hash_table_new_full(hash_context, contexts_equal, g_free, nullptr);
}

static uint32_t add_activity(Trails *trails, Context context)
{
    return g_array_append_vals(trails->activities, &(Activity){context}, 1)->len - 1;
}

uint32_t trails_activity_of(Trails *trails, Context context)
{
    context.thread = 0;
    if (state_is_runnable(context.state) && !context.wait) {
        uint32_t *known = &g_array_index(trails->plain, uint32_t, 2 * context.node + context.state);
        return *known = *known ?: add_activity(trails, context);
    }
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(trails->others, &context));
    if (!index) {
        index = add_activity(trails, context);
        g_hash_table_insert(trails->others, g_memdup2(&context, sizeof context),
                            GUINT_TO_POINTER(index));
    }
    return index;
}

static void begin_recording(const Profile *profile, void *data)
{
    Trails *trails = data;
    const Recording *recording = profile_recording(profile, profile->recordings->len - 1);
    int64_t offset_us = trails->offset_us = trails->end_us;
    trails->end_us += recording_extent(recording).end_us;
    g_array_set_size(trails->trails, profile->threads->len);
    g_array_set_size(trails->plain, 2 * profile->nodes->len);

    g_auto(Sieve) sieve = {};
    sieve_init(&sieve, trails->filter, profile);
    for (guint i = 0; i < recording->periods->len; i++) {
        Interval rest = g_array_index(recording->periods, Interval, i), kept;
        for (; sieve_next_overlap(&sieve, rest, &kept); rest.start_us = kept.end_us)
            g_array_append_vals(trails->periods,
                                &(Interval){offset_us + kept.start_us, offset_us + kept.end_us}, 1);
    }
    if (offset_us)
        g_array_append_vals(trails->marks, &(Mark){offset_us, "[next experiment]"}, 1);
    for (guint i = 0; i < recording->marks->len; i++) {
        Mark mark = g_array_index(recording->marks, Mark, i);
        mark.at_us = MIN(offset_us + mark.at_us, trails->end_us);
        g_array_append_val(trails->marks, mark);
    }
}

static void add_span(const Profile *profile, const Span *span, void *data)
{
    Trails *trails = data;
    uint32_t thread = span->context.thread, index = trails_activity_of(trails, span->context);
    Trail *trail = &g_array_index(trails->trails, Trail, profile_thread(profile, thread)->first);
    trail->steps = trail->steps ?: g_array_new(FALSE, FALSE, sizeof(Step));
    trail->offset_us = trails->offset_us;
    trail->thread = thread;
    trail->has_counts = profile->metric != nullptr;
    trail->weight_us += span->length_us;
    g_array_append_vals(trail->steps, &(Step){span->start_us, span->length_us, index}, 1);
    trails->steps++;
}

/* From the cells, since doing it for each span would miss the cache each time. */
static void weigh_activities(Trails *trails)
{
    for (guint i = 0; i < trails->profile->cells->len; i++) {
        const Cell *cell = profile_cell(trails->profile, i);
        uint32_t index = trails_activity_of(trails, cell->context);
        Activity *activity = &g_array_index(trails->activities, Activity, index);
        activity->weight_us += cell->weight_us;
        activity->steps += (int64_t)cell->spans;
    }
}

static int compare_steps(gconstpointer a, gconstpointer b)
{
    return COMPARE((int64_t)((const Step *)a)->start_us, (int64_t)((const Step *)b)->start_us);
}

/* Counts are read in no order. */
static void sort_counts(Trails *trails)
{
    for (guint i = 0; i < trails->trails->len; i++)
        if (g_array_index(trails->trails, Trail, i).has_counts)
            g_array_sort(g_array_index(trails->trails, Trail, i).steps, compare_steps);
}

static void trail_clear(gpointer trail)
{
    g_clear_pointer(&((Trail *)trail)->steps, g_array_unref);
}

bool trails_read(Trails *trails, char *const *paths, const Filter *filter, GError **error)
{
    *trails = (Trails){.trails = g_array_new(FALSE, TRUE, sizeof(Trail)),
                       .activities = g_array_new(FALSE, TRUE, sizeof(Activity)),
                       .periods = g_array_new(FALSE, FALSE, sizeof(Interval)),
                       .marks = g_array_new(FALSE, FALSE, sizeof(Mark)),
                       .filter = filter,
                       .plain = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                       .others = context_table_new()};
    g_array_set_clear_func(trails->trails, trail_clear);
    g_array_set_size(trails->activities, 1);
    trails->profile =
        query_run_reading(paths, filter, QUERY_RECORDED | QUERY_CULPRITS | QUERY_ANY_THREAD,
                          &(SpanReader){begin_recording, add_span, trails}, error);
    if (!trails->profile)
        return false;
    weigh_activities(trails);
    sort_counts(trails);
    return true;
}

void trails_clear(Trails *trails)
{
    GArray *arrays[] = {trails->trails, trails->activities, trails->periods, trails->marks,
                        trails->plain};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(trails->others);
    g_clear_pointer(&trails->profile, profile_free);
}
