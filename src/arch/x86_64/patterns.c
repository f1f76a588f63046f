/* The parts of arch/code.h that need no more than a look at the bytes. */
#include "arch/code.h"

#include <glib.h>
#include <string.h>

enum { OP_CALL = 0xe8, OP_JUMP = 0xe9, OP_GROUP5 = 0xff, OP_LEA = 0x8d, MODRM_RIP = 0x05 };

static bool matches(Code code, uint64_t address, const char *pattern, size_t size)
{
    const uint8_t *bytes = code_bytes_at(code, address, size);
    return bytes && memcmp(bytes, pattern, size) == 0;
}

#define MATCHES(code, address, pattern) matches(code, address, pattern, sizeof(pattern) - 1)

/* The address given by the 32-bit displacement that ends an instruction at `end`. */
static uint64_t displaced(Code code, uint64_t end)
{
    int32_t displacement = 0;
    memcpy(&displacement, code.bytes + (end - code.address) - 4, sizeof displacement);
    return end + (uint64_t)(int64_t)displacement;
}

/* The length of `call r/m`, from its ModRM byte on. */
static size_t indirect_call_length(const uint8_t *modrm, size_t available)
{
    unsigned mode = *modrm >> 6, base = *modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    if ((*modrm >> 3 & 7) != 2 || (has_sib && available < 2))
        return 0;
    bool absolute = mode == 0 && (has_sib ? modrm[1] & 7 : base) == 5;
    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

CallKind code_call_before(const Abi *abi, Code code, uint64_t return_address, uint64_t *target)
{
    const uint8_t *bytes = code_bytes_at(code, return_address - 5, 5);
    if (bytes && *bytes == OP_CALL) {
        *target = displaced(code, return_address);
        if (code_bytes_at(code, *target, 1))
            return CALL_DIRECT;
    }
    if (bytes && abi == &abi_native && MATCHES(code, return_address - 6, "\xff\x15")) {
        *target = displaced(code, return_address);
        return CALL_SLOT;
    }
    for (size_t length = 2; length <= 7; length++) {
        const uint8_t *call = code_bytes_at(code, return_address - length, length);
        if (call && *call == OP_GROUP5 && indirect_call_length(call + 1, length - 1) == length)
            return CALL_INDIRECT;
    }
    /* A direct call into another segment, as a very large or post-linked program has. */
    return bytes && *bytes == OP_CALL ? CALL_DIRECT : CALL_NONE;
}

bool code_call_in_generated(Code code, uint64_t return_address, uint64_t *target)
{
    *target = 0;
    /* movabs $target, %r10; call *%r10 */
    if (MATCHES(code, return_address - 13, "\x49\xba") &&
        MATCHES(code, return_address - 3, "\x41\xff\xd2")) {
        memcpy(target, code_bytes_at(code, return_address - 11, sizeof *target), sizeof *target);
        return true;
    }
    return code_call_before(&abi_native, code, return_address, target) != CALL_NONE;
}

bool code_is_wiped_before(Code code, uint64_t address)
{
    return MATCHES(code, address - 4, "\xcc\xcc\xcc\xcc");
}

bool code_is_stub(const Abi *abi, Code code, uint64_t address, uint64_t *slot)
{
    address += MATCHES(code, address, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
    address += MATCHES(code, address, "\x41\xbb") ? 6 : 0;         /* mold: mov $index, %r11d */
    address += MATCHES(code, address, "\xf2");                     /* bnd */
    if (abi != &abi_native || !MATCHES(code, address, "\xff\x25") ||
        !code_bytes_at(code, address, 6))
        return false;
    *slot = displaced(code, address + 6);
    return true;
}

void code_each_entry(Code code, CodeVisitor visit, void *data)
{
    for (size_t i = 0; i + 6 <= code.size; i++) {
        bool takes_address = code.bytes[i] == OP_LEA && (code.bytes[i + 1] & 0xc7) == MODRM_RIP;
        if (code.bytes[i] != OP_CALL && !takes_address)
            continue;
        uint64_t target = displaced(code, code.address + i + 5 + takes_address);
        if (code_bytes_at(code, target, 1))
            visit(target, data);
    }
}

void code_each_jump(Code code, void (*visit)(uint64_t from, uint64_t to, void *data), void *data)
{
    for (size_t i = 0; i + 5 <= code.size; i++)
        if (code.bytes[i] == OP_JUMP &&
            code_bytes_at(code, displaced(code, code.address + i + 5), 1))
            visit(code.address + i, displaced(code, code.address + i + 5), data);
}

bool code_is_clone_fork(Code code, uint64_t pc)
{
    enum { TEST_AND_BRANCHES = 8, ARGUMENT_SETUP = 56 };
    for (uint64_t after = pc; after + TEST_AND_BRANCHES > pc && after > code.address; after--) {
        if (!MATCHES(code, after - 2, "\x0f\x05") && !MATCHES(code, after - 2, "\xcd\x80"))
            continue;
        for (uint64_t back = 2; back < ARGUMENT_SETUP; back++)
            if (MATCHES(code, after - back, "\xb8\x38\0\0\0") ||   /* clone */
                MATCHES(code, after - back, "\xb8\xb3\x01\0\0") || /* clone3 */
                MATCHES(code, after - back, "\x31\xc0\xb0\x38"))   /* musl's clone */
                return true;
    }
    return false;
}

bool code_signal_frame(const Abi *abi, Code code, uint64_t pc, int32_t offsets[REGISTER_COUNT])
{
    /* Where each DWARF register stands in the kernel's struct sigcontext. */
    static const uint8_t slots[REGISTER_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                  1,  2,  3,  4,  5, 6, 7,  16};
    enum { SIGCONTEXT_IN_UCONTEXT = 40 };
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15, %rax; syscall */
    if (abi != &abi_native || (!MATCHES(code, pc, sigreturn) && !MATCHES(code, pc - 7, sigreturn)))
        return false;
    for (int i = 0; i < REGISTER_COUNT; i++)
        offsets[i] = SIGCONTEXT_IN_UCONTEXT + slots[i] * abi->word_size;
    return true;
}

FrameShape code_go_shape(const Abi *abi, int32_t frame_size)
{
    return (FrameShape){.sp_depth = frame_size + abi->word_size,
                        .fp_saved_at = frame_size > 0 ? 2 * abi->word_size : 0};
}
