/* The table that every Go program keeps for its own tracebacks, stripped or not (Go 1.18 on). */
#pragma once

#include "image/elf.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t text_start, function_count;
    uint64_t names, units, files, programs, functions; /* offsets of its parts */
    size_t flags_at;
} GoTable;

typedef struct {
    Range range;
    const char *name;
    bool is_first_frame;  /* of a goroutine or a thread */
    bool switches_stacks; /* so its frame's size says nothing of its caller */
    int32_t frame_size;   /* at the address, without the return address; negative if unknown */
    const char *file;     /* may be nullptr */
    int32_t line;
} GoFunction;

/* False if this is no Go program that can be read. The table lives as long as the Elf. */
bool go_table_open(GoTable *table, Elf *elf);
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);
