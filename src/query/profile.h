/* One or more experiments in memory, cut down by a query: what every report and export reads. */
#pragma once

#include "base/hash.h"
#include "base/state.h"
#include "proc/pressure.h"
#include "store/metric.h"
#include "symbol/symbolizer.h"
#include "wait/kind.h"

#include <sys/types.h>

/* Everything refers to everything else by its index. Index 0 of each array stands for "none". */

typedef struct {
    const char *path, *name;
    const char *build_id, *identity; /* see base/identity.h; either may be "" */
    NameQuality quality;
} Module;

typedef struct {
    const char *name;
    uint32_t module;
    bool is_own;     /* the program's code, and no system or standard library's */
    bool is_runtime; /* see CODE_RUNTIME */
    bool is_unnamed; /* its name is made of its module and its address */
} Function;

/* One function at one address; an address with inlined code has several. */
typedef struct {
    uint32_t function;
    const char *file; /* "" if unknown */
    int line;
    uint64_t address;
    bool is_inlined;
} Place;

/* A stack is its leaf. A parent always comes before its children. */
typedef struct {
    uint32_t parent, place;
    uint32_t own;     /* the innermost frame from here up that is the program's own; or 0 */
    uint32_t runtime; /* likewise, a runtime's */
    bool is_incomplete;
} Node;

typedef struct {
    pid_t pid;
    const char *name, *command;
} ProcessInfo;

/* A thread under one name. */
typedef struct {
    uint32_t process;
    pid_t tid;
    const char *name;
    ThreadRole role;
    uint32_t first;  /* the same thread under its first name */
    int64_t wall_us; /* that the query kept */
    /* The kernel's own counts, for the query's times to the nearest second. */
    int64_t user_us, system_us, voluntary_switches, involuntary_switches;
    int64_t syscalls, signals; /* if they were traced, and the query asked */
} Thread;

typedef struct {
    const char *syscall; /* "" if none */
    WaitKind kind;
    uint64_t address;     /* of a futex */
    const char *variable; /* at that address; "" if unknown */
    const char *object;   /* a path, a peer, a child or a place in the kernel; "" if unknown */
    bool is_timed;
    uint32_t holder; /* a thread */
    pid_t other;     /* the holder's id, or that of the process at the other end */
    bool other_is_gone;
} Wait;

typedef struct {
    uint32_t thread, node, wait;
    ThreadState state;
} Context;

static inline guint context_hash(const Context *context)
{
    return hash_mix((uint64_t)context->node << 32 ^ (uint64_t)context->wait << 20 ^
                    (uint64_t)context->thread << 3 ^ context->state);
}

typedef struct {
    Context context;
    int64_t start_us, length_us;
    int64_t wakeups; /* between the wait before and this one; 0 if it is the same wait */
    uint32_t metric; /* if it has one, it is an instant, and its length is a count */
} Span;

/* All the time that the query kept in one context. */
typedef struct {
    Context context;
    /* If the query asked: what the holder was doing, or whoever that one waited for in turn. */
    Context culprit;
    int64_t weight_us, longest_us;
    double
        spans; /* each of which may be a tick too long or too short; for an event, the variance */
    double wakeups; /* an estimate */
} Cell;

typedef struct {
    int64_t start_us, end_us;
} Interval;

typedef struct {
    int64_t at_us;
    const char *name;
} Mark;

typedef struct {
    MetricKind kind;
    const char *name;
    const char *note;       /* why it is missing, or what it leaves out; or "" */
    int64_t total, sampled; /* in the whole file. Counts are scaled to the first */
    bool is_estimate;
    int64_t partial_us; /* it was not counted from then on; or 0 */
    int64_t cost_ns;    /* for each */
} MetricInfo;

/* What one file says of itself. */
typedef struct {
    const char *path;
    GHashTable *facts; /* key -> text */
    GArray *periods;   /* of Interval: when collection was on */
    GArray *marks;     /* of Mark, in order */
} Recording;

