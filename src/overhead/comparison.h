/* The blocks of two sides, whether measured now or recorded, and what they come to. */
#pragma once

#include "overhead/estimate.h"
#include "proc/meter.h"

typedef enum { SIDE_OFF, SIDE_ON, SIDE_COUNT } Side;

typedef struct {
    Use use;
    double progress; /* a second, by the user's gauge if there is one */
} Block;

typedef struct {
    pid_t tid;
    char name[TASK_NAME_SIZE];
    double cpu[SIDE_COUNT], queue[SIDE_COUNT];
} ThreadSides;

typedef struct {
    char *subject;              /* what is on: "dwell at 100 Hz" */
    char *sides[SIDE_COUNT];    /* "off" and "on", or two marks */
    int64_t rate_hz;            /* 0 unless one was set */
    GArray *blocks[SIDE_COUNT]; /* of Block; those with the same index are a pair */
    GHashTable *threads;        /* tid -> ThreadSides */
} Comparison;

typedef struct {
    char *target;
    char *gauge; /* what the user's measure of progress is called; nullptr if there is none */
    bool is_recorded;
    double seconds;                   /* that it took */
    int64_t block_ns, tool_settle_ns; /* 0 where there is no such thing */
    GPtrArray *comparisons;           /* of Comparison */
    guint headline;
} Findings;

Findings *findings_new();
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

/* The result belongs to the findings. */
Comparison *findings_add(Findings *findings, const char *subject, const char *off, const char *on);

void comparison_add_threads(Comparison *comparison, Side side, const GArray *thread_uses);
guint comparison_pairs(const Comparison *comparison);
Use comparison_total(const Comparison *comparison, Side side);

/* Beside the kernel's counters, as a measure. */
constexpr int USED_GAUGE = USED_COUNT;

Estimate comparison_estimate(const Comparison *comparison, Used measure);

/* The mean of the blocks, a second. */
double comparison_rate(const Comparison *comparison, Side side, Used measure);

typedef struct {
    Used measure; /* which stands for progress */
    Estimate estimate;
    char words[160];
} Judgement;

Judgement findings_judge(const Findings *findings, const Comparison *comparison);
