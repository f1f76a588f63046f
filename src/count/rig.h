/* What the instruments that use perf events share while collection is on. */
#pragma once

#include "perf/rings.h"
#include "record/interpret.h"

typedef struct {
    Ledger *ledger;
    Interpreter *interpreter;
    PerfRings *rings; /* nullptr until a counter has been opened */
    GArray *roots;    /* of pid_t: the processes that are attached */
    bool follows, with_kernel_stacks, has_warned;
    double budget;         /* a share of the target's speed */
    int64_t fixed_rate_hz; /* 0 unless the user has set one */
    void (*tell)(void *data, const char *text);
    void *tell_data;
} Rig;

/* A counter that feeds a metric. */
typedef struct {
    PerfCounter counter;
    Rig *rig;
    Metric *metric;
    int64_t total; /* that the metric has had from it */
} Feeder;

/* For the threads of that process, or with a `pid` of 0, of all. `rule` is as in PerfScope. */
bool rig_open(Rig *rig, PerfCounter *counter, pid_t pid, const char *rule, GError **error);
/* The same, but it is left for the caller to start. */
bool rig_prepare(Rig *rig, PerfCounter *counter, pid_t pid, const char *rule, GError **error);
/* For everything that runs on the machine. */
bool rig_open_everywhere(Rig *rig, PerfCounter *counter, GError **error);

/* nullptr if the sample is not of a target's. */
Track *rig_track(const Rig *rig, const PerfSample *sample);

/* For the user. */
void rig_tell(const Rig *rig, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells the user why a metric is missing, and notes it in the experiment. */
void rig_refuse(const Rig *rig, Metric *metric, const GError *cause);

/* Brings the metric's total up to the kernel's. */
void feeder_read(Feeder *feeder);
/* Takes in what is left of its samples first. */
void feeder_close(Feeder *feeder);
