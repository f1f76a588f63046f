#include "arch/disassembly.h"

#include <elf.h>
#include <string.h>

bool disassembly_knows(int machine)
{
    return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

void disassembly_each(int machine, Code code, void (*visit)(const cs_insn *, void *), void *data)
{
    bool is_arm = machine == EM_AARCH64;
    cs_mode mode = is_arm ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
    csh decoder = 0;
    if (cs_open(is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86, mode, &decoder) != CS_ERR_OK)
        return;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_option(decoder, CS_OPT_SKIPDATA, CS_OPT_ON);
    if (!is_arm)
        cs_option(decoder, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_insn *instruction = cs_malloc(decoder);
    while (cs_disasm_iter(decoder, &code.bytes, &code.size, &code.address, instruction))
        visit(instruction, data);
    cs_free(instruction, 1);
    cs_close(&decoder);
}

static bool is_branch(const cs_insn *instruction)
{
    const cs_detail *detail = instruction->detail;
    return instruction->id &&
           (memchr(detail->groups, CS_GRP_CALL, detail->groups_count) ||
            memchr(detail->groups, CS_GRP_JUMP, detail->groups_count) ||
            memchr(detail->groups, CS_GRP_BRANCH_RELATIVE, detail->groups_count));
}

CallKind disassembly_target(int machine, const cs_insn *instruction, uint64_t *target)
{
    if (!is_branch(instruction))
        return CALL_NONE;
    if (machine == EM_AARCH64) {
        const cs_arm64 *arm = &instruction->detail->arm64;
        const cs_arm64_op *last = arm->op_count ? &arm->operands[arm->op_count - 1] : nullptr;
        *target = last ? (uint64_t)last->imm : 0;
        return last && last->type == ARM64_OP_IMM ? CALL_DIRECT : CALL_INDIRECT;
    }
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *only = x86->op_count == 1 ? x86->operands : nullptr;
    if (only && only->type == X86_OP_MEM && only->mem.base == X86_REG_RIP) {
        *target = instruction->address + instruction->size + (uint64_t)only->mem.disp;
        return CALL_SLOT;
    }
    *target = only ? (uint64_t)only->imm : 0;
    return only && only->type == X86_OP_IMM ? CALL_DIRECT : CALL_INDIRECT;
}
