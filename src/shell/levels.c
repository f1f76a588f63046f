#include "shell/levels.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/units.h"
#include "proc/footprint.h"
#include "runtime/hotspot/counters.h"

constexpr int64_t MEMORY_INTERVAL_NS = 100 * NS_PER_MS;
constexpr int64_t HEAP_INTERVAL_NS = 500 * NS_PER_MS;
constexpr int64_t CPU_INTERVAL_NS = NS_PER_S;

enum { READINGS_BEFORE_NOTICE = 3 };

void level_clear(Level *level)
{
    g_clear_pointer(&level->counters, g_array_unref);
}

/* Of all the targets; -1 if that of any is unknown. */
static int64_t add_up(const Session *session, int64_t (*measure)(pid_t pid))
{
    int64_t sum = session_is_live(session) ? 0 : -1;
    for (guint i = 0; sum >= 0 && i < session->targets->len; i++) {
        int64_t part = measure(g_array_index(session->targets, Target, i).pid);
        sum = part < 0 ? -1 : sum + part;
    }
    return sum;
}

static uint64_t hash_pids(const Session *session)
{
    uint64_t pids = 0;
    for (guint i = 0; i < session->targets->len; i++)
        pids = pids * 1000003 + (uint64_t)g_array_index(session->targets, Target, i).pid;
    return pids;
}

static char *check_cpu(Level *level, const Condition *condition, const Session *session)
{
    int64_t used_ns = add_up(session, footprint_cpu_ns), now_ns = clock_now_ns();
    uint64_t pids = hash_pids(session);
    bool is_known = level->read_ns && used_ns >= level->cpu_ns && pids == level->pids;
    double cpus = (double)(used_ns - level->cpu_ns) / (double)(now_ns - level->read_ns);
    level->cpu_ns = used_ns;
    level->read_ns = used_ns < 0 ? 0 : now_ns;
    level->pids = pids;
    if (!is_known || !condition_is_met_by(condition, (int64_t)(cpus * 1e6)))
        return nullptr;
    level->read_ns = 0; /* or the next figure would be an average over the hold-off */
    return g_strdup_printf("%.0f%% of a CPU", cpus * 100);
}

static char *check_memory(const Condition *condition, const Session *session)
{
    bool is_free = condition->kind == WHEN_FREE;
    int64_t bytes = is_free ? footprint_free_bytes(0) : add_up(session, footprint_resident_bytes);
    for (guint i = 0; is_free && i < session->targets->len; i++) {
        int64_t own = footprint_free_bytes(g_array_index(session->targets, Target, i).pid);
        bytes = MIN(bytes, own);
    }
    if (bytes < 0 || !condition_is_met_by(condition, bytes))
        return nullptr;
    return g_strdup_printf("%s %s", size_format(bytes).text, is_free ? "free" : "resident");
}

static char *check_heap(Level *level, const Condition *condition, const Session *session)
{
    uint64_t pids = hash_pids(session);
    if (!level->counters || pids != level->pids) {
        level_clear(level);
        level->counters =
            g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Range)), session->targets->len);
        level->pids = pids;
    }
    bool is_known = !session_is_live(session);
    for (guint i = 0; i < MIN(session->targets->len, level->counters->len); i++) {
        const Target *target = &g_array_index(session->targets, Target, i);
        double share = jvm_heap_fullness(target->pid, &g_array_index(level->counters, Range, i));
        if (share >= 0 && condition_is_met_by(condition, (int64_t)(share * 1e6)))
            return g_strdup_printf("the old generation of %d is %.0f%% full", target->pid,
                                   100 * share);
        is_known |= share >= 0;
    }
    /* A JVM that has just been started has none yet. */
    level->unknown_readings = is_known ? 0 : level->unknown_readings + 1;
    if (level->unknown_readings == READINGS_BEFORE_NOTICE)
        notice("a trigger cannot see a Java heap: no attached process is a HotSpot JVM that shares "
               "jstat's counters, which -XX:-UsePerfData and -XX:+PerfDisableSharedMem prevent");
    return nullptr;
}

char *level_check(Level *level, const Condition *condition, const Session *session)
{
    return condition->kind == WHEN_CPU    ? check_cpu(level, condition, session)
           : condition->kind == WHEN_HEAP ? check_heap(level, condition, session)
                                          : check_memory(condition, session);
}

int64_t level_interval_ns(const Condition *condition)
{
    return condition->kind == WHEN_CPU    ? CPU_INTERVAL_NS
           : condition->kind == WHEN_HEAP ? HEAP_INTERVAL_NS
                                          : MEMORY_INTERVAL_NS;
}
