/* The part of a thread's stack that was copied for a sample. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The second is the ordinary stack, under a signal handler that runs on one of its own. */
enum { STACK_PART_COUNT = 2 };
/* After those come the ranges where a runtime keeps the thread's frames. */
enum {
    EXTRA_PART_COUNT = 3,
    MAX_EXTRA_COPY = 64 << 10,
    PART_COUNT = STACK_PART_COUNT + EXTRA_PART_COUNT
};

typedef struct {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
} StackPart;

typedef struct {
    StackPart parts[PART_COUNT];
    uint64_t missed; /* the last address that was asked for in vain */
} StackCopy;

static inline bool stack_copy_read(StackCopy *stack, uint64_t address, size_t word_size,
                                   uint64_t *word)
{
    for (int i = 0; i < PART_COUNT; i++) {
        const StackPart *part = &stack->parts[i];
        uint64_t offset = address - part->address;
        if (offset >= part->size || part->size - offset < word_size)
            continue;
        /* Constant sizes, so that each is one load. */
        uint32_t narrow = 0;
        if (word_size == sizeof *word) {
            memcpy(word, part->bytes + offset, sizeof *word);
        } else {
            memcpy(&narrow, part->bytes + offset, sizeof narrow);
            *word = narrow;
        }
        return true;
    }
    stack->missed = address;
    return false;
}
