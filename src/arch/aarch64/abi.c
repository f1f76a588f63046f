#include "arch/abi.h"

#include "arch/aarch64/instruction.h"

#include <glib.h>

/* The build makes this list from the kernel's headers. */
static const char *const names[] = {
#include "unistd.inc"
};

const Abi abi_native = {
    .word_size = 8,
    .sp = SP,
    .fp = FP,
    .pc = PC,
    .link = LINK,
    .result = 0,
    .arguments = {0, 1, 2, 3, 4, 5},
    .callee_saved = REGISTER_BIT(FP + 1) - REGISTER_BIT(19),
    .red_zone = 16, /* the ABI has none, but Go keeps its frame pointer there */
    .syscall_names = names,
    .syscall_count = G_N_ELEMENTS(names),
};

/* Only enough to show where a thread is. */
const Abi abi_compat = {
    .word_size = 4, .sp = 13, .fp = 11, .pc = 15, .link = 14, .arguments = {0, 1, 2, 3, 4, 5}};

const char *abi_syscall_name(const Abi *abi, const Syscall *call)
{
    return call->number >= 0 && call->number < abi->syscall_count ? names[call->number] : nullptr;
}

bool abi_syscall_is_multiplexed(const Abi *abi, const Syscall *call)
{
    return false;
}
