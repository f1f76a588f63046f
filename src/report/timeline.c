#include "report/timeline.h"

#include "query/query.h"

static void lane_clear(gpointer lane)
{
    g_clear_pointer(&((Lane *)lane)->buckets, g_array_unref);
}

static void make_lanes(const Profile *profile, void *timeline)
{
    g_array_set_size(((Timeline *)timeline)->lanes, profile->threads->len);
}

static void add_span(const Profile *profile, const Span *span, void *data)
{
    Timeline *timeline = data;
    Lane *lane =
        &g_array_index(timeline->lanes, Lane, profile_thread(profile, span->context.thread)->first);
    lane->thread = span->context.thread;
    GArray *buckets = lane->buckets =
        lane->buckets ?: g_array_new(FALSE, FALSE, sizeof(TimeBucket));
    int64_t at_us = MAX(span->start_us - timeline->time.start_us, 0);
    int64_t end_us =
        MIN(span->start_us + span->length_us, timeline->time.end_us) - timeline->time.start_us;
    end_us = span->metric ? MIN(end_us, at_us + 1) : end_us;
    for (int64_t until_us = 0; at_us < end_us; at_us = until_us) {
        int index = (int)(at_us / timeline->bucket_us);
        until_us = MIN(end_us, (index + 1) * timeline->bucket_us);
        if (!buckets->len || g_array_index(buckets, TimeBucket, buckets->len - 1).index != index)
            g_array_append_vals(buckets, &(TimeBucket){index}, 1);
        g_array_index(buckets, TimeBucket, buckets->len - 1)
            .state_us[span->metric ? 0 : span->context.state] +=
            span->metric ? span->length_us : until_us - at_us;
        timeline->most =
            MAX(timeline->most, g_array_index(buckets, TimeBucket, buckets->len - 1).state_us[0]);
    }
}

Timeline *timeline_read(char *const *paths, const Filter *filter, int buckets, GError **error)
{
    g_autoptr(Profile) outline = query_run(paths, &(Filter){}, QUERY_OUTLINE, error);
    if (!outline)
        return nullptr;
    g_autoptr(Timeline) timeline = g_new0(Timeline, 1);
    timeline->lanes = g_array_new(FALSE, TRUE, sizeof(Lane));
    g_array_set_clear_func(timeline->lanes, lane_clear);
    timeline->time = filter_extent(filter, outline);
    int64_t length_us = timeline->time.end_us - timeline->time.start_us;
    timeline->bucket_us = MAX((length_us + buckets - 1) / buckets, 1);
    timeline->buckets = (int)((length_us + timeline->bucket_us - 1) / timeline->bucket_us);
    timeline->profile = query_run_reading(paths, filter, QUERY_STACKS | QUERY_ANY_STACK,
                                          &(SpanReader){make_lanes, add_span, timeline}, error);
    return timeline->profile ? g_steal_pointer(&timeline) : nullptr;
}

void timeline_free(Timeline *timeline)
{
    g_clear_pointer(&timeline->profile, profile_free);
    g_array_unref(timeline->lanes);
    g_free(timeline);
}

Table *timeline_table(const Timeline *timeline)
{
    enum { FIRST_STATE = 5 };
    Column columns[FIRST_STATE + STATE_COUNT] = {{"pid", nullptr, COLUMN_INTEGER},
                                                 {"tid", nullptr, COLUMN_INTEGER},
                                                 {"name", nullptr, COLUMN_TEXT},
                                                 {"start", nullptr, COLUMN_SECONDS},
                                                 {"end", nullptr, COLUMN_SECONDS}};
    for (int state = 0; state < STATE_COUNT; state++)
        columns[FIRST_STATE + state] =
            (Column){timeline->profile->metric && !state ? "wall" : state_keys[state], nullptr,
                     COLUMN_SECONDS};
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < timeline->lanes->len; i++) {
        const Lane *lane = &g_array_index(timeline->lanes, Lane, i);
        const Thread *thread = profile_thread(timeline->profile, lane->thread);
        for (guint j = 0; lane->buckets && j < lane->buckets->len; j++) {
            const TimeBucket *bucket = &g_array_index(lane->buckets, TimeBucket, j);
            int64_t start_us = timeline->time.start_us + bucket->index * timeline->bucket_us;
            Field fields[G_N_ELEMENTS(columns)] = {
                FIGURE(profile_process(timeline->profile, thread->process)->pid),
                FIGURE(thread->tid), WORDS(thread->name), SECONDS(start_us),
                SECONDS(MIN(start_us + timeline->bucket_us, timeline->time.end_us))};
            for (int state = 0; state < STATE_COUNT; state++)
                fields[FIRST_STATE + state] = SECONDS(bucket->state_us[state]);
            table_add(table, fields, G_N_ELEMENTS(fields));
        }
    }
    return table;
}
