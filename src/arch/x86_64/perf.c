#include "arch/perf.h"

#include <asm/perf_regs.h>

const uint64_t perf_register_mask = ((1U << (PERF_REG_X86_IP + 1)) - 1) | 0xffU << PERF_REG_X86_R8;
const uint64_t perf_breakpoint_length = sizeof(long);

void perf_registers(const Abi *abi, const uint64_t *values, Registers *registers)
{
    /* For each DWARF number, its place among the values: ax bx cx dx si di bp sp ip r8... */
    static const uint8_t native[] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
    static const uint8_t compat[] = {0, 2, 3, 1, 7, 6, 4, 5, 8};
    *registers = (Registers){};
    for (unsigned number = 0; number <= abi->pc; number++)
        registers_set(registers, number,
                      abi == &abi_compat ? (uint32_t)values[compat[number]]
                                         : values[native[number]]);
}

uint64_t perf_entry_return(const Abi *abi, const Registers *registers, uint64_t top, uint64_t *sp)
{
    *sp = registers->value[abi->sp] + abi->word_size;
    return abi == &abi_compat ? (uint32_t)top : top;
}

/* Pushes of a register, jumps, calls and the shortest no-op. */
bool perf_is_emulated(const uint8_t instruction[4])
{
    uint8_t first = instruction[0], opcode = instruction[first == 0x41];
    return (opcode & 0xf8) == 0x50 || (first & 0xf0) == 0x70 || first == 0xe8 || first == 0xe9 ||
           first == 0xeb || first == 0x90;
}

__asm__(".pushsection .text\n"
        ".globl perf_trial_stepped, perf_trial_emulated\n"
        "perf_trial_stepped: xor %eax, %eax; ret\n"
        "perf_trial_emulated: push %rbx; pop %rbx; ret\n"
        ".popsection");
