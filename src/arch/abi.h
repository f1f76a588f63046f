/* A target's calling convention: its registers and its system calls. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/processor.h"
#elif defined(__aarch64__)
#include "arch/aarch64/processor.h"
#else
#error "dwell runs on x86-64 and aarch64"
#endif

#include <stdint.h>

enum { SYSCALL_ARG_COUNT = 6 };

typedef uint64_t RegisterSet;
#define REGISTER_BIT(number) ((RegisterSet)1 << (number))

/* Registers go by their DWARF numbers. */
typedef struct {
    uint8_t word_size;
    uint8_t sp, fp, pc;
    uint8_t link;   /* the unwind tables' name for the return address; pc if a call pushes it */
    uint8_t result; /* holds a system call's result */
    uint8_t arguments[SYSCALL_ARG_COUNT]; /* hold a system call's arguments */
    RegisterSet callee_saved;
    uint32_t red_zone; /* bytes below sp that a function may use */
    const char *const *syscall_names;
    uint32_t syscall_count;
} Abi;

/* The machine's own, and the 32-bit one that it also runs, which only READS_COMPAT describes. */
extern const Abi abi_native, abi_compat;

#define COMPAT_REFUSAL "dwell does not read 32-bit programs on this processor"

/* How far a call moves sp. */
static inline int32_t abi_call_depth(const Abi *abi)
{
    return HAS_LINK_REGISTER ? 0 : abi->word_size;
}

typedef struct {
    uint64_t value[REGISTER_COUNT];
    RegisterSet known;
} Registers;

static inline bool registers_know(const Registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(Registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= REGISTER_BIT(number);
}

typedef struct {
    long number; /* negative outside a system call */
    uint64_t args[SYSCALL_ARG_COUNT];
} Syscall;

/* The kernel's name for the call, with multiplexers and 64-bit-time twins resolved; or nullptr. */
const char *abi_syscall_name(const Abi *abi, const Syscall *call);
/* The kernel's spelling of what a user has typed, such as pread64 for PREAD; or nullptr. */
const char *abi_find_syscall(const Abi *abi, const char *name);
#define NO_SUCH_SYSCALL                                                                            \
    "there is no system call '%s'; use the kernel's names, such as futex and openat"

/* Whether the call's arguments lie in memory at its second register, as socketcall's do. */
bool abi_syscall_is_multiplexed(const Abi *abi, const Syscall *call);
