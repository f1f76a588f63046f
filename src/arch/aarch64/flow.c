/* What each instruction does to its function's frame. */
#include "arch/flow.h"

#include "arch/aarch64/instruction.h"

#include <sys/syscall.h>

bool instruction_access(uint32_t word, Access *access)
{
    enum { POST_INDEXED = 1, PRE_INDEXED = 3 };
    *access = (Access){.is_vector = field(word, 26, 1),
                       .registers = {destination_of(word), field(word, 10, 5)},
                       .base = source_of(word)};
    unsigned mode = 0;
    if ((word & 0x3a000000) == 0x28000000) {
        access->count = 2;
        access->is_load = field(word, 22, 1);
        access->size = 4U << (access->is_vector ? field(word, 30, 2) : field(word, 31, 1));
        access->offset = signed_field(word, 15, 7) * access->size;
        mode = field(word, 23, 2);
    } else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
        bool is_scaled = field(word, 24, 1);
        access->count = 1;
        access->is_load = field(word, 22, 2);
        access->size = 1U << field(word, 30, 2);
        access->offset =
            is_scaled ? (int64_t)field(word, 10, 12) * access->size : signed_field(word, 12, 9);
        mode = is_scaled ? 0 : field(word, 10, 2);
    }
    access->writeback = mode == POST_INDEXED || mode == PRE_INDEXED ? access->offset : 0;
    access->offset = mode == POST_INDEXED ? 0 : access->offset;
    return access->count;
}

static void overwrite(Point *point, unsigned number)
{
    FrameShape *shape = &point->shape;
    if (number == FP) {
        shape->fp_depth = 0;
        shape->fp_lost |= !shape->fp_saved_at;
    } else if (number == LINK) {
        shape->link_lost |= !shape->link_saved_at;
    } else if (number == point->noted_register) {
        point->noted_value = 0;
    }
}

/* `depth` is 0 unless the place is known to lie in the frame. */
static void move_register(Point *point, unsigned number, bool is_load, int32_t depth)
{
    FrameShape *shape = &point->shape;
    int32_t *saved_at = number == FP     ? &shape->fp_saved_at
                        : number == LINK ? &shape->link_saved_at
                                         : nullptr;
    bool is_lost = number == FP ? shape->fp_lost : shape->link_lost;
    if (is_load)
        overwrite(point, number);
    if (saved_at && depth > 0 && !is_lost && *saved_at == (is_load ? depth : 0))
        *saved_at = is_load ? 0 : depth;
}

static void access_memory(Point *point, const Access *access)
{
    FrameShape *shape = &point->shape;
    bool is_placed =
        access->size == sizeof(uint64_t) &&
        (access->base == SP ? !shape->sp_slack : access->base == FP && shape->fp_depth);
    int32_t depth = lowered(access->base == SP ? shape->sp_depth : shape->fp_depth, access->offset);
    for (unsigned i = 0; i < access->count && !access->is_vector; i++)
        move_register(point, access->registers[i], access->is_load,
                      is_placed ? depth - (int32_t)(i * access->size) : 0);
    if (access->base == SP)
        shape->sp_depth = lowered(shape->sp_depth, access->writeback);
    else if (access->writeback)
        overwrite(point, access->base);
}

static void add(Point *point, unsigned to, unsigned from, int64_t offset)
{
    FrameShape *shape = &point->shape;
    if (to == SP && from == SP) {
        shape->sp_depth = lowered(shape->sp_depth, offset);
    } else if (to == SP && from == FP) {
        set_sp_from_fp(shape, offset);
    } else if (to == SP) {
        shape->sp_depth = shape->fp_depth;
        shape->sp_slack = SLACK_UNBOUNDED;
    } else {
        overwrite(point, to);
        if (to == FP && from == SP && !shape->sp_slack)
            shape->fp_depth = lowered(shape->sp_depth, offset);
    }
}

/* A large frame's size goes by way of a register, and so does the number of a system call. */
static void compute(Point *point, uint32_t word)
{
    unsigned to = destination_of(word);
    int64_t offset = 0;
    uint32_t value = 0;
    bool is_register_sum = (word & 0xbfe00000) == 0x8b200000;
    bool is_mask = (word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3;
    if (is_sum(word, &offset)) {
        add(point, to, source_of(word), offset);
    } else if (is_register_sum && to == SP && point->noted_value &&
               field(word, 16, 5) == point->noted_register && !field(word, 10, 3)) {
        add(point, SP, source_of(word),
            field(word, 30, 1) ? -point->noted_value : point->noted_value);
    } else if (to == SP && (is_register_sum || is_mask)) {
        point->shape.sp_slack = SLACK_UNBOUNDED;
    } else if (is_constant(word, &value) && to < FP) {
        point->noted_register = (uint8_t)to;
        point->noted_value = (int32_t)value;
    } else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
        overwrite(point, to); /* any other data processing */
    }
}

static bool is_branch(uint32_t word, uint64_t address, uint64_t *target)
{
    bool tests_bit = (word & 0x7e000000) == 0x36000000;
    *target = address + (uint64_t)(signed_field(word, 5, tests_bit ? 14 : 19) * INSTRUCTION_SIZE);
    return tests_bit || (word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000;
}

static bool is_clone(const Point *point)
{
    return point->noted_register == CALL_NUMBER &&
           (point->noted_value == SYS_clone || point->noted_value == SYS_clone3);
}

Move flow_step(const Abi *abi, Code code, Point *point, uint64_t *target)
{
    uint64_t address = point->address;
    uint32_t word = instruction_at(code, address);
    if (abi != &abi_native || !code_bytes_at(code, address, INSTRUCTION_SIZE))
        return MOVE_UNREADABLE;
    point->address += INSTRUCTION_SIZE;
    if (is_direct_call(word) || is_indirect_call(word)) {
        /* After a clone, it is the new thread that calls without keeping its return address. */
        point->shape.outermost |= point->is_marked && !point->shape.link_saved_at;
        point->noted_value = 0;
        overwrite(point, LINK);
        return MOVE_CALL;
    }
    if (is_jump(word)) {
        *target = far_target(word, address);
        return MOVE_JUMP;
    }
    if (is_branch(word, address, target))
        return MOVE_BRANCH;
    if (is_indirect_jump(word))
        return MOVE_INDIRECT_JUMP;
    /* Returns, brk and udf. */
    if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe0001f) == 0xd4200000 || !(word >> 16))
        return MOVE_END;
    Access access;
    if (word == SVC)
        point->is_marked |= is_clone(point);
    else if (instruction_access(word, &access))
        access_memory(point, &access);
    else
        compute(point, word);
    return word == NOP ? MOVE_PADDING : MOVE_ON;
}
