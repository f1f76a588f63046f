/* A thread's registers as perf_event samples have them. */
#pragma once

#include "arch/abi.h"

/* For sample_regs_user. */
extern const uint64_t perf_register_mask;

/* `values` has one for each bit of the mask. */
void perf_registers(const Abi *abi, const uint64_t *values, Registers *registers);

/*
 * Of a thread at a function's first instruction, with this word on top of its stack: the address
 * that it will return to, and its sp when it has.
 */
uint64_t perf_entry_return(const Abi *abi, const Registers *registers, uint64_t top, uint64_t *sp);

/* For bp_len, of a breakpoint on an instruction. */
extern const uint64_t perf_breakpoint_length;

/* Whether a uprobe on this instruction is cheap, because the kernel need not step through it. */
bool perf_is_emulated(const uint8_t instruction[4]);

/* Functions that do nothing, and begin with an instruction of each kind. */
void perf_trial_stepped();
void perf_trial_emulated();
