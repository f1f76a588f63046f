/* One experiment's counts, as they are being written. */
#pragma once

#include "store/block.h"
#include "store/metric.h"

typedef struct {
    int64_t id;
    MetricKind kind;
    char *name, *note;
    int64_t total;      /* as the kernel has counted it */
    int64_t sampled;    /* in spans, written or not */
    bool is_estimate;   /* the total is */
    int64_t partial_us; /* counting was given up then; 0 if it was not */
    int64_t cost_ns;    /* to the target, for each */
    GArray *spans;      /* of StoredSpan, not yet written */
    GHashTable *alike;  /* the set of StoredSpan that more may be added to */
} Metric;

/* A new array of Metric. */
GPtrArray *metrics_new();

/* It is added if it is new, and lasts as long as the array. */
Metric *metrics_find(GPtrArray *metrics, MetricKind kind, const char *name);

/* But for an event's, it joins others that differ only in their time, until they are written. */
void metric_add(Metric *metric, const StoredSpan *span);

/* Moves all that is not yet written into `spans`. */
void metric_gather(Metric *metric);
void metric_write_row(const Metric *metric, Writer *writer);