typedef struct {
    GStringChunk *strings;
    GArray *recordings, *modules, *functions, *places, *nodes, *processes, *threads, *waits;
    GArray *metrics;
    const char *metric; /* what the weights count; nullptr if they are microseconds */
    GArray *cells;
    GArray *latest; /* of Span: each thread when it was last seen, in order of thread */
    double pressure[PRESSURE_COUNT]; /* shares of the time, from 0 to 1; 0 if unknown */
    int64_t total_us, incomplete_us; /* of all cells, and of those whose stacks are that */
    int64_t running_us, in_calls_us; /* of all threads, and of that the part in system calls */
    int64_t elapsed_us;              /* with collection on, within the query's times */
} Profile;

#define PROFILE_ACCESSOR(Type, name, array)                                                        \
    static inline const Type *profile_##name(const Profile *profile, uint32_t index)               \
    {                                                                                              \
        return &g_array_index(profile->array, Type, index);                                        \
    }

PROFILE_ACCESSOR(Recording, recording, recordings)
PROFILE_ACCESSOR(Module, module, modules)
PROFILE_ACCESSOR(Function, function, functions)
PROFILE_ACCESSOR(Place, place, places)
PROFILE_ACCESSOR(Node, node, nodes)
PROFILE_ACCESSOR(ProcessInfo, process, processes)
PROFILE_ACCESSOR(Thread, thread, threads)
PROFILE_ACCESSOR(Wait, wait, waits)
PROFILE_ACCESSOR(MetricInfo, metric, metrics)
PROFILE_ACCESSOR(Cell, cell, cells)
PROFILE_ACCESSOR(Span, latest, latest)

/* The process that was attached or started first, or else the blank one. */
static inline const ProcessInfo *profile_first_process(const Profile *profile)
{
    return profile_process(profile, profile->processes->len > 1);
}

static inline const Place *node_place(const Profile *profile, uint32_t node)
{
    return profile_place(profile, profile_node(profile, node)->place);
}

static inline const Function *node_function(const Profile *profile, uint32_t node)
{
    return profile_function(profile, node_place(profile, node)->function);
}

static inline uint32_t node_parent(const Profile *profile, uint32_t node)
{
    return profile_node(profile, node)->parent;
}

Profile *profile_new();
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Where the thread was last seen; nullptr if it was not. */
const Span *latest_of_thread(const Profile *profile, uint32_t thread);
const Span *latest_by_tid(const Profile *profile, pid_t tid);

/* 0 and "" if the file does not say. */
int64_t recording_number(const Recording *recording, const char *key);
const char *recording_text(const Recording *recording, const char *key);

/* The fact divided by all the time that was sampled, including any that has been dropped. */
double recording_per_second(const Recording *recording, const char *key);
/* From the start of its first period to the end of its last. */
Interval recording_extent(const Recording *recording);
/* How long collection was on, in what has been kept. */
int64_t recording_length_us(const Recording *recording);

/* The first of that kind that has been counted, or else was asked for; nullptr if there is none. */
const MetricInfo *profile_find_metric(const Profile *profile, MetricKind kind);
/* An event goes by its name, and the others by their kind's. */
bool metric_is_called(const MetricInfo *metric, const char *name);

/* The time that one sample stood for, on average; 1 for an event, and 0 if nothing was sampled. */
double profile_interval_us(const Profile *profile);

/*
 * Half the width of the 95% interval of a time that is made of this many spans, out of `all_spans`
 * among which the samples could have fallen.
 */
double profile_error_us(const Profile *profile, double spans, double all_spans);
/* The share of the cells' time whose stacks reach their thread's first frame, from 0 to 1. */
double profile_complete_share(const Profile *profile);

/*
 * A new array: for each node, the first with the same functions above it, whatever the addresses.
 */
uint32_t *profile_merge_by_function(const Profile *profile);

/* The CPU time of all threads. Rounding may have moved the last from the system's to the user's. */
typedef struct {
    int64_t run_us, system_us, doubtful_us;
} KernelCount;

KernelCount profile_kernel_count(const Profile *profile);
