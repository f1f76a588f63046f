/* What lies at an address of the JVM's code cache. */
#pragma once

#include "runtime/hotspot/classes.h"

typedef enum {
    SPOT_NONE,        /* nothing that a thread can be in, or return to */
    SPOT_COMPILED,    /* a compiled method, or the wrapper of a native one */
    SPOT_DEOPTIMIZED, /* the same, but the true return address has been moved into its frame */
    SPOT_STUB,
} SpotKind;

typedef struct {
    SpotKind kind;
    Site *site;
    FrameShape shape;     /* with no depth at all, the frame pointer is the only guide */
    bool is_interruption; /* a stub that is entered from a safepoint poll, and not called */
    bool rebuilds_frames; /* a stub that swaps a compiled frame for the interpreter's */
    Range blob;
    uint64_t call_target;       /* of the call that returns here, if the code says */
    int64_t original_pc_offset; /* from sp */
    uint32_t compile_id;
    int64_t checked_ns;
} Spot;

enum { MAX_CODE_HEAPS = 4 };

typedef struct {
    Classes *classes;
    struct {
        Range memory;
        uint64_t segments;
        unsigned segment_bits;
    } heaps[MAX_CODE_HEAPS];
    Range interpreter;
    uint64_t call_stub_return;
    GHashTable *spots; /* pc * 2 + is_caller -> Spot */
} CodeCache;

void code_cache_init(CodeCache *cache, Classes *classes);
void code_cache_clear(CodeCache *cache);
void code_cache_forget(CodeCache *cache);

bool code_cache_contains(CodeCache *cache, uint64_t pc);

/* For a pc that it contains, outside the interpreter. */
Spot code_cache_find(CodeCache *cache, uint64_t pc, bool is_caller, int64_t now_ns);

/* The frame of these methods, the outermost first. */
Site *java_frame(const RuntimeHost *host, const Location *locations, size_t count);
/* The frame of a piece of the JVM's own generated code. */
Site *stub_frame(const RuntimeHost *host, const char *name);
