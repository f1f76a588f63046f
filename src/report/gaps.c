#include "report/gaps.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/skid.h"
#include "base/units.h"
#include "report/imported.h"
#include "symbol/debug_file.h"

#include <math.h>
#include <string.h>

/* Below these shares, a notice after every report would only be noise. */
constexpr double NOTABLE_INCOMPLETE = 0.005;
constexpr double NOTABLE_UNNAMED = 0.02;
constexpr double NOTABLE_ARREARS = 0.2;
constexpr double ARREARS_ERRORS = 3.5;
constexpr double NOTABLE_WAITING = 0.02;
constexpr int NOTABLE_SPARED_IN_TICK = 2;

static uint32_t heaviest(const double *weights, guint count)
{
    uint32_t best = 0;
    for (uint32_t i = 1; i < count; i++)
        best = weights[i] > weights[best] ? i : best;
    return best;
}

static void report_unnamed(const Profile *profile, const double *through)
{
    g_autofree double *modules = g_new0(double, profile->modules->len);
    double all = 0, unnamed = 0;
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        const Function *function = node_function(profile, node);
        all += through[node];
        if (function->is_unnamed && node_place(profile, node)->address) {
            unnamed += through[node];
            modules[function->module] += through[node];
        }
    }
    uint32_t worst = heaviest(modules, profile->modules->len);
    const Module *module = profile_module(profile, worst);
    if (unnamed <= NOTABLE_UNNAMED * all)
        return;
    if (module->quality >= NAMES_SYMBOLS)
        notice("%.0f%% of frames have no name, %.0f%% in %s, whose symbols do not cover them",
               100 * unnamed / all, 100 * modules[worst] / all, module->name);
    else
        notice("%.0f%% of frames have no name, %.0f%% in %s: install the debug symbols of %s (its "
               "-dbgsym, -dbg or -debuginfo package), or see `help symbolize`",
               100 * unnamed / all, 100 * modules[worst] / all, module->name, module->path);
    if (debug_servers_lack_client())
        notice(
            "DEBUGINFOD_URLS is ignored: libdebuginfod is not installed, or this dwell is static");
}

static void report_anonymous(const Profile *profile, const double *through)
{
    double all = 0, anonymous = 0;
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        const char *name = node_function(profile, node)->name;
        all += through[node];
        if (strcmp(name, "[anonymous]") == 0 || strstr(name, "memfd:doublemapper"))
            anonymous += through[node];
    }
    /* A runtime's idle threads have most of its frames, so even a small share matters. */
    if (anonymous > NOTABLE_INCOMPLETE * all)
        notice(
            "%.0f%% of frames are generated code with no name: have the JIT write a perf map "
            "(node --perf-basic-prof --interpreted-frames-native-stack, DOTNET_PerfMapEnabled=1)",
            100 * anonymous / all);
}

static const char *explain_end(const Function *function)
{
    if (strcmp(function->name, "[queued]") == 0)
        return "threads that wait for a CPU, which the perf engine cannot see into";
    if (strcmp(function->name, "[in the kernel]") == 0)
        return "time in the kernel, which kernel.perf_event_paranoid hides from the perf engine";
    if (strcmp(function->name, "[not sampled]") == 0)
        return "threads that no sample had lately caught running";
    if (strcmp(function->name, "[no access]") == 0)
        return "processes that dwell may not read; run it with sudo";
    if (strcmp(function->name, "[anonymous]") == 0)
        return "generated code that keeps no frame pointer";
    if (strcmp(function->name, "[unknown]") == 0)
        return "code that was unmapped before it could be read";
    return nullptr;
}

static char *explain_not_stopped(const Profile *profile)
{
    const char *reason = "";
    for (guint i = 0; !*reason && i < profile->recordings->len; i++)
        reason = recording_text(profile_recording(profile, i), "not_stopped_reason");
    return g_strconcat("threads that were not stopped, because ",
                       *reason ? reason
                               : "another tracer held them or a stop could have harmed them; "
                                 "`--engine perf` samples them without a stop",
                       nullptr);
}

