/* What each instruction does to its function's frame. For one thread only. */
#include "arch/flow.h"

#include "arch/x86_64/decode.h"

static void pop_word(const Abi *abi, FrameShape *shape, bool into_fp)
{
    if (into_fp) {
        shape->fp_lost = shape->fp_saved_at != shape->sp_depth;
        shape->fp_depth = shape->fp_saved_at = 0;
    }
    shape->sp_depth = lowered(shape->sp_depth, abi->word_size);
}

static void write_sp(const cs_insn *instruction, FrameShape *shape)
{
    int64_t offset = 0;
    unsigned source = linear_source(instruction, &offset);
    const cs_x86_op *mask = operand(instruction, 1);
    if (is_sp(source)) {
        shape->sp_depth = lowered(shape->sp_depth, offset);
    } else if (is_fp(source)) {
        set_sp_from_fp(shape, offset);
    } else if (instruction->id == X86_INS_AND && mask->type == X86_OP_IMM && !shape->sp_slack) {
        shape->sp_slack = ~(int32_t)mask->imm & INT32_MAX;
    } else {
        /* Only a subtraction leaves the depth so far as a lower bound. */
        shape->sp_depth = instruction->id == X86_INS_SUB ? shape->sp_depth : shape->fp_depth;
        shape->sp_slack = SLACK_UNBOUNDED;
    }
}

static void write_fp(const cs_insn *instruction, FrameShape *shape)
{
    int64_t offset = 0;
    bool from_sp = is_sp(linear_source(instruction, &offset));
    if (from_sp && shape->sp_slack && shape->sp_slack != SLACK_UNBOUNDED) {
        /* Realigned first: from here on, distances hold relative to each other only. */
        shape->sp_slack = 0;
        shape->fp_lost = true;
    }
    shape->fp_depth = from_sp && !shape->sp_slack ? lowered(shape->sp_depth, offset) : 0;
    shape->fp_lost |= !shape->fp_saved_at;
    shape->outermost |= !shape->fp_saved_at && instruction->id == X86_INS_XOR &&
                        is_fp(register_of(operand(instruction, 1)));
}

/*
 * gcc and clang probe a large frame in a loop that runs until sp reaches r11, whose depth is noted.
 */
static void follow_probe(const cs_insn *instruction, Point *point)
{
    int64_t offset = 0;
    unsigned to = register_of(operand(instruction, 0));
    unsigned source = linear_source(instruction, &offset);
    if (to == X86_REG_R11 && is_sp(source) && !point->shape.sp_slack) {
        point->noted_value = lowered(point->shape.sp_depth, offset);
    } else if (to == X86_REG_R11) {
        bool moved = source == X86_REG_R11 && point->noted_value;
        point->noted_value = moved ? lowered(point->noted_value, offset) : 0;
    }
}

static bool ends_probe_loop(const cs_insn *instruction, const Point *point)
{
    return instruction->id == X86_INS_CMP && point->noted_value &&
           is_sp(register_of(operand(instruction, 0))) &&
           register_of(operand(instruction, 1)) == X86_REG_R11;
}

/* The depth of a memory operand that is sp plus a constant; 0 for any other operand. */
static int32_t slot_depth(const cs_x86_op *slot, const FrameShape *shape)
{
    bool is_known = slot->type == X86_OP_MEM && is_sp(slot->mem.base) &&
                    slot->mem.index == X86_REG_INVALID && !shape->sp_slack;
    return is_known ? MAX(lowered(shape->sp_depth, slot->mem.disp), 0) : 0;
}

/* gcc saves and restores a register with `mov` where only some paths need it. */
static bool follow_moved_fp(const Abi *abi, const cs_insn *instruction, FrameShape *shape)
{
    const cs_x86_op *to = operand(instruction, 0), *from = operand(instruction, 1);
    if (instruction->id != X86_INS_MOV || to->size != abi->word_size)
        return false;
    if (is_fp(register_of(from)) && !shape->fp_saved_at && !shape->fp_lost)
        shape->fp_saved_at = slot_depth(to, shape);
    bool restores = is_fp(register_of(to)) && shape->fp_saved_at &&
                    slot_depth(from, shape) == shape->fp_saved_at;
    if (restores)
        shape->fp_depth = shape->fp_saved_at = 0;
    return restores;
}

