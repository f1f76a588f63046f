/* Works out what a thread waits on and who holds it, and gives each such wait its row. */
#pragma once

#include "record/ledger.h"

typedef struct Waits Waits;

Waits *waits_new(Sites *sites);
void waits_free(Waits *waits);

/* Sets the track's waits from a capture and its walk, and says of what kind the wait is. */
WaitKind waits_interpret(Waits *waits, Ledger *ledger, Track *track, const CaptureRecord *capture,
                         const Abi *abi, const Walk *walk);

/* The row of a system call, with nothing that it waits on. */
uint32_t waits_add_call(Ledger *ledger, const Abi *abi, long number);

/* The same for the call that a capture has found made from there; 0 if none has. */
uint32_t waits_add_call_at(Waits *waits, Ledger *ledger, const Abi *abi, const Walk *walk);

/* The row of a wait of which only the kernel's function is known; 0 if that is nullptr. */
uint32_t waits_add_channel(Ledger *ledger, const char *channel);

/* The lock that a sleeping thread waits on has changed, and may have a new holder. */
void waits_update_holder(Ledger *ledger, Track *track, const LockRecord *record);
