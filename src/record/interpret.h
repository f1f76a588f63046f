/* From a capture to what its thread is doing: a stack, a state and a wait. */
#pragma once

#include "perf/counter.h"
#include "record/ledger.h"

typedef struct Interpreter Interpreter;

Interpreter *interpreter_new(Library *library);
void interpreter_free(Interpreter *interpreter);

Sites *interpreter_sites(Interpreter *interpreter);

/* As much as the kernel will put in one record beside the rest. */
enum { CLOCK_STACK_BYTES = 62 << 10 };

typedef struct {
    Activity activity; /* its stack has the sample's kernel frames, if it has any */
    bool is_complete;
} PerfReading;

PerfReading interpret_perf_sample(Interpreter *interpreter, Ledger *ledger, Track *track,
                                  const PerfSample *sample);

/* The row of a stack of just a function's first instruction and its caller. */
uint32_t interpret_call(Interpreter *interpreter, Ledger *ledger, Track *track,
                        const PerfSample *sample, uint64_t return_address, const char *function);

/* After that: whether the code there follows a call, in a file, so that a probe can do no harm. */
bool interpret_is_return_address(Interpreter *interpreter, const Track *track, uint64_t address);

/* Sets the track's captured activity, and tells its Subject how to copy the stack next time. */
void interpret_capture(Interpreter *interpreter, Ledger *ledger, Track *track,
                       const CaptureRecord *capture);

void interpret_repeat(Ledger *ledger, Track *track, const RepeatRecord *repeat);
