#include "sample/priority.h"

#include "base/clock.h"
#include "proc/pressure.h"

#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Since Linux 6.12, a short slice lets a thread preempt on waking, with no greater share of the
 * CPU. */
constexpr int64_t SLICE_NS = 100 * NS_PER_US;

/* The kernel's struct sched_attr, whose header does not go with the C library's. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
} Attributes;

/* Each step takes a fifth of a thread's weight. */
enum { OUTRANKING_NICE_STEPS = 10, IDLE_POLICY_NICE = 29 };

static bool is_forbidden; /* the real-time priority */

void priority_set_urgent(bool is_urgent)
{
    static const Attributes urgent = {.size = sizeof urgent, .policy = SCHED_FIFO, .priority = 1};
    static Attributes usual = {.policy = SCHED_OTHER, .runtime_ns = SLICE_NS};
    static bool was_urgent;
    if (!usual.size) {
        usual.size = sizeof usual;
        usual.nice = getpriority(PRIO_PROCESS, 0);
        is_forbidden = syscall(SYS_sched_setattr, 0, &urgent, 0) != 0;
        syscall(SYS_sched_setattr, 0, &usual, 0);
    }
    if (is_urgent != was_urgent && !is_forbidden)
        syscall(SYS_sched_setattr, 0, is_urgent ? &urgent : &usual, 0);
    was_urgent = is_urgent;
}

int priority_get_outranking_nice()
{
    if (!is_forbidden)
        return INT_MIN;
    int nice =
        sched_getscheduler(0) == SCHED_IDLE ? IDLE_POLICY_NICE : getpriority(PRIO_PROCESS, 0);
    return nice > 0 && pressure_has_cpu_queue() ? nice - OUTRANKING_NICE_STEPS : INT_MIN;
}