static void report_incomplete(const Profile *profile, const double *through)
{
    g_autofree double *ends = g_new0(double, profile->functions->len);
    double incomplete = 0;
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        uint32_t parent = node_parent(profile, node);
        if (parent && !node_parent(profile, parent) && profile_node(profile, node)->is_incomplete) {
            incomplete += through[node];
            ends[node_place(profile, node)->function] += through[node];
        }
    }
    if (incomplete <= NOTABLE_INCOMPLETE * through[0])
        return;
    uint32_t worst = heaviest(ends, profile->functions->len);
    const Function *function = profile_function(profile, worst);
    g_autofree char *place =
        strcmp(function->name, "[not stopped]") == 0
            ? explain_not_stopped(profile)
            : g_strdup_printf("%s in %s, which has no unwind tables, switches stacks or lies past "
                              "dwell's limits",
                              function->name, profile_module(profile, function->module)->name);
    notice("%.1f%% of stacks are [incomplete]; %.1f%% end at %s", 100 * incomplete / through[0],
           100 * ends[worst] / through[0], explain_end(function) ?: place);
}

static void report_unreadable_lines(const Profile *profile)
{
    for (uint32_t i = 1; i < profile->modules->len; i++)
        if (profile_module(profile, i)->quality == NAMES_UNREADABLE_DEBUG)
            notice(
                "%s has no source lines: its debug information needs a dwz file that is missing, "
                "or is damaged",
                profile_module(profile, i)->path);
}

static void report_notices(const Profile *profile)
{
    for (guint i = 0; i < profile->recordings->len; i++)
        if (*recording_text(profile_recording(profile, i), "notice"))
            notice("%s", recording_text(profile_recording(profile, i), "notice"));
}

static void report_metric_gaps(const Profile *profile)
{
    for (guint i = 1; profile->metric && i < profile->metrics->len; i++) {
        const MetricInfo *metric = profile_metric(profile, i);
        if (!metric_is_called(metric, profile->metric))
            continue;
        if (*metric->note)
            notice("%s %s counted%s%s", metric->name, metric->sampled ? "was" : "could not be",
                   metric->sampled ? " " : ": ", metric->note);
        if (metric->partial_us)
            notice("the count of %s is partial: from %.3f s on it was over the budget, and was not "
                   "counted",
                   metric->name, (double)metric->partial_us / 1e6);
        if (metric->is_estimate)
            notice("%s had to share the processor's counters, so its count is scaled up, and an "
                   "estimate",
                   metric->name);
        if (metric->kind == METRIC_EVENT && metric->sampled &&
            metric->sampled < metric->total / 10 * 9)
            notice("%.0f%% of %s came in bursts too fast to sample, or after a thread's last "
                   "sample; its total is exact, but how that divides is a rough estimate",
                   100 - 100 * (double)metric->sampled / (double)metric->total, metric->name);
        if (metric->kind != METRIC_EVENT && metric->total > metric->sampled)
            notice("%ld records of %s were lost; its total is exact, but how that divides is an "
                   "estimate",
                   metric->total - metric->sampled, metric->name);
        else if (metric->kind != METRIC_EVENT && !metric->total &&
                 recording_number(profile_recording(profile, 0), "lost_records"))
            notice("records have been lost, so the counts of %s are too low until collection is "
                   "switched off",
                   metric->name);
    }
}

static void report_lowered_rate(const Profile *profile)
{
    for (guint i = 0; i < profile->recordings->len && profile->elapsed_us; i++) {
        const Recording *recording = profile_recording(profile, i);
        if (recording_per_second(recording, "over_budget_ns") > 0.5e9)
            notice("sampled at %.0f Hz, to keep the target's slowdown within the budget; -r sets "
                   "a rate that is kept to",
                   recording_per_second(recording, "ticks"));
        if (recording_per_second(recording, "thinned_ns") > 0.1e9)
            notice("of so many threads, those that had long been still were looked at only about "
                   "every %s; their shares are right on average, but rougher than any ± says",
                   duration_format(recording_number(recording, "widest_look_ns")).text);
    }
}

