/* What `calls`, `trace` and `syscalls` share. */
#pragma once

#include "report/calls.h"
#include "shell/call.h"

#define HISTOGRAM_OPTION {"histogram", 0, nullptr, "show how the latencies are distributed"}

bool call_show_calls(Call *call, char *const *paths, const Filter *filter, MetricKind kind,
                     CallGrouping grouping, GError **error);
