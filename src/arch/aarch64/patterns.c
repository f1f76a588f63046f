/* The parts of arch/code.h that need no more than a look at the bytes. */
#include "arch/aarch64/instruction.h"

#include <sys/syscall.h>

constexpr uint32_t BTI_C = 0xd503245fU;

static bool names_call(Code code, uint64_t address, uint32_t number)
{
    uint32_t word = instruction_at(code, address), value = 0;
    return is_constant(word, &value) && destination_of(word) == CALL_NUMBER && value == number;
}

CallKind code_call_before(const Abi *abi, Code code, uint64_t return_address, uint64_t *target)
{
    uint32_t word = instruction_at(code, return_address - INSTRUCTION_SIZE);
    if (!is_direct_call(word))
        return is_indirect_call(word) ? CALL_INDIRECT : CALL_NONE;
    *target = far_target(word, return_address - INSTRUCTION_SIZE);
    return CALL_DIRECT;
}

bool code_call_in_generated(Code code, uint64_t return_address, uint64_t *target)
{
    *target = 0;
    return code_call_before(&abi_native, code, return_address, target) != CALL_NONE;
}

bool code_is_wiped_before(Code code, uint64_t address)
{
    constexpr uint32_t BRK = 0xd4200000U, BRK_MASK = 0xffe0001fU;
    return (instruction_at(code, address - INSTRUCTION_SIZE) & BRK_MASK) == BRK;
}

/* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; perhaps autia1716; br x17 */
bool code_is_stub(const Abi *abi, Code code, uint64_t address, uint64_t *slot)
{
    enum { SCRATCH = 16 };
    address += instruction_at(code, address) == BTI_C ? INSTRUCTION_SIZE : 0;
    uint32_t first = instruction_at(code, address);
    Access load;
    if (abi != &abi_native || !is_page_address(first, address, slot) ||
        destination_of(first) != SCRATCH ||
        !instruction_access(instruction_at(code, address + INSTRUCTION_SIZE), &load) ||
        !load.is_load || load.base != SCRATCH)
        return false;
    *slot += (uint64_t)load.offset;
    for (uint64_t ahead = 2; ahead <= 4; ahead++)
        if (is_indirect_jump(instruction_at(code, address + ahead * INSTRUCTION_SIZE)))
            return true;
    return false;
}

/* Compilers may schedule other instructions between an adrp and the add that completes it. */
static uint64_t address_taken(Code code, uint64_t address)
{
    enum { MAX_DISTANCE = 12 };
    uint32_t first = instruction_at(code, address);
    uint64_t page = 0;
    int64_t offset = 0;
    for (uint64_t ahead = 1; is_page_address(first, address, &page) && ahead <= MAX_DISTANCE;
         ahead++) {
        uint32_t word = instruction_at(code, address + ahead * INSTRUCTION_SIZE);
        if (is_sum(word, &offset) && source_of(word) == destination_of(first))
            return page + (uint64_t)offset;
    }
    /* adr, to which a linker may shorten the pair. */
    return (first & 0x9f000000) == 0x10000000
               ? address + (uint64_t)(signed_field(first, 5, 19) * 4 + field(first, 29, 2))
               : 0;
}

void code_each_entry(Code code, CodeVisitor visit, void *data)
{
    for (uint64_t at = code.address; at - code.address < code.size; at += INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(code, at);
        uint64_t target = is_direct_call(word) ? far_target(word, at) : address_taken(code, at);
        if (target && instruction_at(code, target))
            visit(target, data);
    }
}

void code_each_jump(Code code, void (*visit)(uint64_t from, uint64_t to, void *data), void *data)
{
    for (uint64_t at = code.address; at - code.address < code.size; at += INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(code, at);
        if (is_jump(word) && instruction_at(code, far_target(word, at)))
            visit(at, far_target(word, at), data);
    }
}

bool code_is_clone_fork(Code code, uint64_t pc)
{
    enum { TEST_AND_BRANCH = 2 * INSTRUCTION_SIZE, ARGUMENT_SETUP = 8 * INSTRUCTION_SIZE };
    for (uint64_t back = INSTRUCTION_SIZE; back <= TEST_AND_BRANCH; back += INSTRUCTION_SIZE)
        for (uint64_t more = 0; instruction_at(code, pc - back) == SVC && more <= ARGUMENT_SETUP;
             more += INSTRUCTION_SIZE)
            if (names_call(code, pc - back - more, SYS_clone) ||
                names_call(code, pc - back - more, SYS_clone3))
                return true;
    return false;
}

bool code_signal_frame(const Abi *abi, Code code, uint64_t pc, int32_t offsets[REGISTER_COUNT])
{
    pc += instruction_at(code, pc) == SVC ? 0 : INSTRUCTION_SIZE;
    if (abi != &abi_native || instruction_at(code, pc) != SVC ||
        !names_call(code, pc - INSTRUCTION_SIZE, SYS_rt_sigreturn))
        return false;
    for (int i = 0; i < REGISTER_COUNT; i++)
        offsets[i] = SIGNAL_FRAME_REGISTERS + i * abi->word_size;
    return true;
}

/* The return address is at the bottom of the frame, and the frame pointer below that. */
FrameShape code_go_shape(const Abi *abi, int32_t frame_size)
{
    return (FrameShape){.sp_depth = frame_size,
                        .link_saved_at = frame_size,
                        .fp_saved_at = frame_size > 0 ? frame_size + abi->word_size : 0};
}
