/* The processes and threads that are being sampled. For the sampler thread only. */
#pragma once

#include "proc/maps.h"
#include "proc/memory.h"
#include "sample/feed.h"
#include "sample/probation.h"
#include "sample/share.h"
#include "sample/sparing.h"
#include "trace/wait_channel.h"

/* See stillness.h. */
typedef struct {
    bool is_still; /* none of its dormant threads has run since the last tick */
    guint dormant;
    uint32_t odds; /* the clock had one chance in this many of being read in this tick */
    int64_t dormant_run_ns, left_over_ns, calm_ticks, ticks;
} Stillness;

/* What makes stops unsafe in a process. An exec resets it. See hazards.h. */
typedef struct {
    CallSites *sites;
    uint64_t start_stack;     /* identifies the exec */
    int64_t exec_ns;          /* when that was noticed, or the process started */
    uint64_t virtual_bytes;   /* when it was last checked for LeakSanitizer */
    int64_t newest_thread_ns; /* its start, by CLOCK_BOOTTIME */
    ProbationPool pool;
    bool has_leak_sanitizer;
    bool uses_async_io, has_sqpoll, has_async_device; /* see proc/async_io.h */
    int64_t descriptor_scan_ns;                       /* when has_async_device is next determined */
} ProcessHazards;

typedef struct {
    pid_t pid;
    pid_t root; /* the attached process that it descends from, or its own pid */
    int64_t start_ns;
    GHashTable *threads; /* tid -> Watched */
    bool has_stirred;    /* one of its threads has run since they were last counted */
    Memory memory;
    Share share;
    Stillness stillness;
    Maps *maps; /* only to know where stacks end, so they may be out of date */
    unsigned maps_generation;
    bool maps_lacking;
    int64_t maps_due_ns;
    /* The lock last read, since waiters come in crowds. */
    uint64_t lock_address;
    int64_t lock_tick_ns;
    LockWords lock_words;
    ProcessHazards hazards;
} Process;

/* A sample that waits for its thread to stop. */
typedef struct {
    bool is_owed;
    bool is_drawn;    /* see sparing.h */
    bool leaves_wait; /* it stopped on its way out of the call that it was last blocked in */
    bool had_blocked; /* between the look and the stop, which has woken it */
    int64_t from_ns, first_tick_ns; /* it answers for that tick, and for all since */
    int64_t requested_ns, sampler_awake_ns;
    Schedstat before;       /* the request */
    int64_t arrivals_ahead; /* at the start of that tick */
} Pending;

/* The stops in a row that have had one call begin again, with no sleep between them. */
typedef struct {
    unsigned count;
    int64_t switches;   /* voluntary ones, by the latest of them */
    int64_t read_calls; /* likewise */
    long call;
    int64_t user_ns, system_ns; /* by the one that was too many */
} Restarts;

/* The wait that a thread's last stop has interrupted. For position.c. */
typedef struct {
    TaskPosition position;
    Schedstat schedstat;
    guint hash; /* of the innermost frames */
} StoppedWait;

typedef struct {
    /* All that a tick reads of a thread that has not run. */
    TaskFiles files;
    Schedstat seen;
    Subject *subject; /* nullptr for a leader that has exited before its process */
    bool is_blocked;  /* at the last look, and captured so */
    bool is_woken;    /* since then, but yet to run */
    bool has_gone;
    bool ran; /* since its children were last listed */
    uint32_t still_ticks;
    int64_t name_due_ns, looked_ns, blocked_from_ns;
    Process *process;

    Schedstat ahead; /* as it was at the start of the tick at `ahead_ns` */
    int64_t ahead_ns;
    TaskStat stat;
    TaskPosition position;      /* at the last look */
    bool is_opaque;             /* then `position` says only whether it is runnable */
    const WaitChannel *channel; /* of such a look; nullptr if it had none */
    StoppedWait stopped_wait;
    StopVeto veto; /* at the last look */
    Probation probation;
    bool was_polled; /* in this survey */
    bool copies_files;
    Restarts restarts;
    Range usual_stack; /* what its recent stops have needed; empty if that is large */
    long blocked_call;
    const char *stopped_call; /* the last that one of our stops made the kernel restart */
    int64_t blocked_arrivals; /* when it was last captured blocked, plus our stops since */
    int64_t asleep_arrivals;  /* until its first look is over: when it was found, if it slept */
    int64_t stopped_arrivals; /* at its last stop */
    LockWords lock_words;
    bool was_on_cpu, wakes_often;
    Share share;
    double haste;         /* its recent share of a CPU, as far as that came in brief turns */
    int64_t hasty_run_ns; /* its run time when that was last worked out */
    int cpu_odds;         /* share_odds, in this tick */
    int64_t untold_run_ns, untold_queued_ns; /* for its next RunnableRecord */
    int64_t stops_in_a_row;                  /* since its last */
    Lot lot;
    TaskPosition copied;     /* of its last capture, if intact and while blocked; or zeros */
    TaskPosition last_sleep; /* likewise, whatever has been captured since */
    bool is_repeat;          /* its present wait has been spared a copy */
    Pending pending;
    Hold hold;
} Watched;

enum { DORMANT_TICKS = 8 };

/* Whether it has been still for so long that one cheap read will probably be all. */
static inline bool watched_is_dormant(const Watched *thread)
{
    return thread->is_blocked && thread->still_ticks >= DORMANT_TICKS;
}

/* Its stat has only just been read, and that is a good part of what a first look costs. */
static inline bool watched_is_new_sleeper(const Watched *thread)
{
    return thread->asleep_arrivals != 0;
}

typedef struct {
    Feed *feed;
    GHashTable *processes; /* pid -> Process */
    GPtrArray *threads;    /* of Watched, in all processes */
    bool follows, has_gone_threads;
    TaskFiles keeper;  /* adopts a launched program's orphans; its pid is 0 if there is none */
    pid_t keeper_root; /* that program */
} Roster;

void roster_init(Roster *roster, Feed *feed);
void roster_clear(Roster *roster);

void roster_add(Roster *roster, pid_t pid);

/* Marks the threads of that process and of its followed descendants as gone; 0 stands for all. */
void roster_remove(Roster *roster, pid_t root, int64_t at_ns);

void roster_mark_gone(Roster *roster, Watched *thread, int64_t at_ns);

/* Drops the threads that have gone, and appends the new ones. Returns the index of the first. */
guint roster_update(Roster *roster);
