/* One tick, and what every kind of look at a thread needs in it. For the sampler thread only. */
#pragma once

#include "sample/budget.h"
#include "sample/roster.h"
#include "sample/thinning.h"

typedef struct {
    Roster *roster;
    int64_t previous_ns, tick_ns; /* what a look finds stands for the time between */
    int64_t awake_ns;             /* when the sampler last got its CPU */
    int64_t clear_ns;             /* when it last knew that no thread was waiting to be let go */
    int64_t asked_ns;             /* when it last began to ask for a thread's position */
    int64_t reach_ns; /* how long it takes from there to interrupt a thread on another CPU */
    int64_t copy_ns;  /* or to have a whole copy of a blocked one */
    bool with_kernel_stacks, never_stops, has_clock;
    bool is_sweep; /* someone waits for this very tick, so no state may be settled later */
    bool is_surveying;
    bool is_thorough;      /* no wait is left to chance */
    int64_t survey_due_ns; /* the earliest time for the next SURVEY_BRIEF */
    int64_t search_ns;     /* when the latest survey_search began */
    int64_t stops_due_ns;  /* after a long pause, no thread is stopped until then */
    int outranking_nice;   /* see priority_get_outranking_nice */
    Thinning thinning;
    Sparing sparing;
    CaptureRecord *capture;
    Schedstat at_stop;
    Toll toll; /* for the sampler to take and clear */
} Looker;

void looker_init(Looker *looker, Roster *roster);
void looker_clear(Looker *looker);

void looker_note_schedstat(Looker *looker, Watched *thread, const Schedstat *now);
/* For time that the recorder has heard of already. */
void looker_add_runnable(Looker *looker, Watched *thread, ThreadState state, int64_t weight_ns);
TimeRecord looker_time(const Looker *looker, const Watched *thread, int64_t from_ns,
                       int64_t until_ns, ThreadState state);
void looker_account(Looker *looker, Watched *thread, int64_t from_ns, int64_t until_ns,
                    ThreadState state);

/* Also where a thread gets its Subject, and loses it. False if it is no longer alive. */
bool looker_refresh_stat(Looker *looker, Watched *thread);

CaptureRecord *looker_begin_capture(Looker *looker, Watched *thread, CaptureKind kind);
void looker_capture_nothing(Looker *looker, Watched *thread, CaptureKind kind, char kernel_state);
