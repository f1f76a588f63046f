#include "overhead/trial.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "overhead/errand.h"
#include "overhead/gauge.h"
#include "proc/process.h"

constexpr int64_t USUAL_DURATION_NS = 20 * NS_PER_S;
constexpr int64_t TOOL_DURATION_NS = 30 * NS_PER_S;
constexpr int64_t DURATION_A_RATE_NS = 10 * NS_PER_S;
constexpr int64_t SHORTEST_BLOCK_NS = 40 * NS_PER_MS;
constexpr int64_t LONGEST_BLOCK_NS = NS_PER_S;
constexpr int64_t OWN_SETTLE_NS = 20 * NS_PER_MS;
constexpr int64_t SHORTEST_TOOL_SETTLE_NS = 100 * NS_PER_MS;
constexpr int64_t LONGEST_TOOL_SETTLE_NS = 500 * NS_PER_MS;
constexpr int64_t STARTUP_NS = 200 * NS_PER_MS;

/* Many short blocks follow a changing load best, but another tool may work in slow rounds. */
enum {
    WANTED_BLOCKS = 80,
    TOOL_BLOCKS = 50,
    SETTLES_A_RUN = 40,
    READINGS_A_BLOCK = 4,
    STARTUP_TRIES = 10
};

typedef struct {
    Session *session;
    Plan plan;
    pid_t pid;
    Meter *meter;
    Gauge *gauge; /* may be nullptr */
    Errand tool;  /* its socket is -1 while it is off */
    GRand *random;
    bool has_resumed_target;
} Trial;

static bool is_cut_short(const Trial *trial)
{
    return signals_pending() || !process_live_thread(trial->pid);
}

/* False, maybe with no error, if the trial cannot go on. The tool's end only ends the wait. */
static bool pass_time(Trial *trial, int64_t length_ns, GError **error)
{
    for (int64_t end_ns = clock_now_ns() + length_ns; clock_now_ns() < end_ns;) {
        g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
        fd_watch(fds, trial->tool.socket);
        session_watch(trial->session, fds);
        signals_poll((struct pollfd *)fds->data, fds->len, end_ns - clock_now_ns());
        if (!session_notice_events(trial->session, error) || is_cut_short(trial))
            return false;
        if (g_array_index(fds, struct pollfd, 0).revents)
            break;
    }
    return true;
}

static bool switch_on(Trial *trial, const Comparison *comparison, GError **error)
{
    Session *session = trial->session;
    if (trial->plan.collector)
        return errand_start(&trial->tool, ERRAND_TOOL, trial->plan.collector, trial->pid, error);
    if (session->settings.rate_hz != comparison->rate_hz) {
        session->settings.rate_hz = comparison->rate_hz;
        if (!session_apply_settings(session, error))
            return false;
    }
    return session_switch(session, true, error);
}

static bool check_untraced(pid_t pid, GError **error)
{
    g_autoptr(GArray) tids = process_list_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        TaskStatus status;
        TaskStat tracer;
        if (task_read_status(g_array_index(tids, pid_t, i), &status) && status.tracer &&
            task_read_stat(status.tracer, &tracer))
            return fail(error,
                        "the --collector command has ended, and the target is still traced by %d "
                        "(%s), which it did not start; detach that one",
                        status.tracer, tracer.name);
    }
    return true;
}

static bool switch_off(Trial *trial, GError **error)
{
    /* Naming and writing are part of collecting, and must not run into an off block. */
    if (!trial->plan.collector)
        return session_switch(trial->session, false, error) && session_flush(trial->session, error);
    ErrandReport report;
    if (!errand_finish(&trial->tool, &report, error))
        return false;
    if (report.has_resumed_target && !trial->has_resumed_target)
        notice("the collector left the target stopped, so dwell has continued it");
    trial->has_resumed_target |= report.has_resumed_target;
    if (report.ended_by_itself)
        return errand_fail(&report, "--collector",
                           report.status ? ""
                                         : " before its block was over; it has to run until it is "
                                           "interrupted, as in 'while COMMAND; do :; done'",
                           error);
    return check_untraced(trial->pid, error);
}

