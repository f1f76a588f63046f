/*
 * What a language runtime adds to a sample: frames that the native unwinder cannot see, the
 * thread's name, and its own locks. A runtime is a folder here and a row in runtimes.c.
 *
 * All of it runs in the recorder, some milliseconds after the sample. What changes faster than that
 * has to be in the stack copy, or in the extra ranges that the sampler is asked to copy with it.
 * The process's memory is data that it may have made up: every loop over it needs a bound.
 */
#pragma once

#include "base/state.h"
#include "runtime/host.h"
#include "unwind/walk.h"
#include "wait/kind.h"

/* One thread. It is zero when first seen, and lasts as long as the thread. */
typedef struct {
    /* Of the sample in hand. */
    pid_t inner_id; /* its id in its own pid namespace */
    int64_t taken_ns;
    bool is_blocked;
    StackCopy *stack; /* with the extra ranges; nullptr when a lock is looked at again */

    /* For the runtime to set. */
    Range extras[EXTRA_PART_COUNT]; /* from the next sample on; at most MAX_EXTRA_COPY bytes each */
    bool wants_copy;                /* this sample lacked them, so even a sleeper gets another */
    char name[THREAD_NAME_SIZE];    /* "" leaves the kernel's */
    ThreadRole role;
} RuntimeThread;

/* A lock or condition of the runtime's own. */
typedef struct {
    WaitKind kind;
    uint64_t address;
    char object[THREAD_NAME_SIZE]; /* what it is called; may be "" */
    pid_t owner;                   /* an inner id; 0 if unknown */
    bool is_timed;                 /* as the program sees it, whatever the futex says */
    uint64_t watched; /* while the thread sleeps, a change here has it looked at again */
} RuntimeWait;

/* Each hook but the first two may be nullptr. `own` is `thread_size` bytes of that thread's, zero
 * at first. */
typedef struct {
    const char *name;
    size_t thread_size;
    /*
     * Called whenever the maps have changed, until it returns a state or sets a refusal: a new
     * sentence that tells the user why the runtime is there but cannot be read. A native program
     * must cost it no more than a look at the maps. The host outlives the state.
     */
    void *(*open)(RuntimeHost *host, const Maps *maps, char **refusal);
    void (*close)(void *state);

    /* Before each walk. */
    void (*begin)(void *state, RuntimeThread *thread, void *own);
    /* See ForeignCode. */
    bool (*step)(void *state, RuntimeThread *thread, void *own, ForeignStep *step);
    /* After it: may add frames with walk_insert, and name the thread. */
    void (*finish)(void *state, RuntimeThread *thread, void *own, Walk *walk);
    /* For a thread in a futex. With a nullptr walk, it still sleeps where it did. False leaves it
     * native. */
    bool (*describe_wait)(void *state, RuntimeThread *thread, void *own, const Walk *walk,
                          RuntimeWait *wait);
} Runtime;
