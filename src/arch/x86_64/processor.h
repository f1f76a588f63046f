/* What the headers of src/arch need to know of x86-64 at compile time. */
#pragma once

#include <elf.h>
#include <stdint.h>
#include <sys/user.h>

enum { REGISTER_COUNT = 17, HAS_LINK_REGISTER = 0, READS_COMPAT = 1, ELF_MACHINE = EM_X86_64 };

/* The registers of HotSpot's interpreter. The last is the caller's sp on entry. */
enum {
    READS_HOTSPOT = 1,
    JVM_SPARE_REGISTER = 0,
    JVM_METHOD_REGISTER = 3,
    JVM_BYTECODE_REGISTER = 13
};

typedef struct user_regs_struct Machine;

static inline uint64_t plain_code_address(uint64_t address)
{
    return address;
}

#define SYSCALL_INSTRUCTION {0x0f, 0x05}
enum { SYSCALL_INSTRUCTION_ALIGNMENT = 1 };
