/*
 * The few A64 encodings that matter to a stack. They are matched here, since capstone 4 knows
 * nothing of pointer authentication, nor of the atomics that every lock uses.
 */
#pragma once

#include "arch/code.h"

#include <string.h>

enum { CALL_NUMBER = 8, FP = 29, LINK = 30, SP = 31, PC = 32, INSTRUCTION_SIZE = 4 };

constexpr uint32_t SVC = 0xd4000001U;
constexpr uint32_t NOP = 0xd503201fU;

/* From the sp that a handler is entered with to the saved x0: siginfo, then part of ucontext. */
enum { SIGNAL_FRAME_REGISTERS = 128 + 176 + 8 };

/* 0, which is no instruction, if the address is not in the code. */
static inline uint32_t instruction_at(Code code, uint64_t address)
{
    const uint8_t *bytes = code_bytes_at(code, address, INSTRUCTION_SIZE);
    uint32_t word = 0;
    if (bytes && address % INSTRUCTION_SIZE == 0)
        memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

static inline unsigned destination_of(uint32_t word)
{
    return field(word, 0, 5);
}

static inline unsigned source_of(uint32_t word)
{
    return field(word, 5, 5);
}

static inline bool is_jump(uint32_t word)
{
    return (word & 0xfc000000) == 0x14000000;
}

static inline bool is_direct_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000;
}

/* Of those two. */
static inline uint64_t far_target(uint32_t word, uint64_t address)
{
    return address + (uint64_t)(signed_field(word, 0, 26) * INSTRUCTION_SIZE);
}

/* blr and br, and their authenticating forms. */
static inline bool is_indirect_call(uint32_t word)
{
    return (word & 0xfefff000) == 0xd63f0000;
}

static inline bool is_indirect_jump(uint32_t word)
{
    return (word & 0xfefff000) == 0xd61f0000;
}

static inline bool is_return(uint32_t word)
{
    return (word & 0xfffff000) == 0xd65f0000;
}

/* movz, with no shift. */
static inline bool is_constant(uint32_t word, uint32_t *value)
{
    *value = field(word, 5, 16);
    return (word & 0x7fe00000) == 0x52800000;
}

/* add or sub of an immediate, in 64 bits, which is also how sp is copied. */
static inline bool is_sum(uint32_t word, int64_t *offset)
{
    *offset = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
    *offset = field(word, 30, 1) ? -*offset : *offset;
    return (word & 0xbf800000) == 0x91000000;
}

static inline bool is_page_address(uint32_t word, uint64_t address, uint64_t *page)
{
    int64_t pages = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
    *page = (address & ~UINT64_C(0xfff)) + (uint64_t)(pages * 0x1000);
    return (word & 0x9f000000) == 0x90000000;
}

/* A load or store of one register or two, at a constant distance from a third. */
typedef struct {
    bool is_load, is_vector;
    unsigned count, registers[2], size, base;
    int64_t offset;    /* of the access */
    int64_t writeback; /* added to the base */
} Access;

bool instruction_access(uint32_t word, Access *access);
