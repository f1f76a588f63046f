/*
 * A request to stop takes time to reach another CPU, and is met early by any system call on the
 * way. So where calls are frequent, stops give them the time of the code before them.
 */
#pragma once

#include "base/clock.h"

#include <math.h>

/* The part of some CPU time that went to system calls, by the samples and by the kernel's count. */
typedef struct {
    double sampled, samples;
    double counted, counted_ns;
} Skid;

/* The kernel's count is itself sampled, and then rounded to this. */
constexpr int64_t KERNEL_COUNT_STEP_NS = 10 * NS_PER_MS;
constexpr double NOTABLE_SKID = 0.1;

/* Whether it is more than chance and `doubt` explain: two standard errors at their largest. */
static inline bool skid_is_evident(const Skid *skid, double doubt)
{
    double noise = sqrt(1 / skid->samples + KERNEL_COUNT_STEP_NS / skid->counted_ns);
    return skid->sampled - skid->counted > fmax(noise + doubt, NOTABLE_SKID);
}
