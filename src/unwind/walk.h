/* From a sample's registers and stack copy to its chain of frames. For one thread only. */
#pragma once

#include "unwind/calls.h"

enum { MAX_STACK_DEPTH = 4096 };

typedef struct {
    Frame frames[MAX_STACK_DEPTH]; /* the leaf first */
    uint64_t sps[MAX_STACK_DEPTH]; /* each frame's stack pointer */
    size_t depth;
    bool complete;      /* it reached the thread's first frame */
    uint64_t missed;    /* if it ended for want of stack: the address that it wanted */
    bool was_ambiguous; /* it ended where only the real frame pointer could have decided */
} Walk;

/*
 * Puts frames in, the innermost first, so that the first is at `index`. The outermost may fall off.
 */
void walk_insert(Walk *walk, size_t index, Site *const *sites, size_t count);

/* One step through code that has no unwind tables. */
typedef struct {
    const Registers *registers; /* the frame's own; sp and pc are known */
    bool is_caller;             /* its pc is a return address */
    const Site *native;         /* what its file says of it, if it has one */

    Site *site; /* its name; nullptr if no frame can be there, which ends the walk before it */
    Registers caller;    /* none is known if the walk ends with this frame */
    bool is_interrupted; /* the caller's pc is no return address */
    bool keeps_name;     /* in place of a site: the frame stays what it was */
    bool is_guess;       /* the caller counts only if the walk goes on to end well */
    bool sp_is_bound;    /* the caller's sp is at least what is given; its fp says where */
    bool lacks_fp;       /* it would take the real frame pointer to go on */
} ForeignStep;

typedef struct {
    /* False, with nothing changed, if it does not know that code. */
    bool (*step)(void *data, ForeignStep *step);
    void *data;
} ForeignCode;

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(Library *library);
void unwinder_free(Unwinder *unwinder);
Sites *unwinder_sites(Unwinder *unwinder);

/* `registers` need hold no more than sp and pc. `foreign` may be nullptr. The result lasts until
 * the next. */
Walk *unwinder_walk(Unwinder *unwinder, Space *space, const Abi *abi, Registers registers,
                    StackCopy *stack, const ForeignCode *foreign);
