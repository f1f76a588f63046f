#include "perf/counter.h"

#include "arch/perf.h"
#include "base/error.h"
#include "base/fd.h"
#include "perf/rings.h"

#include <errno.h>
#include <sys/ioctl.h>

/* These happen in the kernel, so a count of user code alone would be 0. */
static bool needs_kernel(const PerfAttributes *attributes)
{
    return attributes->type == PERF_TYPE_TRACEPOINT ||
           (attributes->type == PERF_TYPE_SOFTWARE &&
            (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
             attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

/* Gives up, for this and later calls, what the user may not have or an older kernel lacks. */
static int open_event(PerfAttributes *attributes, pid_t tid, int cpu)
{
    int fd = perf_open(attributes, tid, cpu);
    if (fd < 0 && errno == EACCES && !attributes->exclude_kernel && !needs_kernel(attributes) &&
        tid >= 0) {
        attributes->exclude_kernel = attributes->exclude_hv = 1;
        return open_event(attributes, tid, cpu);
    }
    if (fd < 0 && errno == EINVAL && (attributes->inherit_thread || attributes->remove_on_exec)) {
        attributes->inherit_thread = attributes->remove_on_exec = 0;
        return open_event(attributes, tid, cpu);
    }
    return fd;
}

bool perf_counter_try(const PerfAttributes *attributes, GError **error)
{
    PerfAttributes copy = *attributes;
    copy.disabled = 1;
    g_auto(Fd) fd = open_event(&copy, 0, -1);
    return fd >= 0 || perf_fail(&copy, errno, error);
}

static bool open_on(PerfCounter *counter, const PerfScope *scope, pid_t tid, guint ring,
                    GError **error)
{
    int fd = open_event(&counter->attributes, tid, perf_rings_cpu(counter->rings, ring));
    if (fd < 0)
        return errno == ESRCH || perf_fail(&counter->attributes, errno, error);
    g_array_append_val(counter->fds, fd);
    uint64_t id = 0;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        (scope->rule && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, scope->rule) != 0) ||
        !perf_rings_connect(counter->rings, ring, fd, id, counter))
        return perf_fail(&counter->attributes, errno, error);
    g_array_append_val(counter->ids, id);
    return true;
}

static void tell_all(const PerfCounter *counter, unsigned long request, const void *argument)
{
    for (guint i = 0; counter->fds && i < counter->fds->len; i++)
        ioctl(g_array_index(counter->fds, int, i), request, argument);
}

bool perf_counter_open(PerfCounter *counter, PerfRings *rings, const PerfScope *scope,
                       GError **error)
{
    PerfAttributes *attributes = &counter->attributes;
    attributes->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes->sample_type |=
        attributes->sample_stack_user ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0;
    attributes->sample_regs_user = attributes->sample_stack_user ? perf_register_mask : 0;
    attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes->inherit = scope->tids->len && g_array_index(scope->tids, pid_t, 0) >= 0;
    attributes->inherit_thread = attributes->inherit && !scope->follows;
    attributes->disabled = attributes->exclude_callchain_user = 1;
    counter->rings = rings;
    counter->fds = g_array_new(FALSE, FALSE, sizeof(int));
    counter->ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    /* An event that is to be inherited can only have a ring if it keeps to one CPU. */
    for (guint i = 0; i < scope->tids->len; i++) {
        for (guint ring = 0; ring < perf_rings_count(rings); ring++) {
            if (!open_on(counter, scope, g_array_index(scope->tids, pid_t, i), ring, error)) {
                perf_counter_close(counter);
                return false;
            }
        }
    }
    return true;
}

void perf_counter_start(const PerfCounter *counter)
{
    tell_all(counter, PERF_EVENT_IOC_ENABLE, nullptr);
}

void perf_counter_stop(const PerfCounter *counter)
{
    tell_all(counter, PERF_EVENT_IOC_DISABLE, nullptr);
}

void perf_counter_set_period(const PerfCounter *counter, uint64_t period)
{
    tell_all(counter, PERF_EVENT_IOC_PERIOD, &period);
}

void perf_counter_close(PerfCounter *counter)
{
    for (guint i = 0; counter->fds && i < counter->fds->len; i++)
        close(g_array_index(counter->fds, int, i));
    for (guint i = 0; counter->ids && i < counter->ids->len; i++)
        perf_rings_disconnect(counter->rings, g_array_index(counter->ids, uint64_t, i));
    g_clear_pointer(&counter->fds, g_array_unref);
    g_clear_pointer(&counter->ids, g_array_unref);
}

/* Each of a thread's events is enabled whenever it runs, but running only on its own CPU. */
int64_t perf_counter_total(const PerfCounter *counter, bool *was_shared)
{
    double count = 0, enabled_ns = 0, running_ns = 0;
    for (guint i = 0; counter->fds && i < counter->fds->len; i++) {
        uint64_t values[3];
        if (read(g_array_index(counter->fds, int, i), values, sizeof values) != sizeof values)
            continue;
        count += (double)values[0];
        enabled_ns += (double)values[1] / perf_rings_count(counter->rings);
        running_ns += (double)values[2];
    }
    bool is_shared =
        perf_is_hardware(&counter->attributes) && running_ns > 0 && running_ns < 0.99 * enabled_ns;
    *was_shared |= is_shared;
    return (int64_t)(is_shared ? count * enabled_ns / running_ns : count);
}
