/*
 * Trace Event JSON: each thread's stacks as nested slices, with its state innermost. Slices are
 * begin and end events, since whole ones that start together leave their nesting to the viewer.
 */
#include "export/export.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "export/quote.h"
#include "report/describe.h"

/* Half of the longest string that a browser can hold. */
constexpr int64_t MAX_TRACE_BYTES = INT64_C(256) << 20;

/* What an event takes besides its name and arguments, as a rule. */
enum { EVENT_BYTES = 76 };

/* Perfetto drops a slice that is 255 deep, and then ends the wrong ones. */
enum { MAX_DEPTH = 250, INNERMOST_KEPT = 100 };

typedef struct {
    GArray *open;    /* of functions, the root first; nullptr until the thread is seen */
    Context context; /* of its last span */
    int64_t reached_us;
} Track;

typedef struct {
    const Filter *filter;
    FILE *out; /* nullptr while the trace is only measured */
    int64_t bytes, last_start_us;
    int64_t offset_us, next_offset_us; /* merged experiments follow one another */
    GArray *tracks;                    /* by each thread's first index */
    GPtrArray *names, *waits;          /* as JSON, by function and by wait; made on first use */
    GArray *path;
} Tracer;

static void put_event(Tracer *tracer, const Profile *profile, uint32_t thread_index, char phase,
                      int64_t at_us, const char *category, const char *name, const char *more)
{
    const Thread *thread = profile_thread(profile, thread_index);
    if (tracer->out)
        fprintf(tracer->out,
                "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%ld,\"cat\":\"%s\",\"name\":%s%s}",
                tracer->bytes ? "," : "", phase, profile_process(profile, thread->process)->pid,
                thread->tid, at_us, category, name, more);
    tracer->bytes += EVENT_BYTES + (int64_t)(strlen(name) + strlen(more));
}

static const char *name_of(Tracer *tracer, const Profile *profile, uint32_t function)
{
    gpointer *name = &tracer->names->pdata[function];
    return *name = *name
                       ?: quote_for_json(function ? profile_function(profile, function)->name
                                                  : "[frames left out]");
}

static void put_function(Tracer *tracer, const Profile *profile, const Track *track, char phase,
                         uint32_t function)
{
    put_event(tracer, profile, track->context.thread, phase, track->reached_us, "function",
              name_of(tracer, profile, function), "");
}

static char *arguments_of(const char *key, const char *text)
{
    g_autofree char *quoted = quote_for_json(text);
    return g_strdup_printf(",\"args\":{\"%s\":%s}", key, quoted);
}

static void put_state(Tracer *tracer, const Profile *profile, const Track *track, char phase)
{
    uint32_t wait = phase == 'B' ? track->context.wait : 0;
    gpointer *arguments = &tracer->waits->pdata[wait];
    if (wait && !*arguments) {
        g_autofree char *words = describe_wait(profile, &track->context);
        *arguments = arguments_of("on", words);
    }
    ShortText name;
    g_snprintf(name.text, sizeof name.text, "\"[%s]\"", state_names[track->context.state]);
    put_event(tracer, profile, track->context.thread, phase, track->reached_us, "state", name.text,
              *arguments ?: "");
}

/* Ends the state, and all but the outermost `kept` functions. */
static void end_slices(Tracer *tracer, const Profile *profile, Track *track, guint kept)
{
    if (track->open->len)
        put_state(tracer, profile, track, 'E');
    for (guint i = track->open->len; i > kept; i--)
        put_function(tracer, profile, track, 'E', g_array_index(track->open, uint32_t, i - 1));
    g_array_set_size(track->open, kept);
}

static void change_slices(Tracer *tracer, const Profile *profile, Track *track,
                          const Context *context, int64_t at_us)
{
    GArray *path = g_array_set_size(tracer->path, 0);
    for (uint32_t node = context->node; node; node = node_parent(profile, node))
        g_array_append_val(path, node_place(profile, node)->function);
    if (path->len > MAX_DEPTH) {
        g_array_remove_range(path, INNERMOST_KEPT, path->len - MAX_DEPTH);
        g_array_index(path, uint32_t, INNERMOST_KEPT) = 0;
    }
    guint kept = 0;
    while (at_us == track->reached_us && kept < MIN(path->len, track->open->len) &&
           g_array_index(track->open, uint32_t, kept) ==
               g_array_index(path, uint32_t, path->len - 1 - kept))
        kept++;
    end_slices(tracer, profile, track, kept);
    track->context = *context;
    track->reached_us = at_us;
    for (guint i = path->len - kept; i--;) {
        g_array_append_val(track->open, g_array_index(path, uint32_t, i));
        put_function(tracer, profile, track, 'B', g_array_index(path, uint32_t, i));
    }
    put_state(tracer, profile, track, 'B');
}

/* An instant has no slices around it, so its arguments say where in the program it was. */
static void put_count(Tracer *tracer, const Profile *profile, const Span *span, int64_t at_us)
{
    uint32_t node = span->context.node;
    g_autofree char *site = describe_site(profile, node), *place = quote_for_json(site),
                    *metric = quote_for_json(profile->metric);
    g_autofree char *more =
        g_strdup_printf(",\"s\":\"t\",\"args\":{\"event\":%s,\"count\":%ld,\"in\":%s}", metric,
                        span->length_us, place);
    put_event(tracer, profile, span->context.thread, 'i', at_us, "count",
              name_of(tracer, profile, node_place(profile, node)->function), more);
}

