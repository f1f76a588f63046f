/* One experiment as it is being written: whose time went where, in spans. */
#pragma once

#include "proc/pressure.h"
#include "record/cost.h"
#include "record/metrics.h"
#include "record/stacks.h"
#include "record/tracks.h"

typedef struct {
    char *path;
    bool is_temporary;
    Writer *writer;
    Stacks *stacks;
    GHashTable *waits;  /* the text of a wait -> row */
    GPtrArray *notices; /* distinct texts; the `notice` fact has one on each line */
    Tracks *tracks;
    Cost cost;
    GPtrArray *metrics;
    Rows process_rows, thread_rows, wait_rows;
    GArray *spans;                                   /* of StoredSpan, for the next block */
    int64_t pressure_us[PRESSURE_COUNT], counted_ns; /* when they were last read */
    int64_t origin_ns; /* time 0 of the experiment; 0 until collection is first on */
    int64_t period_start_us, reached_us;
    int64_t swept_us, dropped_us; /* the last sweep was then, and all before then has gone */
    int64_t size_bytes;           /* when it was last held against its limit */
    bool has_period, is_dirty;
    int64_t settled_us; /* where the file's last period ends: every thread is accounted for up to
                           there */
} Ledger;

Ledger *ledger_open(const char *path, bool is_temporary, Tracks *tracks, Namer *namer,
                    GError **error);

/* Also removes a temporary file. */
void ledger_close(Ledger *ledger);

/* What the thread did in that time, by its last capture. */
Activity ledger_activity_of(const Track *track, const TimeRecord *time);
void ledger_add_activity(Ledger *ledger, Track *track, const TimeRecord *time, Activity activity);
/* `step` is for a latency. */
void ledger_add_count(Ledger *ledger, Metric *metric, Track *track, Activity activity,
                      int64_t at_ns, int64_t count, int step);
int64_t ledger_time_us(Ledger *ledger, int64_t at_ns);
void ledger_add_tick(Ledger *ledger, const TickRecord *tick, int64_t rate_hz);
/* The sampler has waited for all the samples that were owed. */
void ledger_settle(Ledger *ledger);
void ledger_add_mark(Ledger *ledger, const char *name, int64_t at_ns);

/* Something that reports are to tell the user; nothing if it is nullptr. */
void ledger_add_notice(Ledger *ledger, const char *text);
/* Writes what every thread is doing now, in place of that sweep and any later one. */
void ledger_add_sweep(Ledger *ledger, int64_t number);

/* From `at_ns` on, the thread's time goes under its new name. */
void ledger_rename(Ledger *ledger, Track *track, const char *name, int64_t at_ns);
void ledger_update_thread(Ledger *ledger, const Track *track);
void ledger_update_process(Ledger *ledger, const ProcessTrack *process);

/* The thread's row, which is added if it has none. */
uint32_t ledger_thread_row(Ledger *ledger, Track *track);

void ledger_end_thread(Ledger *ledger, Track *track, int64_t at_ns);

/* Ends every span at the last tick, as when collection is switched off. */
void ledger_end_spans(Ledger *ledger);

/* Keeps the rows of a thread and of what it does at least that long. */
void ledger_need(Ledger *ledger, uint32_t thread, const Activity *activity, int64_t until_us);
/* Writes the spans that have ended, and the counts. */
void ledger_write_spans(Ledger *ledger);
/* Brings the file up to the last tick. False if that has to be tried again, or has failed. */
bool ledger_commit(Ledger *ledger);
