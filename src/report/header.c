#include "report/header.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/imported.h"

enum { MAX_LISTED = 10 };

/* More than this after its time, and a tick is worth a word. */
constexpr int64_t NOTABLY_LATE_NS = 2 * NS_PER_MS;

unsigned profile_count_threads(const Profile *profile)
{
    g_autofree bool *seen = g_new0(bool, profile->threads->len);
    unsigned count = 0;
    for (guint i = 1; i < profile->threads->len; i++) {
        const Thread *thread = profile_thread(profile, i);
        count += thread->wall_us && !seen[thread->first];
        seen[thread->first] |= thread->wall_us != 0;
    }
    return count;
}

static char *start_date(const Recording *recording)
{
    int64_t start_us = recording_number(recording, "started_unix_us");
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(start_us / US_PER_S);
    return start_us && date ? g_date_time_format(date, "%F %T %z") : nullptr;
}

static char *list_marks(const Recording *recording, guint most)
{
    GString *list = g_string_new(nullptr);
    for (guint i = 0; i < MIN(recording->marks->len, most); i++) {
        const Mark *mark = &g_array_index(recording->marks, Mark, i);
        g_string_append_printf(list, "%s%s at %.3f s", i ? ", " : "", mark->name,
                               (double)mark->at_us / 1e6);
    }
    if (recording->marks->len > most)
        g_string_append_printf(list, " and %u more", recording->marks->len - most);
    return g_string_free(list, FALSE);
}

Table *header_table_new()
{
    static const Column columns[] = {
        {"experiment", nullptr, COLUMN_TEXT},
        {"pid", nullptr, COLUMN_INTEGER},
        {"name", nullptr, COLUMN_TEXT},
        {"command", nullptr, COLUMN_TEXT},
        {"host", nullptr, COLUMN_TEXT},
        {"kernel", nullptr, COLUMN_TEXT},
        {"started", nullptr, COLUMN_TEXT},
        {"duration", nullptr, COLUMN_SECONDS},
        {"periods", nullptr, COLUMN_INTEGER},
        {"processes", nullptr, COLUMN_INTEGER},
        {"threads", nullptr, COLUMN_INTEGER},
        {"marks", nullptr, COLUMN_TEXT},
        {"rate_asked", nullptr, COLUMN_REAL},
        {"rate_achieved", nullptr, COLUMN_REAL},
        {"over_budget", nullptr, COLUMN_SECONDS},
        {"thinned", nullptr, COLUMN_SECONDS},
        {"ticks", nullptr, COLUMN_INTEGER},
        {"ticks_slowed", nullptr, COLUMN_INTEGER},
        {"late_p99", nullptr, COLUMN_SECONDS},
        {"late_max", nullptr, COLUMN_SECONDS},
        {"stops", nullptr, COLUMN_INTEGER},
        {"pause_p50", nullptr, COLUMN_SECONDS},
        {"pause_p99", nullptr, COLUMN_SECONDS},
        {"pause_max", nullptr, COLUMN_SECONDS},
        {"dwell_cpu", nullptr, COLUMN_SECONDS},
        {"repairs_eintr", nullptr, COLUMN_INTEGER},
        {"repairs_transfer", nullptr, COLUMN_INTEGER},
        {"repairs_impossible", nullptr, COLUMN_INTEGER},
        {"kernel_samples", nullptr, COLUMN_INTEGER},
        {"lost_records", nullptr, COLUMN_INTEGER},
        {"complete_percent", nullptr, COLUMN_PERCENT},
        {"spared", nullptr, COLUMN_INTEGER},
    };
    return table_new(columns, G_N_ELEMENTS(columns));
}

