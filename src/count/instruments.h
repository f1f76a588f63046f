/* All that the recorder takes from perf events. Nothing is open while collection is off. */
#pragma once

#include "count/probes.h"
#include "count/relief.h"
#include "count/syscalls.h"
#include "sample/sampler.h"

typedef struct {
    Rig rig; /* its ledger is nullptr while collection is off */
    SamplerSetup *setup;
    int64_t rate_hz;
    EngineKind engine_kind;
    char *event_names, *syscall_names; /* the second is nullptr unless they are traced */
    Engine engine;
    Relief relief;
    GPtrArray *events;
    SyscallTrace syscalls;
    Probes *probes;
    int64_t drained_ns;
} Instruments;

void instruments_init(Instruments *instruments, SamplerSetup *setup, Interpreter *interpreter);
void instruments_clear(Instruments *instruments);

/* Takes what concerns them from any request. */
void instruments_heed(Instruments *instruments, const MessageRecord *record);

void instruments_start(Instruments *instruments, Ledger *ledger);
void instruments_stop(Instruments *instruments);

static inline bool instruments_are_open(const Instruments *instruments)
{
    return instruments->rig.rings != nullptr;
}

/* A traced call is to have its own stack, and the ptrace engine spares nothing. */
static inline bool instruments_allow_repeats(const Instruments *instruments)
{
    return instruments->engine_kind != ENGINE_PTRACE && !instruments->syscall_names;
}

void instruments_add_tick(Instruments *instruments, const TickRecord *tick);
void instruments_add_time(Instruments *instruments, Ledger *ledger, const TimeRecord *time);
void instruments_add_runnable(Instruments *instruments, Ledger *ledger,
                              const RunnableRecord *record);

/* Takes in what has happened up to then. */
void instruments_drain(Instruments *instruments, int64_t until_ns);
/* Before each commit. */
void instruments_settle(Instruments *instruments);