static void report_sparing(const Profile *profile, double total_us)
{
    double waiting_us = 0, spared = 0, ticks = 0;
    for (guint i = 0; i < profile->cells->len; i++)
        if (profile_cell(profile, i)->context.state != STATE_RUNNING)
            waiting_us += (double)profile_cell(profile, i)->weight_us;
    for (guint i = 0; i < profile->recordings->len; i++) {
        spared += (double)recording_number(profile_recording(profile, i), "spared");
        ticks += (double)recording_number(profile_recording(profile, i), "ticks");
    }
    if (spared > NOTABLE_SPARED_IN_TICK * ticks && waiting_us > NOTABLE_WAITING * total_us)
        notice("of so many busy threads, only some had their stacks taken at each tick; where they "
               "waited is right on average, but rougher than any ± says");
}

static void report_skid(const Profile *profile)
{
    KernelCount count = profile_kernel_count(profile);
    double counted_us = (double)count.run_us, running_us = (double)profile->running_us;
    if (profile->metric || counted_us <= 0 || running_us <= 0 ||
        !recording_number(profile_recording(profile, 0), "stops"))
        return;
    Skid skid = {(double)profile->in_calls_us / running_us,
                 running_us / profile_interval_us(profile), (double)count.system_us / counted_us,
                 counted_us * NS_PER_US};
    if (skid_is_evident(&skid, (double)count.doubtful_us / counted_us))
        notice(
            "system calls have %.0f%% of the sampled CPU time, and %.0f%% by the kernel's count: "
            "they are so frequent that they get the time of the code around them; `--engine "
            "perf` is not misled so",
            100 * skid.sampled, 100 * skid.counted);
}

/* The kernel's count is stored by the second, so only a whole recording can be held against it. */
static void report_arrears(const Profile *profile)
{
    const Recording *recording = profile_recording(profile, 0);
    double counted_us = (double)profile_kernel_count(profile).run_us;
    double missed_us = counted_us - (double)profile->running_us;
    if (profile->metric || profile->recordings->len > 1 ||
        profile->elapsed_us < recording_length_us(recording) ||
        recording_number(recording, "thinned_ns") || missed_us <= NOTABLE_ARREARS * counted_us ||
        missed_us <= ARREARS_ERRORS * sqrt(counted_us * profile_interval_us(profile)))
        return;
    notice("the samples found %.0f%% of the running time that the kernel counted: with no idle "
           "CPU, threads that hand work to each other block before they are seen; every engine "
           "but ptrace makes up for that",
           100 * (double)profile->running_us / counted_us);
}

/* Returns how many of the recordings were imported. */
static guint report_imports(const Profile *profile)
{
    guint count = 0;
    for (guint i = 0; i < profile->recordings->len; i++) {
        const Recording *recording = profile_recording(profile, i);
        if (!recording_is_imported(recording))
            continue;
        count++;
        g_autofree char *counts = describe_import_counts(recording);
        notice("%s was imported, so its times are not measured: a count of %s. States are %s",
               recording->path, counts, describe_import_states(recording));
    }
    return count;
}

void report_gaps(const Profile *profile)
{
    /* The causes and cures below are those of dwell's own sampling. */
    if (report_imports(profile) == profile->recordings->len)
        return;
    g_autofree double *through = g_new0(double, profile->nodes->len);
    for (guint i = 0; i < profile->cells->len; i++)
        through[profile_cell(profile, i)->context.node] +=
            (double)profile_cell(profile, i)->weight_us;
    for (uint32_t node = profile->nodes->len - 1; node; node--)
        through[node_parent(profile, node)] += through[node];
    report_notices(profile);
    report_metric_gaps(profile);
    /* A traced call has no stack but its caller. */
    if (profile->metric && profile_interval_us(profile) == 0)
        return;
    report_lowered_rate(profile);
    report_sparing(profile, through[0]);
    report_skid(profile);
    report_arrears(profile);
    report_unreadable_lines(profile);
    report_unnamed(profile, through);
    report_anonymous(profile, through);
    report_incomplete(profile, through);
}
