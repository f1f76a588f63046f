#include "report/verdict.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/deadlock.h"
#include "report/describe.h"
#include "report/imported.h"
#include "store/schema.h"

/* In threads, on average. */
constexpr double IDLE_BELOW = 0.05;
constexpr double CPU_BOUND_FROM = 0.7;
/* Shares of the time. */
constexpr double WHOLE_TIME = 0.98;
constexpr double NOTABLE_THROTTLING = 0.1;
constexpr double NOTABLE_PRESSURE = 0.1;
constexpr double NOTABLE_RUNTIME = 0.1;
constexpr int NOTABLE_WAKEUPS = 50; /* a second */

enum { MAX_DEADLOCKS_SHOWN = 3, LEAST_SAMPLES = 10, AMPLE_SAMPLES = 40 };

#define say(verdict, ...)                                                                          \
    ({                                                                                             \
        g_autofree char *said = format_safely(__VA_ARGS__);                                        \
        g_string_append_printf((verdict)->words, "%s\n", said);                                    \
    })

static char *key_running_by_function(const Profile *profile, const Cell *cell, void *unused)
{
    return cell->context.state == STATE_RUNNING
               ? g_strdup(node_function(profile, own_node(profile, cell->context.node))->name)
               : nullptr;
}

/* The system call or library function that the program's own function has called. */
static char *key_by_callee(const Profile *profile, const Cell *cell, void *unused)
{
    uint32_t own = own_node(profile, cell->context.node), node = cell->context.node;
    if (node == own)
        return nullptr;
    while (node_parent(profile, node) != own)
        node = node_parent(profile, node);
    const Function *callee = node_function(profile, node);
    return g_strdup_printf("%s (%s)", callee->name, profile_module(profile, callee->module)->name);
}

static char *key_by_leaf_module(const Profile *profile, const Cell *cell, void *unused)
{
    const Module *module =
        profile_module(profile, node_function(profile, cell->context.node)->module);
    return *module->name && *module->name != '[' ? g_strdup(module->name) : nullptr;
}

/* A new string: what the function that is in these cells spends most of its time in, if anything.
 */
static char *describe_callee(const Profile *profile, const Group *function)
{
    g_autoptr(GPtrArray) callees = groups_of(profile, function->cells, key_by_callee, nullptr);
    const Group *callee = group_at(callees, 0);
    if (!callee || callee->weight_us <= function->weight_us / 2)
        return g_strdup("");
    g_autoptr(GPtrArray) modules = groups_of(profile, callee->cells, key_by_leaf_module, nullptr);
    const Group *module = group_at(modules, 0);
    bool ends_elsewhere =
        module && module->weight_us > callee->weight_us / 2 && !strstr(callee->key, module->key);
    return g_strconcat(", mostly inside ", callee->key, ends_elsewhere ? " and there in " : nullptr,
                       module ? module->key : nullptr, nullptr);
}

static void say_where_cpu_goes(Verdict *verdict, const Situation *situation)
{
    const Profile *profile = situation->profile;
    g_autoptr(GPtrArray) functions =
        groups_of(profile, situation->active, key_running_by_function, nullptr);
    const Group *hottest = group_at(functions, 0);
    double samples = (double)situation->running_us / MAX(profile_interval_us(profile), 1);
    if (!hottest || samples < LEAST_SAMPLES) {
        say(verdict,
            "Under %d samples found it running, which is too few to say where its CPU time goes; "
            "record for longer, or give -r.",
            LEAST_SAMPLES);
        return;
    }
    g_autoptr(GPtrArray) sites = groups_of(profile, hottest->cells, key_by_site, nullptr);
    g_autofree char *callee = describe_callee(profile, hottest);
    say(verdict, "%.0f%% of its CPU time is in %s%s.",
        100 * (double)hottest->weight_us / (double)situation->running_us, group_at(sites, 0)->key,
        callee);
    if (samples < AMPLE_SAMPLES)
        say(verdict, "That is rough: it rests on about %.0f samples.", samples);
}

static char *key_spinning_by_site(const Profile *profile, const Cell *cell, void *unused)
{
    return g_str_has_suffix(node_function(profile, cell->context.node)->name, "pthread_spin_lock")
               ? describe_site(profile, cell->context.node)
               : nullptr;
}

