/* The counters that HotSpot keeps for jstat. */
#pragma once

#include "base/ranges.h"

#include <stddef.h>
#include <sys/types.h>

enum { MAX_COUNTERS_BYTES = 1 << 21 };

/* Where in a copy of them the 64-bit value of that name is; 0 if there is none. */
size_t jvm_counter_offset(const char *counters, size_t size, const char *name);

/*
 * How full the old generation is, as a share of the most that it may grow to; negative if unknown.
 * `place` starts empty, and remembers where the process has its counters.
 */
double jvm_heap_fullness(pid_t pid, Range *place);
