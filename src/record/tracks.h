/* The processes and threads that the recorder knows of. */
#pragma once

#include "image/space.h"
#include "runtime/runtimes.h"
#include "sample/records.h"
#include "sample/share.h"
#include "wait/futex.h"

/* Running time that the ticks have missed: see count/arrears.h. Old figures fade. */
typedef struct {
    double counted_ns, owed_ns;
    double variance; /* of what is owed, by chance alone */
    bool are_evident;
} Arrears;

typedef struct {
    pid_t pid;
    unsigned thread_count;
    GHashTable *threads;  /* id within its pid namespace -> Track */
    bool is_in_namespace; /* so those differ from the ids that dwell sees */
    Space *space;
    Runtimes *runtimes;
    const Abi *abi; /* as of its last capture; may be nullptr */
    Share share;
    Arrears arrears;
    unsigned generation; /* of its Space, when its command was read */
    char name[TASK_NAME_SIZE];
    char *command;
    uint32_t row; /* 0 until it is in the experiment */
} ProcessTrack;

/* What a thread is doing, as rows of the experiment. */
typedef struct {
    uint32_t stack, wait;
    ThreadState state;
} Activity;

typedef struct {
    FutexRole role;
    const Abi *abi;
    Syscall call;
} FutexWait;

typedef struct {
    int64_t run_us, user_us, system_us, voluntary, involuntary;
} Usage;

/* The latest sample of a thread by the kernel's clock, and what it has to answer for. */
typedef struct {
    Activity activity; /* its stack is 0 if there is none */
    int64_t at_ns;
    bool is_complete;
    bool is_fresh;     /* it has not been counted yet */
    int64_t since_ns;  /* that the thread has run since */
    int64_t unseen_ns; /* that it has run beyond what its samples stand for */
    Activity queued;   /* where a stop last found it so; the perf engine has none */
    Share share;
} Clocked;

/* A thread's running samples since the kernel had counted this much. */
typedef struct {
    unsigned samples, in_calls;
    int64_t user_ns, system_ns;
} SkidEvidence;

typedef struct {
    uint64_t sp; /* once it has returned */
    int64_t at_ns;
    const void *site; /* the probe that will see it return */
    void *latency;    /* the Metric to add it to */
    uint32_t stack;
} OpenCall;

enum { MAX_OPEN_CALLS = 4096, REMEMBERED_STOPS = 4 };

/* For `trace`: what a thread is in the middle of. */
typedef struct {
    GArray *calls; /* of OpenCall, the innermost last; may be nullptr */
    int64_t syscall, entered_ns, left_ns;
    int64_t captured_ns;
    int64_t restarts_ns[REMEMBERED_STOPS]; /* when dwell's stops last made it ask again */
    unsigned restarts;
} Traced;

typedef struct {
    Subject *subject;
    pid_t inner_id;
    ProcessTrack *process;
    char name[THREAD_NAME_SIZE];
    RuntimeTrack runtime;
    bool has_runtime_name;
    ThreadRole role;
    int64_t stray_ns; /* since when only perf events have known of it; 0 while the sampler does */
    Clocked clocked;
    int64_t run_ns;          /* of its last TimeRecord; 0 if there has been none in this phase */
    int64_t last_running_ns; /* what that was at last_running */
    SkidEvidence skid_evidence;
    Traced traced;
    int64_t found_ns;
    uint64_t stopped_for_sp; /* where it was last stopped, while blocked, to learn its frame */
    uint32_t row, first_row; /* each name that it has borne has a row; 0 until it is needed */

    Activity captured;      /* by the last capture; its stack is 0 if there has been none */
    uint32_t runnable_wait; /* the call that it was captured in, without what it waited on */
    bool was_blocked, was_stopped, has_counted_stop; /* for that capture */
    bool suits_clock;       /* the kernel's samples would hold all that its walks have needed */
    bool needs_clock;       /* it is not stopped, so only those samples can give its stack */
    bool is_plain_wait;     /* its stack and call said all that there was to say */
    bool may_improve;       /* another capture might give more of its stack */
    Activity last_running;  /* its stack is 0 if no tick has found it so in this phase */
    Activity current;       /* in the span that is not yet written */
    FutexWait futex;        /* its kind is none unless the last capture was in one */
    bool waits_in_runtime;  /* on a lock that only its runtime can describe */
    bool wants_second_look; /* to find out what could not be afforded at the first */
    int64_t captured_wakeups, wakeups; /* not yet given to a span, and of the present one */
    Usage usage;                       /* when it was last read */
    int64_t stops;                     /* since then */
    bool has_usage, has_run;
    int64_t start_us, end_us;
    bool has_span, is_open, has_open_row;
} Track;

typedef struct {
    Library *library;
    Sites *sites;
    GHashTable *processes; /* pid -> ProcessTrack */
    GHashTable *threads;   /* the set of Track */
    GHashTable *by_tid;    /* the latest Track of each */
    pid_t first_pid;       /* the process that was attached first */
} Tracks;

/* Once in a scope. */
#define FOR_EACH_TRACK(tracks, track)                                                              \
    GHashTableIter tracks_iterator;                                                                \
    g_hash_table_iter_init(&tracks_iterator, (tracks)->threads);                                   \
    for (Track * track; g_hash_table_iter_next(&tracks_iterator, (gpointer *)&track, nullptr);)

void tracks_init(Tracks *tracks, Library *library, Sites *sites);
void tracks_clear(Tracks *tracks);

/* Takes over the Subject. */
Track *tracks_add(Tracks *tracks, Subject *subject, const char *name, int64_t at_ns);
void tracks_remove(Tracks *tracks, Track *track);

/* nullptr if it is not known. */
Track *tracks_find(const Tracks *tracks, pid_t pid, pid_t tid);
/*
 * For an event of a thread's that the sampler may not have found yet, or may never find. nullptr if
 * its process is unknown too, unless `any_process`.
 */
Track *tracks_find_or_stray(Tracks *tracks, pid_t pid, pid_t tid, bool any_process, int64_t at_ns);
/* The thread has ended, but its last events may be still to come. */
void tracks_make_stray(Track *track, int64_t at_ns);
void tracks_remove_strays(Tracks *tracks, int64_t before_ns);

/* The thread that `waiter` knows by this id, or nullptr. */
Track *tracks_find_inner(const Tracks *tracks, const Track *waiter, pid_t inner_id);

/* False only if there is surely no such thread any more. */
bool tracks_inner_may_exist(const Track *waiter, pid_t inner_id);

/* The process's thread, if it has just the one. */
Track *tracks_find_lone(const Tracks *tracks, pid_t pid);

/* Reads its name and command line again. True if they have changed. */
bool process_track_refresh(ProcessTrack *process, pid_t tid);
