/* What machine code says about the stack, for frames whose unwind tables do not say enough. */
#pragma once

#include "arch/abi.h"

#include <stddef.h>

/* Bytes of code and the address of the first. */
typedef struct {
    const uint8_t *bytes;
    uint64_t address;
    size_t size;
} Code;

/* nullptr unless all of them are there. */
static inline const uint8_t *code_bytes_at(Code code, uint64_t address, size_t size)
{
    uint64_t offset = address - code.address;
    return offset <= code.size && size <= code.size - offset ? code.bytes + offset : nullptr;
}

typedef enum {
    CALL_NONE,
    CALL_DIRECT,   /* the target is the callee */
    CALL_SLOT,     /* the target is where the callee's address is kept */
    CALL_INDIRECT, /* the code does not say */
} CallKind;

typedef void (*CodeVisitor)(uint64_t target, void *data);

/* The call that ends just before `return_address`. */
CallKind code_call_before(const Abi *abi, Code code, uint64_t return_address, uint64_t *target);

/*
 * The same for a JIT's code, whose far calls load their target first. That is 0 if it is not known.
 */
bool code_call_in_generated(Code code, uint64_t return_address, uint64_t *target);

/* Whether traps stand where a call that ended at `address` would have been. */
bool code_is_wiped_before(Code code, uint64_t address);

/* Whether the code at `address` is a linker's stub, which jumps to the address kept at `slot`. */
bool code_is_stub(const Abi *abi, Code code, uint64_t address, uint64_t *slot);

/* Visits whatever looks like the target of a call, or like code whose address is taken. */
void code_each_entry(Code code, CodeVisitor visit, void *data);

/* Visits whatever looks like a long jump. */
void code_each_jump(Code code, void (*visit)(uint64_t from, uint64_t to, void *data), void *data);

/* Whether `pc` lies between a clone system call and the test that parts parent from child. */
bool code_is_clone_fork(Code code, uint64_t pc);

/* Whether `pc` is in a signal return trampoline; if so, each register's offset from sp. */
bool code_signal_frame(const Abi *abi, Code code, uint64_t pc, int32_t offsets[REGISTER_COUNT]);

/* Visits the target of each direct jump out of `function`. True if it also jumps indirectly. */
bool code_each_exit(const Abi *abi, Code function, CodeVisitor visit, void *data);

/* Visits the return address of each call in `function`. */
void code_each_call(const Abi *abi, Code function, CodeVisitor visit, void *data);

constexpr int SLACK_UNBOUNDED = INT32_MAX;

/* Where a function's frame stands at one instruction. Distances are bytes below the CFA. */
typedef struct {
    int32_t sp_depth;
    int32_t sp_slack;      /* how much deeper alloca or realignment may have put sp */
    int32_t fp_depth;      /* where the frame pointer points; 0 if it is not one here */
    int32_t fp_saved_at;   /* where the caller's frame pointer is kept; 0 if in its register */
    bool fp_lost;          /* overwritten, and kept nowhere */
    int32_t link_saved_at; /* likewise for the return address, where there is a link register */
    bool link_lost;
    bool outermost; /* the code has marked itself as its thread's first frame */
} FrameShape;

/* The shape at `pc`, if the code from there runs straight on to a return in a few instructions. */
bool code_shape_before_return(const Abi *abi, Code code, uint64_t pc, FrameShape *shape);

/* Follows every path through `function` from its first byte. False if none leads to `pc`. */
bool code_frame_shape(const Abi *abi, Code function, uint64_t pc, FrameShape *shape);

/* The shape of a Go function's frame, from the size that Go's table gives. */
FrameShape code_go_shape(const Abi *abi, int32_t frame_size);

/* Some bytes from `address` on, valid until the next call. */
typedef Code (*CodeSource)(void *data, uint64_t address);

typedef enum {
    OUTLOOK_NONE,
    OUTLOOK_LIKELY, /* if an indirect jump is a tail call, and calls leave sp as it was */
    OUTLOOK_SURE,
} Outlook;

/*
 * The shape at `pc` of native code whose entry is not known, from how it goes on to build its
 * frame, to take it down or to return.
 */
Outlook code_shape_ahead(CodeSource source, void *data, uint64_t pc, FrameShape *shape);
