/* Stacks sampled on hardware events, software events and tracepoints. */
#pragma once

#include "count/rig.h"

/* `names` has commas between. Returns a new array, which closes them when it is freed. */
GPtrArray *events_open(Rig *rig, const char *names);

/* After each drain, which has reached `drained_ns`: adapts their periods to the budget. */
void events_attend(GPtrArray *events, int64_t drained_ns);
/* Brings their totals up to date. */
void events_read(GPtrArray *events);