static void execute(const Abi *abi, const cs_insn *instruction, Point *point)
{
    FrameShape *shape = &point->shape;
    const cs_x86_op *first = operand(instruction, 0);
    unsigned id = instruction->id, to = register_of(first);
    bool pushes_own_address = id == X86_INS_CALL && first->type == X86_OP_IMM &&
                              (uint64_t)first->imm == instruction->address + instruction->size;
    if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ || id == X86_INS_PUSHFD || pushes_own_address) {
        shape->sp_depth = lowered(shape->sp_depth, -abi->word_size);
        if (is_fp(to) && !shape->fp_saved_at && !shape->fp_lost && !shape->sp_slack)
            shape->fp_saved_at = shape->sp_depth;
    } else if (id == X86_INS_POP || id == X86_INS_POPFQ || id == X86_INS_POPFD) {
        pop_word(abi, shape, is_fp(to));
    } else if (id == X86_INS_LEAVE) {
        set_sp_from_fp(shape, 0);
        pop_word(abi, shape, true);
    } else if (follow_moved_fp(abi, instruction, shape) || !(first->access & CS_AC_WRITE) ||
               id == X86_INS_CMP || id == X86_INS_TEST) {
        return;
    } else if (is_sp(to) || (id == X86_INS_XCHG && is_sp(register_of(operand(instruction, 1))))) {
        write_sp(instruction, shape);
    } else if (is_fp(to)) {
        write_fp(instruction, shape);
    } else {
        follow_probe(instruction, point);
    }
}

bool code_shape_before_return(const Abi *abi, Code code, uint64_t pc, FrameShape *shape)
{
    enum { MAX_INSTRUCTIONS = 10, START_DEPTH = 1 << 20 };
    Point point = {pc, .shape.sp_depth = START_DEPTH};
    int32_t fp_popped_at = 0;
    for (int step = 0; step < MAX_INSTRUCTIONS && !point.shape.sp_slack; step++) {
        csh handle = 0;
        const cs_insn *instruction = decode_instruction(abi, code, point.address, &handle);
        unsigned id = instruction ? instruction->id : X86_INS_INVALID;
        if (id == X86_INS_RET) {
            int32_t base = point.shape.sp_depth - abi->word_size;
            *shape = (FrameShape){.sp_depth = START_DEPTH - base,
                                  .fp_saved_at = fp_popped_at ? fp_popped_at - base : 0};
            return shape->sp_depth > 0;
        }
        if (!id || id == X86_INS_CALL || id == X86_INS_JMP || id == X86_INS_HLT ||
            id == X86_INS_PUSH)
            break;
        if (id == X86_INS_POP && is_fp(register_of(operand(instruction, 0))))
            fp_popped_at = point.shape.sp_depth;
        execute(abi, instruction, &point);
        point.address += instruction->size;
    }
    return false;
}

Move flow_step(const Abi *abi, Code code, Point *point, uint64_t *target)
{
    csh handle = 0;
    const cs_insn *instruction = decode_instruction(abi, code, point->address, &handle);
    if (!instruction)
        return MOVE_UNREADABLE;
    unsigned id = instruction->id;
    bool leaves_probe_loop = point->is_marked;
    execute(abi, instruction, point);
    point->address += instruction->size;
    point->is_marked = ends_probe_loop(instruction, point);
    if (id == X86_INS_RET || id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
        return MOVE_END;
    if (leaves_probe_loop) {
        point->shape.sp_depth = point->noted_value;
        return id == X86_INS_JMP ? MOVE_END : MOVE_ON;
    }
    if (!cs_insn_group(handle, instruction, CS_GRP_JUMP))
        return id == X86_INS_CALL ? MOVE_CALL : id == X86_INS_NOP ? MOVE_PADDING : MOVE_ON;
    if (operand(instruction, 0)->type != X86_OP_IMM)
        return MOVE_INDIRECT_JUMP;
    *target = (uint64_t)operand(instruction, 0)->imm;
    return id == X86_INS_JMP ? MOVE_JUMP : MOVE_BRANCH;
}