/* Such threads are runnable, and would pass for work. */
static bool judge_spinning(Verdict *verdict, const Situation *situation)
{
    const Profile *profile = situation->profile;
    g_autoptr(GPtrArray) sites =
        groups_of(profile, situation->active, key_spinning_by_site, nullptr);
    const Group *site = group_at(sites, 0);
    if (!site || site->weight_us <= (situation->running_us + situation->queued_us) / 2)
        return false;
    verdict->kind = "lock";
    say(verdict, "Most waiting is for a spin lock: %.1f of %.1f active threads spin in %s.",
        as_threads(profile, site->weight_us), as_threads(profile, situation->active_us), site->key);
    say(verdict, "No holder is recorded in this lock.");
    g_string_assign(verdict->next, "where · pmp");
    return true;
}

static void judge_cpu(Verdict *verdict, const Situation *situation)
{
    const Profile *profile = situation->profile;
    double running = as_threads(profile, situation->running_us),
           queued = as_threads(profile, situation->queued_us);
    int64_t cpus = recording_number(profile_recording(profile, 0), "cpus");
    if (profile->pressure[PRESSURE_THROTTLED] > NOTABLE_THROTTLING) {
        verdict->kind = "throttled";
        say(verdict,
            "Throttled by its cgroup's CPU limit: %.1f threads run, and %.1f wait for a CPU.",
            running, queued);
    } else if (queued > running / 2 && running + queued >= CPU_BOUND_FROM) {
        verdict->kind = "cpu-starved";
        say(verdict,
            "Short of CPU: %.1f threads run, and %.1f more wait for a CPU; the machine has %ld.",
            running, queued, cpus);
    } else {
        verdict->kind = running >= CPU_BOUND_FROM ? "cpu-bound" : "light-load";
        say(verdict,
            running >= CPU_BOUND_FROM
                ? "CPU-bound: it keeps %.2f of %ld CPUs busy, and little else holds it up."
                : "Lightly loaded: it keeps %.2f of %ld CPUs busy, and mostly sleeps or waits for "
                  "work.",
            running, cpus);
    }
    say_where_cpu_goes(verdict, situation);
    g_string_assign(verdict->next, "functions --sort cpu · states -L · export folded");
}

static void say_who_holds(Verdict *verdict, const Profile *profile, const Group *lock)
{
    g_autofree char *holders = describe_holders(profile, lock);
    double share = 0;
    const Cell *cell = find_culprit(profile, lock, &share);
    if (!cell) {
        say(verdict,
            holders ? "Its holder is %s, which was not sampled."
                    : "No holder is recorded in this lock%s.",
            holders ?: "");
        return;
    }
    uint32_t holder = profile_wait(profile, cell->context.wait)->holder;
    bool is_direct = profile_thread(profile, holder)->first ==
                     profile_thread(profile, cell->culprit.thread)->first;
    g_autofree char *thread = describe_thread(profile, cell->culprit.thread);
    g_autofree char *doing = describe_activity(profile, &cell->culprit);
    say(verdict, "Its holder is %s%s%s.", holders, is_direct ? "" : ", itself held up by ",
        is_direct ? "" : thread);
    say(verdict, "For %.0f%% of the wait, that thread is %s.", 100 * share, doing);
    g_string_append_printf(verdict->next, " · where %d",
                           profile_thread(profile, cell->culprit.thread)->tid);
}

static void say_if_in_handler(Verdict *verdict, const Profile *profile, uint32_t node)
{
    while (node && strcmp(node_function(profile, node)->name, SIGNAL_HANDLER_NAME) != 0)
        node = node_parent(profile, node);
    if (!node_parent(profile, node))
        return;
    g_autofree char *site = describe_site(profile, node_parent(profile, node));
    say(verdict,
        "The wait is in a signal handler. If what it interrupted, %s in %s, holds that lock, the "
        "thread waits for itself.",
        node_function(profile, node_parent(profile, node))->name, site);
}

