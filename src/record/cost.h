/* What collecting has cost, as the facts that `header` shows. */
#pragma once

#include "base/histogram.h"
#include "sample/records.h"
#include "store/writer.h"

/* Zero-initialised is empty. */
typedef struct {
    Histogram pauses, lateness;
    int64_t repairs[REPAIR_KINDS];
    int64_t vetoes[VETO_COUNT]; /* captures with no stack, by their reason */
    int64_t sampled_ns, slowed_ticks, spaced_out_ns;
    int64_t thinned_ns, widest_look_ns;
    int64_t spared, kernel_samples, lost_records;
    double ticks_asked;
    int64_t cpu_ns, cpu_seen_ns;
} Cost;

void cost_add_capture(Cost *cost, const CaptureRecord *capture);
void cost_add_tick(Cost *cost, const TickRecord *tick, int64_t rate_hz);

/* Brings the CPU time up to date, and counts what has passed only if collection was on. */
void cost_read_cpu(Cost *cost, bool counts);

void cost_write(const Cost *cost, Writer *writer);