static bool is_too_large(const Tracer *tracer)
{
    return !tracer->out && tracer->bytes > MAX_TRACE_BYTES;
}

static void add_span(const Profile *profile, const Span *span, void *data)
{
    Tracer *tracer = data;
    if (is_too_large(tracer))
        return;
    Track *track =
        &g_array_index(tracer->tracks, Track, profile_thread(profile, span->context.thread)->first);
    track->open = track->open ?: g_array_new(FALSE, FALSE, sizeof(uint32_t));
    int64_t start_us = tracer->offset_us + span->start_us;
    tracer->last_start_us = span->start_us;
    if (profile->metric) {
        track->context = span->context;
        put_count(tracer, profile, span, start_us);
        return;
    }
    if (start_us != track->reached_us || span->wakeups ||
        memcmp(&span->context, &track->context, sizeof(Context)) != 0)
        change_slices(tracer, profile, track, &span->context, start_us);
    track->reached_us = start_us + span->length_us;
}

static void put_name(Tracer *tracer, const Profile *profile, uint32_t thread, const char *kind,
                     const char *name)
{
    g_autofree char *arguments = arguments_of("name", name);
    put_event(tracer, profile, thread, 'M', 0, "__metadata", kind, arguments);
}

/* A thread goes by the last name that it had. */
static void end_tracks(Tracer *tracer, const Profile *profile)
{
    g_autofree bool *is_named = g_new0(bool, profile->processes->len);
    for (guint i = 0; i < tracer->tracks->len; i++) {
        Track *track = &g_array_index(tracer->tracks, Track, i);
        if (!track->open)
            continue;
        end_slices(tracer, profile, track, 0);
        const Thread *thread = profile_thread(profile, track->context.thread);
        put_name(tracer, profile, i, "\"thread_name\"", thread->name);
        if (!is_named[thread->process])
            put_name(tracer, profile, i, "\"process_name\"",
                     profile_process(profile, thread->process)->name);
        is_named[thread->process] = true;
    }
    g_array_set_size(tracer->tracks, 0);
}

static void begin_file(const Profile *profile, void *data)
{
    Tracer *tracer = data;
    const Recording *recording = profile_recording(profile, profile->recordings->len - 1);
    uint32_t first_thread = MIN(MAX(tracer->tracks->len, 1), profile->threads->len - 1);
    end_tracks(tracer, profile);
    g_array_set_size(tracer->tracks, profile->threads->len);
    g_ptr_array_set_size(tracer->names, (gint)profile->functions->len);
    g_ptr_array_set_size(tracer->waits, (gint)profile->waits->len);
    tracer->offset_us = tracer->next_offset_us;
    tracer->next_offset_us += recording_extent(recording).end_us;
    for (guint i = 0; i < recording->marks->len; i++) {
        const Mark *mark = &g_array_index(recording->marks, Mark, i);
        g_autofree char *name = quote_for_json(mark->name);
        if (mark->at_us >= tracer->filter->from_us &&
            mark->at_us < (tracer->filter->to_us ?: INT64_MAX))
            put_event(tracer, profile, first_thread, 'i', tracer->offset_us + mark->at_us, "mark",
                      name, ",\"s\":\"g\"");
    }
}

static void track_clear(gpointer track)
{
    g_clear_pointer(&((Track *)track)->open, g_array_unref);
}

static Profile *trace_into(const ExportJob *job, FILE *out, GError **error)
{
    g_autoptr(GArray) tracks = g_array_new(FALSE, TRUE, sizeof(Track));
    g_array_set_clear_func(tracks, track_clear);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) waits = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Tracer tracer = {job->filter, out, .tracks = tracks, names, waits, path};
    g_autoptr(Profile) profile =
        query_run_reading(job->paths, job->filter, QUERY_STACKS | QUERY_ANY_ADDRESS,
                          &(SpanReader){begin_file, add_span, &tracer}, error);
    if (!profile)
        return nullptr;
    end_tracks(&tracer, profile);
    if (!is_too_large(&tracer))
        return g_steal_pointer(&profile);
    (void)fail(error,
               "the trace would pass the limit of %s, which is about all that a viewer loads, at "
               "%.1f s; cut it down with --from and --to, --phase or --thread, or export pprof or "
               "speedscope, which add the stacks up",
               size_format(MAX_TRACE_BYTES).text, (double)tracer.last_start_us / US_PER_S);
    return nullptr;
}

static Profile *write_trace(const ExportJob *job, FILE *out, GError **error)
{
    Profile *profile = trace_into(job, nullptr, error);
    if (!profile)
        return nullptr;
    profile_free(profile);
    fputs("{\"traceEvents\":[", out);
    profile = trace_into(job, out, error);
    if (profile)
        fputs("\n]}\n", out);
    return profile;
}

const ExportFormat export_trace = {"trace", LIST(".trace.json"), false, write_trace};