static void judge_wait(Verdict *verdict, const Situation *situation, const Group *cause)
{
    const Profile *profile = situation->profile;
    const Cell *example = group_example(cause);
    double threads = as_threads(profile, cause->weight_us),
           active = as_threads(profile, situation->active_us);
    g_autoptr(GPtrArray) sites = groups_of(profile, cause->cells, key_by_site, nullptr);
    const char *site = group_at(sites, 0)->key;
    uint32_t lock_node = 0;
    g_string_assign(verdict->next, example->context.state == STATE_SYSCALL ? "syscalls" : "locks");
    if (example->context.state == STATE_STOPPED) {
        verdict->kind = "stopped";
        say(verdict, "Stopped by job control or a debugger: %.1f of %.1f active threads.", threads,
            active);
        g_string_assign(verdict->next, "where");
        return;
    }
    Waiting waiting = judge_waiting(situation->idleness, example, &lock_node);
    if (profile_wait(profile, example->context.wait)->kind == WAIT_SAFEPOINT) {
        verdict->kind = "gc";
        g_string_assign(verdict->next, "timeline · functions --sort cpu");
        say(verdict,
            "Most waiting is for the JVM, which stops %.1f of %.1f active threads to collect "
            "garbage or the like.",
            threads, active);
    } else if (profile_wait(profile, example->context.wait)->kind == WAIT_GIL) {
        verdict->kind = "lock";
        say(verdict,
            "Most waiting is for the GIL, which lets one thread at a time run Python: %.1f of %.1f "
            "active threads wait for it.",
            threads, active);
        say_who_holds(verdict, profile, cause);
    } else if (waiting == WAITING_FOR_OWN_LOCK || waiting == WAITING_MID_WORK) {
        verdict->kind = "lock";
        g_string_assign(verdict->next, "where · pmp · locks");
        say(verdict,
            "Probably waiting for a lock of the program's own: %.1f of %.1f active threads sleep "
            "inside %s.",
            threads, active, node_function(profile, lock_node)->name);
        say(verdict, "That is a guess from %s, and only the program knows the holder.",
            waiting == WAITING_MID_WORK ? "their waiting in the middle of their work"
                                        : "the function's name");
    } else if (example->context.state == STATE_LOCK_WAIT) {
        verdict->kind = "lock";
        say(verdict, "Most waiting is for a lock: %.1f of %.1f active threads wait for %s.",
            threads, active, cause->key);
        say_who_holds(verdict, profile, cause);
        say_if_in_handler(verdict, profile, example->context.node);
    } else {
        verdict->kind = example->context.state == STATE_DISK_WAIT ? "disk" : "io";
        say(verdict, "Most waiting is in %s: %.1f of %.1f active threads, in %s.", cause->key,
            threads, active, site);
        g_string_assign(verdict->next, "syscalls");
    }
    if (as_threads(profile, situation->running_us) < IDLE_BELOW &&
        as_threads(profile, cause->longest_us) >= WHOLE_TIME) {
        verdict->kind = "hung";
        say(verdict, "It may be hung: that wait lasted the whole %s, and next to nothing ran.",
            duration_format(profile->elapsed_us * NS_PER_US).text);
    }
}

/* Its threads wake each other all the time, which a count of system calls would blame on the
 * program. */
static void say_runtime(Verdict *verdict, const Situation *situation)
{
    const Profile *profile = situation->profile;
    double running_us[ROLE_COUNT] = {}, wakeups[ROLE_COUNT] = {}, all_wakeups = 0;
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        const Wait *wait = profile_wait(profile, cell->context.wait);
        ThreadRole role = wait->kind == WAIT_SAFEPOINT
                              ? ROLE_GC
                              : profile_thread(profile, cell->context.thread)->role;
        double futex_wakeups = wait->kind && wait->kind != WAIT_FILE_LOCK ? cell->wakeups : 0;
        running_us[role] += cell->context.state == STATE_RUNNING ? (double)cell->weight_us : 0;
        wakeups[role] += futex_wakeups;
        all_wakeups += futex_wakeups;
    }
    double own_wakeups = wakeups[ROLE_GC] + wakeups[ROLE_VM],
           per_second = own_wakeups * 1e6 / (double)MAX(profile->elapsed_us, 1);
    if (per_second >= NOTABLE_WAKEUPS && wakeups[ROLE_GC] > wakeups[ROLE_VM] / 2 &&
        own_wakeups > all_wakeups / 2)
        say(verdict,
            "About %.0f%% of its futex waits (%.0f a second) come from the garbage collector's "
            "workers and the VM thread, not from the program's locks.",
            100 * own_wakeups / all_wakeups, per_second);
    static const char *const doers[ROLE_COUNT] = {[ROLE_GC] = "The garbage collector",
                                                  [ROLE_COMPILER] = "The JIT compiler",
                                                  [ROLE_VM] = "The JVM's own work"};
    for (ThreadRole role = ROLE_GC; role < ROLE_COUNT; role++)
        if (running_us[role] >
            NOTABLE_RUNTIME * (double)MAX(situation->running_us, profile->elapsed_us))
            say(verdict, "%s takes %.0f%% of its CPU time.", doers[role],
                100 * running_us[role] / (double)situation->running_us);
}

