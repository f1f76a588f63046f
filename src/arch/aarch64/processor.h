/* What the headers of src/arch need to know of aarch64 at compile time. */
#pragma once

#include <elf.h>
#include <stdint.h>

enum { REGISTER_COUNT = 33, HAS_LINK_REGISTER = 1, READS_COMPAT = 0, ELF_MACHINE = EM_AARCH64 };

#define SYSCALL_INSTRUCTION {0x01, 0x00, 0x00, 0xd4}
enum { SYSCALL_INSTRUCTION_ALIGNMENT = 4 };

/* HotSpot lays its frames out otherwise here, and dwell does not read them. */
enum {
    READS_HOTSPOT = 0,
    JVM_SPARE_REGISTER = REGISTER_COUNT,
    JVM_METHOD_REGISTER,
    JVM_BYTECODE_REGISTER
};

typedef struct {
    uint64_t value[REGISTER_COUNT], state; /* the kernel's user_pt_regs: x0 to x30, sp and pc */
    bool is_compat;
    enum { AT_NO_CALL, AT_CALL, AFTER_CALL } place;
    uint64_t first_argument; /* after a call, whose result has taken its register */
} Machine;

/* Without its pointer authentication code. xpaclri does nothing where there is no such thing. */
static inline uint64_t plain_code_address(uint64_t address)
{
    __asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
    return address;
}
