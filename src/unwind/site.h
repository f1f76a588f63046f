/* Everything that is worked out once about one code address. For the unwinding thread only. */
#pragma once

#include "image/functions.h"
#include "unwind/rule.h"

typedef struct {
    uint32_t id; /* from 1; the frame's id in an experiment */
    Image *image;
    uint64_t pc;
    uint64_t address;        /* the instruction to name: for a caller, one inside its call */
    FunctionExtent function; /* starts at `address` if nothing says better */
    CallKind call;           /* for a caller, the call that it is in */
    uint64_t call_target;
    bool is_inferred;      /* the rule was read from the code, and so needs bearing out */
    bool switches_stacks;  /* Go says so of its function */
    bool is_signal_return; /* the trampoline that a signal handler returns to */
    bool is_clone_fork;    /* a new thread starts here, and its parent goes on from here */
    bool shape_sought, has_shape;
    FrameShape shape;
    Rule rule;
    GArray *names; /* of Location, where a runtime has given them; else nullptr */
} Site;

typedef struct Sites Sites;

Sites *sites_new();
void sites_free(Sites *sites);

/* Never nullptr; lives as long as `sites`. `is_caller` says that `pc` is a return address. */
Site *sites_find(Sites *sites, Image *image, uint64_t pc, bool is_caller);

/* A frame that has no address, and is told from others by `key`. Its names are for the caller to
 * set. */
Site *sites_find_named(Sites *sites, Image *image, const char *key);

/* What the function's code says of its frame at the site; nullptr if it cannot be followed. */
const FrameShape *site_shape(Site *site);

FunctionIndex *sites_functions(Sites *sites, Image *image);