void header_add_row(Table *table, const Profile *profile)
{
    const Recording *recording = profile_recording(profile, 0);
    const ProcessInfo *process = profile_first_process(profile);
    g_autofree char *started = start_date(recording);
    g_autofree char *marks = list_marks(recording, G_MAXUINT);
#define COUNT(key) FIGURE(recording_number(recording, key))
#define TIME(key) FIGURE((double)recording_number(recording, key) / 1e9)
    TABLE_ADD(table, WORDS(recording->path), FIGURE(process->pid), WORDS(process->name),
              WORDS(process->command), WORDS(recording_text(recording, "host")),
              WORDS(recording_text(recording, "kernel")), WORDS(started),
              SECONDS(recording_length_us(recording)), FIGURE(recording->periods->len),
              FIGURE(profile->processes->len - 1), FIGURE(profile_count_threads(profile)),
              WORDS(marks), FIGURE(recording_per_second(recording, "milliticks_asked") / 1000),
              FIGURE(recording_per_second(recording, "ticks")), TIME("over_budget_ns"),
              TIME("thinned_ns"), COUNT("ticks"), COUNT("ticks_slowed"), TIME("late_p99_ns"),
              TIME("late_max_ns"), COUNT("stops"), TIME("pause_p50_ns"), TIME("pause_p99_ns"),
              TIME("pause_max_ns"), TIME("cpu_ns"), COUNT("repairs_eintr"),
              COUNT("repairs_transfer"), COUNT("repairs_impossible"), COUNT("kernel_samples"),
              COUNT("lost_records"), FIGURE(100 * profile_complete_share(profile)),
              COUNT("spared"));
}

