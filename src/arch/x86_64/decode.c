#include "arch/x86_64/decode.h"

typedef struct {
    csh handle;
    cs_insn *instruction;
} Decoder;

const cs_insn *decode_instruction(const Abi *abi, Code code, uint64_t address, csh *handle)
{
    static Decoder decoders[2];
    Decoder *decoder = &decoders[abi == &abi_compat];
    if (!decoder->instruction) {
        cs_open(CS_ARCH_X86, abi == &abi_compat ? CS_MODE_32 : CS_MODE_64, &decoder->handle);
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->instruction = cs_malloc(decoder->handle);
    }
    uint64_t offset = address - code.address;
    if (offset >= code.size)
        return nullptr;
    const uint8_t *bytes = code.bytes + offset;
    size_t size = code.size - offset;
    *handle = decoder->handle;
    return cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->instruction)
               ? decoder->instruction
               : nullptr;
}
