/* What the sampler sends down the ring. */
#pragma once

#include "base/state.h"
#include "proc/task.h"
#include "sample/call_sites.h"
#include "sample/protocol.h"
#include "sample/veto.h"
#include "trace/hold.h"
#include "unwind/stack_copy.h"

#include <stdatomic.h>

/* A stack is copied up to this size, which bounds the pause. Beyond it, it is incomplete. */
enum { MAX_STACK_COPY = 512 << 10, USUAL_STACK_COPY = 32 << 10 };
enum { MAX_KERNEL_STACK_TEXT = 4096 };

/*
 * One thread, as both sides know it. The sampler makes it, and the recorder frees it on
 * RECORD_THREAD_END. Its atomics are the one way back: what unwinding has learned about copying.
 */
typedef struct {
    pid_t pid, tid;
    bool is_kernel_worker;
    _Atomic uint64_t stack_top; /* no walk has needed anything above this; 0 if unknown */
    _Atomic uint64_t outer_sp;  /* where a walk wanted to go on, on another stack; 0 if nowhere */
    _Atomic uint32_t far_bytes; /* how much to copy when the stack's end is not in sight */
    _Atomic bool wants_copy;    /* the last copy fell short, and the next will not */
    _Atomic bool wants_stop;    /* only the real frame pointer can unwind this wait */
    _Atomic bool watches_lock;  /* it waits on a lock that records its owner */
    _Atomic bool may_be_spared, may_repeat; /* a stop, and a copy: see sparing.h */
    _Atomic bool skids;            /* see base/skid.h; and there is no clock to make up for it */
    _Atomic uint64_t lock_address; /* where that is, if not at the futex */
    _Atomic uint64_t extra_starts[EXTRA_PART_COUNT]; /* more to copy with the stack */
    _Atomic uint32_t extra_sizes[EXTRA_PART_COUNT];
    void *recorded; /* the recorder's own */
} Subject;

typedef enum {
    RECORD_THREAD_NAME, /* NameRecord; also the first word of a new thread */
    RECORD_THREAD_END,  /* TimeRecord, of no length */
    RECORD_CAPTURE,     /* CaptureRecord */
    RECORD_TIME,        /* TimeRecord */
    RECORD_RUNNABLE,    /* RunnableRecord */
    RECORD_REPEAT,      /* RepeatRecord */
    RECORD_LOCK,        /* LockRecord */
    RECORD_TICK,        /* TickRecord */
    RECORD_MESSAGE,     /* MessageRecord */
} RecordType;

typedef struct {
    Subject *subject;
    int64_t at_ns;
    char name[TASK_NAME_SIZE];
} NameRecord;

typedef enum {
    CAPTURE_STOPPED,     /* all registers, from a stop */
    CAPTURE_BLOCKED,     /* sp, pc and a system call, from /proc */
    CAPTURE_TORN,        /* the same, but the thread woke while its stack was copied */
    CAPTURE_NOT_STOPPED, /* nothing: only a stop would give its stack, and `veto` forbids that */
    CAPTURE_UNREADABLE,  /* nothing: access is denied */
} CaptureKind;

/* Where a thread is. It holds for all of that thread's time until the next. */
typedef struct {
    Subject *subject;
    int64_t taken_ns;
    CaptureKind kind;
    char kernel_state; /* as in /proc: R, S, D, T or t */
    const Abi *abi;    /* a guess, unless it was stopped */
    Registers registers;
    TaskPosition position;
    const char *resumed_call;        /* what restart_syscall stands for, if known */
    char channel[TASK_CHANNEL_SIZE]; /* where in the kernel it waits, if its stack cannot say */
    uint32_t kernel_stack_size;      /* see capture_get_kernel_stack */
    CallSite *call_site; /* a reference for the recorder, if a stop can affect the call */
    bool is_for_survey;  /* it is sent for `call_site` alone, and another capture follows */
    StopVeto veto;
    LockWords lock_words;
    int64_t wakeups;  /* since it was last captured blocked, if it is blocked */
    int64_t pause_ns; /* 0 if it was not stopped */
    Repair repair;
    bool asks_again;             /* the stop has it make a system call once more */
    StackPart parts[PART_COUNT]; /* their bytes follow, one after the other */
    uint8_t bytes[];
} CaptureRecord;

static inline size_t capture_size(const CaptureRecord *capture)
{
    size_t size = 0;
    for (int i = 0; i < PART_COUNT; i++)
        size += capture->parts[i].size;
    return size;
}

/* The kernel's functions, leaf first, one on each line; or nullptr. They follow the parts. */
static inline const char *capture_get_kernel_stack(const CaptureRecord *capture)
{
    return capture->kernel_stack_size ? (const char *)capture->bytes + capture_size(capture)
                                      : nullptr;
}

constexpr int64_t STILL_GOING = INT64_MAX;
constexpr int STATE_AS_CAPTURED = STATE_COUNT;

/* How a thread spent some time. It ends whatever was still going at `from_ns`. */
typedef struct {
    Subject *subject;
    int64_t from_ns, until_ns;
    ThreadState state;
    bool counts; /* false for a sweep with collection off */
    int64_t tick_ns,
        run_ns; /* the latest tick, and all that the thread has run by the kernel's count */
} TimeRecord;

/* A thread was found runnable, and was left to the kernel's clock. */
typedef struct {
    TimeRecord time;
    int64_t run_ns, queued_ns; /* by the kernel's count since its last such record, less what other
                                  records have had */
    bool wakes_often;
    StopVeto veto;
} RunnableRecord;

/* A thread has run, and its last capture is to stand for the wait that it is in now. */
typedef struct {
    Subject *subject;
    int64_t wakeups;
} RepeatRecord;

/* The lock that a thread still sleeps on has changed. */
typedef struct {
    Subject *subject;
    int64_t at_ns;
    LockWords words;
} LockRecord;

/* Every thread that said nothing new has gone on as before, until `until_ns`. */
typedef struct {
    int64_t from_ns, until_ns;
    int64_t settled_ns; /* up to then, no thread still owes a sample */
    int64_t late_ns;
    bool waited_for_room;
    bool was_spaced_out; /* to keep within the budget */
    int64_t interval_ns; /* on average, just now */
    uint32_t stride;     /* see thinning.h */
} TickRecord;

typedef struct {
    int64_t at_ns;
    Message message; /* TELL_FAILED, if the sampler has refused it */
} MessageRecord;