#define print_item(out, label, format, ...)                                                        \
    print_safely(out, "%-11s " format "\n", label, ##__VA_ARGS__)
#define DURATION(key) duration_format(recording_number(recording, key)).text

static void print_metrics(const Profile *profile, FILE *out)
{
    for (guint i = 1; i < profile->metrics->len; i++) {
        const MetricInfo *metric = profile_metric(profile, i);
        int64_t count = MAX(metric->total, metric->sampled);
        g_autofree char *cost = g_strdup_printf(
            ", at a cost of about %s",
            duration_format((int64_t)MIN((double)count * (double)metric->cost_ns, 1e18)).text);
        if (metric->kind == METRIC_EVENT || metric->kind == METRIC_CALLS ||
            metric->kind == METRIC_SYSCALLS)
            print_item(out, metric_kind_names[metric->kind], "%s: %s%ld%s%s%s%s", metric->name,
                       metric->is_estimate ? "about " : "", count,
                       metric->partial_us ? " before it was given up" : "",
                       metric->cost_ns ? cost : "", *metric->note ? "; " : "", metric->note);
    }
    const Recording *recording = profile_recording(profile, 0);
    if (recording_number(recording, "kernel_samples"))
        print_item(out, "engine", "%s: %ld samples by the kernel's clock",
                   recording_number(recording, "stops") ? "ptrace and perf" : "perf",
                   recording_number(recording, "kernel_samples"));
    if (recording_number(recording, "lost_records"))
        print_item(out, "lost", "%ld records, for which the kernel had no room",
                   recording_number(recording, "lost_records"));
}

/* A check on the sampling, which can upset threads that wake every few tens of microseconds. */
static void print_cpu_times(const Profile *profile, FILE *out)
{
    int64_t counted_us = profile_kernel_count(profile).run_us;
    bool falls_short = (double)counted_us < 0.95 * (double)profile->running_us;
    if (counted_us)
        print_item(out, "running", "%.2f s by the samples, %.2f s by the kernel's count%s",
                   (double)profile->running_us / 1e6, (double)counted_us / 1e6,
                   falls_short ? " (which lacks any thread that lived under a second)" : "");
}

static void print_cost(const Profile *profile, const Recording *recording, FILE *out)
{
    print_item(out, "rate", "%.0f Hz asked, %.1f Hz achieved",
               recording_per_second(recording, "milliticks_asked") / 1000,
               recording_per_second(recording, "ticks"));
    if (recording_number(recording, "over_budget_ns"))
        print_item(out, "budget",
                   "the rate was lowered for %s, to keep the target's slowdown within it",
                   DURATION("over_budget_ns"));
    if (recording_number(recording, "thinned_ns"))
        print_item(out, "thinned",
                   "for %s, threads that had long been still were looked at only about every %s",
                   DURATION("thinned_ns"), DURATION("widest_look_ns"));
    if (recording_number(recording, "spared"))
        print_item(out, "spared",
                   "%ld times, a thread's state was read, and an earlier stack stood for its own",
                   recording_number(recording, "spared"));
    if (recording_number(recording, "late_max_ns") > NOTABLY_LATE_NS)
        print_item(out, "lateness",
                   "ticks came late by up to %s (p99 %s); each weighs its real time",
                   DURATION("late_max_ns"), DURATION("late_p99_ns"));
    if (recording_number(recording, "ticks_slowed"))
        print_item(out, "backlog", "%ld ticks waited for dwell to unwind and write",
                   recording_number(recording, "ticks_slowed"));
    if (recording_number(recording, "stops"))
        print_item(out, "pause", "p50 %s, p99 %s, max %s, in %ld stops", DURATION("pause_p50_ns"),
                   DURATION("pause_p99_ns"), DURATION("pause_max_ns"),
                   recording_number(recording, "stops"));
    else
        print_item(out, "pause", "none: no thread was stopped");
    print_item(out, "dwell's CPU", "%s, %.1f%% of one core", DURATION("cpu_ns"),
               recording_per_second(recording, "cpu_ns") / 1e7);
    print_item(
        out, "repairs",
        "%ld interrupted calls restarted, %ld short transfers retried, %ld possibly left short",
        recording_number(recording, "repairs_eintr"),
        recording_number(recording, "repairs_transfer"),
        recording_number(recording, "repairs_impossible"));
    print_item(out, "stacks", "%.1f%% complete", 100 * profile_complete_share(profile));
}

static void print_import(const Profile *profile, const Recording *recording, FILE *out)
{
    g_autofree char *counts = describe_import_counts(recording);
    print_item(out, "imported", "from %s", profile_first_process(profile)->command);
    print_item(out, "times", "not measured: a count of %s", counts);
    print_item(out, "states", "%s", describe_import_states(recording));
}

void header_print(const Profile *profile, FILE *out)
{
    const Recording *recording = profile_recording(profile, 0);
    print_item(out, "experiment", "%s", recording->path);
    if (recording_is_imported(recording)) {
        print_import(profile, recording, out);
        return;
    }
    guint processes = profile->processes->len - 1;
    for (guint i = 1; i <= MIN(processes, MAX_LISTED); i++) {
        const ProcessInfo *process = profile_process(profile, i);
        print_item(out, "process", "%d %s: %s", process->pid, process->name, process->command);
    }
    if (processes > MAX_LISTED)
        print_item(out, "", "and %u more", processes - MAX_LISTED);
    print_item(out, "host", "%s, Linux %s %s, %ld CPUs; dwell %s",
               recording_text(recording, "host"), recording_text(recording, "kernel"),
               recording_text(recording, "machine"), recording_number(recording, "cpus"),
               recording_text(recording, "version"));
    g_autofree char *started = start_date(recording);
    unsigned threads = profile_count_threads(profile);
    print_item(out, "collected", "%s of %u thread%s in %u period%s%s%s",
               duration_format(recording_length_us(recording) * NS_PER_US).text, threads,
               text_plural(threads), recording->periods->len, text_plural(recording->periods->len),
               started ? ", from " : "", started ?: "");
    int64_t dropped_ns =
        recording_number(recording, "sampled_ns") - recording_length_us(recording) * NS_PER_US;
    if (recording_extent(recording).start_us &&
        dropped_ns > (int64_t)recording->periods->len * NS_PER_MS)
        print_item(out, "kept",
                   "from %.3f s on; the %s before is not in this file, but counts in the costs",
                   (double)recording_extent(recording).start_us / 1e6,
                   duration_format(dropped_ns).text);
    g_autofree char *marks = list_marks(recording, MAX_LISTED);
    if (*marks)
        print_item(out, "marks", "%s", marks);
    print_metrics(profile, out);
    print_cpu_times(profile, out);
    print_cost(profile, recording, out);
}