/*
 * A holder waits for as long as the thread that it holds up, and it is the lock that tells of both.
 */
static const Group *choose_cause(const GPtrArray *causes)
{
    const Group *heaviest = group_at(causes, 0), *cause = nullptr;
    for (guint i = 0; (cause = group_at(causes, i)) &&
                      (double)cause->weight_us >= WHOLE_TIME * (double)heaviest->weight_us;
         i++)
        if (group_example(cause)->context.state == STATE_LOCK_WAIT)
            return cause;
    return heaviest;
}

static void say_pressure(Verdict *verdict, const Profile *profile)
{
    static const char *const resources[] = {
        [PRESSURE_CPU] = "a CPU", [PRESSURE_MEMORY] = "memory", [PRESSURE_IO] = "I/O"};
    bool explains[] = {[PRESSURE_CPU] = g_str_equal(verdict->kind, "cpu-starved"),
                       [PRESSURE_MEMORY] = true,
                       [PRESSURE_IO] = g_str_equal(verdict->kind, "disk")};
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        if (explains[i] && profile->pressure[i] > NOTABLE_PRESSURE)
            say(verdict, "On the whole host, something was waiting for %s %.0f%% of the time.",
                resources[i], 100 * profile->pressure[i]);
    if (!g_str_equal(verdict->kind, "throttled") &&
        profile->pressure[PRESSURE_THROTTLED] > NOTABLE_THROTTLING)
        say(verdict, "Its cgroup's CPU limit also throttles it.");
}

static void judge_counts(Verdict *verdict, const Profile *profile)
{
    g_autoptr(GPtrArray) sites = groups_of(profile, nullptr, key_by_site, nullptr);
    if (profile->total_us)
        say(verdict, "Of the %s, %.0f%% are in %s.", profile->metric,
            100 * (double)group_at(sites, 0)->weight_us / (double)profile->total_us,
            group_at(sites, 0)->key);
}

void verdict_init(Verdict *verdict, const Situation *situation)
{
    const Profile *profile = situation->profile;
    *verdict = (Verdict){"idle", g_string_new(nullptr), g_string_new("threads")};
    if (profile->metric || profile_first_import(profile)) {
        verdict->kind = profile->metric ? "counts" : "imported";
        g_string_assign(verdict->next, "functions · calltree");
        if (profile->metric)
            judge_counts(verdict, profile);
        else
            say(verdict, "A log has no times, locks or holders, so there is no verdict.");
        return;
    }
    g_autoptr(GPtrArray) deadlocks = find_deadlocks(profile);
    for (guint i = 0; i < MIN(deadlocks->len, MAX_DEADLOCKS_SHOWN); i++)
        g_string_append(verdict->words, deadlocks->pdata[i]);
    if (deadlocks->len) {
        verdict->kind = "deadlock";
        g_string_assign(verdict->next, "locks · where");
        return;
    }
    if (as_threads(profile, situation->active_us) < IDLE_BELOW) {
        say(verdict,
            "Idle: its threads wait for work, a timer or a condition, and it uses %.1f%% of a CPU.",
            100 * as_threads(profile, situation->running_us));
        return;
    }
    g_autoptr(GPtrArray) causes =
        groups_of(profile, situation->active, key_by_cause, (gpointer)situation);
    const Group *cause = choose_cause(causes);
    if (*cause->key)
        judge_wait(verdict, situation, cause);
    else if (!judge_spinning(verdict, situation))
        judge_cpu(verdict, situation);
    say_runtime(verdict, situation);
    say_pressure(verdict, profile);
}

void verdict_clear(Verdict *verdict)
{
    g_string_free(verdict->words, TRUE);
    g_string_free(verdict->next, TRUE);
}
