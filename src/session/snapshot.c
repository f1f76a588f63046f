#include "session/snapshot.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"
#include "export/export.h"
#include "store/file.h"
#include "store/output_file.h"

#include <string.h>

/* The snapshots that this dwell has written under one pattern. No other file is ever removed. */
typedef struct {
    GQueue files;
    int64_t started_unix_us; /* of the experiment that the last was taken from */
    int64_t reached_us;
} Series;

static Series *series_of(const char *pattern)
{
    static GHashTable *all;
    all = all ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(all, pattern))
        g_hash_table_insert(all, g_strdup(pattern), g_new0(Series, 1));
    return g_hash_table_lookup(all, pattern);
}

static char *expand(const char *pattern, pid_t pid, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *second = g_date_time_format(now, "%Y%m%dT%H%M%S");
    g_autoptr(GString) name = g_string_new(nullptr);
    for (const char *at = pattern; *at; at++) {
        bool is_escape = *at == '%';
        at += is_escape;
        if (!is_escape || *at == '%') {
            g_string_append_c(name, *at);
        } else if (*at == 'p') {
            g_string_append_printf(name, "%d", pid);
        } else if (*at == 'h') {
            g_string_append(name, g_get_host_name());
        } else if (*at == 't') {
            g_string_append_printf(name, "%s.%03dZ", second,
                                   g_date_time_get_microsecond(now) / 1000);
        } else {
            (void)fail_usage(error, "'%s' has an unknown %% in it: use %%p, %%h, %%t or %%%%",
                             pattern);
            return nullptr;
        }
    }
    return g_strdup(name->str);
}

static bool is_experiment_name(const char *name)
{
    return g_str_has_suffix(name, ".dwell");
}

bool snapshot_check(const SnapshotRequest *request, GError **error)
{
    const char *pattern = request->pattern;
    if (!is_experiment_name(pattern) && !export_format_of_file(pattern))
        return fail_usage(
            error, "the ending of '%s' names no format: use .dwell, or one from `help export`",
            pattern);
    if (request->rotate && !strstr(pattern, "%t"))
        return fail_usage(error, "--rotate needs %%t in the name, to tell the files apart");
    g_autofree char *name = expand(pattern, 0, error);
    return name != nullptr;
}

static bool export_into(const ExportFormat *format, const ExportJob *job, FILE *out, GError **error)
{
    g_autoptr(Profile) profile = format->write(job, out, error);
    return profile != nullptr;
}

/* The copy may reach a little further than was planned, and the next must begin there. */
static bool copy_into(const char *from, Filter *times, const char *draft, GError **error)
{
    g_autoptr(Profile) copy =
        experiment_copy(from, draft, error) && experiment_trim(draft, times->from_us, error)
            ? query_run((char *[]){(char *)draft, nullptr}, &(Filter){}, QUERY_OUTLINE, error)
            : nullptr;
    if (copy)
        times->to_us = recording_extent(profile_recording(copy, 0)).end_us;
    return copy != nullptr;
}

static bool write_file(const Session *session, const char *name, bool replace, Filter *times,
                       GError **error)
{
    if (path_is_same_file(name, session->paths[0]))
        return fail(error, "%s is the experiment that is being %s; choose another name", name,
                    session->client ? "recorded" : "read");
    if (!replace && g_file_test(name, G_FILE_TEST_EXISTS))
        return fail(error, "%s already exists; put %%t in the name, or add --force to replace it",
                    name);
    bool is_experiment = is_experiment_name(name);
    g_autoptr(OutputFile) file = output_file_open(
        name, output_get_force_flags(replace) | (is_experiment ? OUTPUT_EXPERIMENT : 0), error);
    return file &&
           (is_experiment
                ? copy_into(session->paths[0], times, output_file_get_temporary_path(file), error)
                : export_into(export_format_of_file(name), &(ExportJob){session->paths, times},
                              output_file_get_stream(file), error)) &&
           output_file_commit(file, error);
}

char *snapshot_take(Session *session, const SnapshotRequest *request, GError **error)
{
    g_autoptr(Profile) outline = session_check_single_experiment(session, "snapshot", error)
                                     ? query_run(session->paths, &(Filter){}, QUERY_OUTLINE, error)
                                     : nullptr;
    if (!outline)
        return nullptr;
    const Recording *recording = profile_recording(outline, 0);
    Series *series = series_of(request->pattern);
    int64_t started_unix_us = recording_number(recording, "started_unix_us");
    Filter times = {.to_us = recording_extent(recording).end_us};
    times.from_us = request->last_ns ? MAX(times.to_us - request->last_ns / NS_PER_US, 0)
                    : series->started_unix_us == started_unix_us ? series->reached_us
                                                                 : 0;
    if (times.from_us >= times.to_us)
        return g_strdup("");

    pid_t pid = session_is_live(session) ? g_array_index(session->targets, Target, 0).pid
                                         : profile_first_process(outline)->pid;
    g_autofree char *name = expand(request->pattern, pid, error);
    if (!name || !write_file(session, name, request->replace, &times, error))
        return nullptr;
    series->started_unix_us = started_unix_us;
    series->reached_us = times.to_us;
    if (request->rotate)
        g_queue_push_tail(&series->files, g_canonicalize_filename(name, nullptr));
    while (request->rotate && series->files.length > request->rotate) {
        g_autofree char *oldest = g_queue_pop_head(&series->files);
        experiment_remove(oldest);
    }
    return g_steal_pointer(&name);
}
