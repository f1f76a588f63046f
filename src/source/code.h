/* One function's machine code, from an archive or from the very build that was recorded. */
#pragma once

#include "source/origins.h"

#include <capstone/capstone.h>

/*
 * What is known of one instruction. Only one that begins a line or has a named target has a note.
 */
typedef struct {
    uint64_t address;
    char *file; /* nullptr if the line goes on */
    int line;
    char *target; /* may be nullptr */
} CodeNote;

typedef struct {
    Range range;
    int machine; /* as ELF numbers them */
    uint8_t *bytes;
    GArray *notes; /* of CodeNote, in order */
    bool is_archived;
} Routine;

/* The compiled function around `address`. */
Routine *routine_find(Origins *origins, uint32_t module, uint64_t address, GError **error);
void routine_free(Routine *routine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Routine, routine_free)

/* Bytes that are no known instruction are visited too, with an id of 0. */
void routine_each_instruction(const Routine *routine,
                              void (*visit)(const cs_insn *instruction, void *data), void *data);