static int64_t settle_ns(Trial *trial, const Comparison *comparison, Side side)
{
    const Plan *plan = &trial->plan;
    if (side == SIDE_OFF)
        return OWN_SETTLE_NS;
    /* dwell's first tick looks at every thread afresh, which later ones do not. */
    int64_t tick_ns = comparison->rate_hz ? NS_PER_S / comparison->rate_hz : 0;
    int64_t least_ns = MAX(plan->settle_ns, MIN(tick_ns, plan->block_ns));
    /* A tool that works in a rhythm must not be met at the same point of it each time. */
    return (int64_t)((double)least_ns * g_rand_double_range(trial->random, 1, 1.5));
}

/* The gauge is read outermost, so that its command's own work stays out of the counters. */
static bool measure(Trial *trial, Block *block, GArray *threads, GError **error)
{
    return (!trial->gauge || gauge_start(trial->gauge, error)) &&
           meter_read(trial->meter, &block->use, nullptr) &&
           pass_time(trial, trial->plan.block_ns, error) &&
           meter_read(trial->meter, &block->use, threads) &&
           (!trial->gauge || gauge_stop(trial->gauge, &block->progress, error));
}

static bool run_block(Trial *trial, const Comparison *comparison, Side side, Block *block,
                      GArray *threads, GError **error)
{
    if (side == SIDE_ON && !switch_on(trial, comparison, error))
        return false;
    bool done = pass_time(trial, settle_ns(trial, comparison, side), error) &&
                measure(trial, block, threads, error);
    return (side == SIDE_OFF || switch_off(trial, *error ? nullptr : error)) && done;
}

static bool run_pair(Trial *trial, Comparison *comparison, Side first, GError **error)
{
    Block blocks[SIDE_COUNT] = {};
    g_autoptr(GArray) off = g_array_new(FALSE, FALSE, sizeof(ThreadUse));
    g_autoptr(GArray) on = g_array_new(FALSE, FALSE, sizeof(ThreadUse));
    GArray *threads[] = {off, on};
    if (!run_block(trial, comparison, first, &blocks[first], threads[first], error) ||
        !run_block(trial, comparison, !first, &blocks[!first], threads[!first], error))
        return false;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_array_append_val(comparison->blocks[side], blocks[side]);
        comparison_add_threads(comparison, side, threads[side]);
    }
    return true;
}

static bool open_gauge(Trial *trial, GError **error)
{
    const Plan *plan = &trial->plan;
    g_clear_pointer(&trial->gauge, gauge_free);
    if (!plan->counter && !plan->progress)
        return true;
    trial->gauge = plan->progress ? gauge_for_command(trial->pid, plan->progress)
                                  : gauge_for_counter(trial->pid, plan->counter,
                                                      trial->session->settings.debug_path, error);
    return trial->gauge != nullptr;
}

/* Tries the gauge. A program that has just started may need a moment before that works. */
static bool prepare_gauge(Trial *trial, int64_t *reading_ns, GError **error)
{
    bool is_starting = trial->session->launch != nullptr;
    for (int tries = is_starting ? STARTUP_TRIES : 1; tries--;) {
        g_clear_error(error);
        if (is_starting && !pass_time(trial, STARTUP_NS, error))
            return false;
        if (!open_gauge(trial, error))
            continue;
        int64_t start_ns = clock_now_ns();
        if (!trial->gauge || gauge_start(trial->gauge, error)) {
            *reading_ns = clock_now_ns() - start_ns;
            return true;
        }
    }
    return false;
}

static void fill_in_times(Plan *plan, guint rows, int64_t reading_ns)
{
    int64_t usual_ns = plan->collector ? TOOL_DURATION_NS : USUAL_DURATION_NS;
    plan->duration_ns = plan->duration_ns ?: MAX(usual_ns, rows * DURATION_A_RATE_NS);
    int64_t block_ns = plan->duration_ns / rows / (plan->collector ? TOOL_BLOCKS : WANTED_BLOCKS);
    block_ns = CLAMP(block_ns, SHORTEST_BLOCK_NS, LONGEST_BLOCK_NS);
    plan->block_ns = plan->block_ns ?: MAX(block_ns, READINGS_A_BLOCK * reading_ns);
    int64_t tool_ns = plan->duration_ns / SETTLES_A_RUN;
    tool_ns = CLAMP(tool_ns, SHORTEST_TOOL_SETTLE_NS, LONGEST_TOOL_SETTLE_NS);
    plan->settle_ns = plan->settle_ns ?: plan->collector ? tool_ns : OWN_SETTLE_NS;
}

