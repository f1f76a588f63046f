/* One instruction, and what it does with its operands. For one thread only. */
#pragma once

#include "arch/code.h"

#include <capstone/capstone.h>

/* Valid until the next call; nullptr if there is no instruction. */
const cs_insn *decode_instruction(const Abi *abi, Code code, uint64_t address, csh *handle);

static inline const cs_x86_op *operand(const cs_insn *instruction, int index)
{
    static const cs_x86_op none;
    return index < instruction->detail->x86.op_count ? &instruction->detail->x86.operands[index]
                                                     : &none;
}

static inline bool is_sp(unsigned reg)
{
    return reg == X86_REG_RSP || reg == X86_REG_ESP;
}

static inline bool is_fp(unsigned reg)
{
    return reg == X86_REG_RBP || reg == X86_REG_EBP || reg == X86_REG_BP || reg == X86_REG_BPL;
}

static inline unsigned register_of(const cs_x86_op *op)
{
    return op->type == X86_OP_REG ? op->reg : X86_REG_INVALID;
}

/* A register plus a constant, as `mov` copies it, `lea` computes it or `add` and `sub` make it. */
static inline unsigned linear_source(const cs_insn *instruction, int64_t *offset)
{
    const cs_x86_op *to = operand(instruction, 0), *from = operand(instruction, 1);
    *offset = 0;
    if (instruction->id == X86_INS_MOV)
        return register_of(from);
    if (instruction->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID) {
        *offset = from->mem.disp;
        return from->mem.base;
    }
    if ((instruction->id != X86_INS_ADD && instruction->id != X86_INS_SUB) ||
        from->type != X86_OP_IMM)
        return X86_REG_INVALID;
    *offset = instruction->id == X86_INS_ADD ? (int32_t)from->imm : -(int64_t)(int32_t)from->imm;
    return register_of(to);
}
