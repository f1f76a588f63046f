/* From an event's name to what the kernel calls it. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdio.h>

typedef struct perf_event_attr PerfAttributes;

/*
 * A name of perf's such as "dTLB-load-misses", one of libpfm4's with its unit masks, a raw code
 * such as "r01c2", or a tracepoint. Bad usage if it is none of them, on any machine.
 */
bool event_describe(const char *name, PerfAttributes *attributes, GError **error);

bool event_is_common(const char *name);

/* What this machine has: the common events, or with a pattern, all whose names contain it. */
void event_list(const char *pattern, FILE *out);