static void add_comparisons(const Trial *trial, Findings *findings)
{
    const Plan *plan = &trial->plan;
    for (guint i = 0; i < MAX(plan->rates->len, 1); i++) {
        int64_t rate_hz = plan->rates->len  ? g_array_index(plan->rates, int64_t, i)
                          : plan->collector ? 0
                                            : trial->session->settings.rate_hz;
        g_autofree char *subject = plan->collector ? g_strdup_printf("`%s`", plan->collector)
                                   : rate_hz
                                       ? g_strdup_printf("dwell at %ld Hz", rate_hz)
                                       : g_strdup_printf("dwell at up to %d Hz", DEFAULT_RATE_HZ);
        findings_add(findings, subject, "off", "on")->rate_hz = rate_hz;
        const Comparison *headline = findings->comparisons->pdata[findings->headline];
        findings->headline = rate_hz > headline->rate_hz ? i : findings->headline;
    }
}

/* Files are opened and their names read once, which is no part of the steady cost. */
static bool warm_up(Trial *trial, const Comparison *comparison, GError **error)
{
    return trial->plan.collector ||
           (switch_on(trial, comparison, error) &&
            pass_time(trial, MIN(trial->plan.block_ns, STARTUP_NS), error) &&
            switch_off(trial, error));
}

static bool run_rounds(Trial *trial, Findings *findings, GError **error)
{
    const GPtrArray *comparisons = findings->comparisons;
    int64_t reading_ns = 0;
    if (!prepare_gauge(trial, &reading_ns, error))
        return false;
    findings->gauge = trial->gauge ? g_strdup(gauge_name(trial->gauge)) : nullptr;
    /* A run that is too short for an interval would be wasted, unless the user has laid it out. */
    unsigned least_rounds = trial->plan.block_ns ? 1 : MIN_PAIRS;
    fill_in_times(&trial->plan, comparisons->len, reading_ns);
    findings->block_ns = trial->plan.block_ns;
    findings->tool_settle_ns = trial->plan.collector ? trial->plan.settle_ns : 0;
    if (!warm_up(trial, comparisons->pdata[findings->headline], error))
        return false;

    g_autofree bool *starts_on = g_new0(bool, comparisons->len);
    double duration = (double)trial->plan.duration_ns / 1e9;
    int64_t start_ns = clock_now_ns();
    /* It ends at the round that is nearest to the duration. */
    for (unsigned round = 0;
         round < least_rounds || findings->seconds * (1 + 0.5 / round) < duration; round++) {
        for (guint i = 0; i < comparisons->len; i++) {
            if (!trial->session->launch)
                progress_show(
                    "comparing on and off: %.0f of %.0f s (Ctrl-C gives the result so far)",
                    findings->seconds, duration);
            starts_on[i] = pair_starts_on(trial->random, round, starts_on[i]);
            if (!run_pair(trial, comparisons->pdata[i], starts_on[i] ? SIDE_ON : SIDE_OFF, error))
                return false;
            findings->seconds = (double)(clock_now_ns() - start_ns) / 1e9;
        }
    }
    return true;
}

Findings *trial_run(Session *session, const Plan *plan, GError **error)
{
    const Target *target = &g_array_index(session->targets, Target, 0);
    g_autoptr(Findings) findings = findings_new();
    findings->target = g_strdup_printf("%s %d", target->name, target->pid);
    g_autoptr(Meter) meter = meter_new(target->pid);
    g_autoptr(GRand) random = g_rand_new();
    Trial trial = {session, *plan, target->pid, meter, .tool.socket = -1, .random = random};
    add_comparisons(&trial, findings);

    g_autoptr(GError) failure = nullptr;
    run_rounds(&trial, findings, &failure);
    progress_clear();
    g_clear_pointer(&trial.gauge, gauge_free);
    const char *cause = signals_pending() ? "interrupted" : "the target exited";
    if (is_cut_short(&trial))
        g_clear_error(&failure);
    signals_clear_interrupt();
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (!comparison_pairs(findings->comparisons->pdata[findings->headline]))
        (void)fail(error, "%s before one pair of blocks had been measured", cause);
    else
        return g_steal_pointer(&findings);
    return nullptr;
}
