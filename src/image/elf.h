/* Reading ELF files that may be hostile. An Elf belongs to one thread at a time. */
#pragma once

#include "base/ranges.h"

#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/*
 * Opens a regular file for reading, and nothing else: a FIFO or a device could hang or act on
 * being opened. With a `root`, the path and its links are resolved inside that folder.
 */
int regular_file_open(const char *root, const char *path);

/* The same for a relative path, which may not lead out of the folder. */
int regular_file_open_beneath(const char *folder, const char *path);

/* Maps the file, and keeps no hold on `fd`. nullptr unless it is ELF. */
Elf *elf_from_fd(int fd);

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);

/* The bytes of a section as they lie in the file; nullptr if it has none. */
const uint8_t *elf_section_bytes(Elf *elf, const char *name, GElf_Shdr *header);

bool elf_find_segment(Elf *elf, uint32_t type, GElf_Phdr *segment);

/* The file's bytes from `address` to the end of its loaded segment; nullptr outside all of them. */
const uint8_t *elf_bytes_at(Elf *elf, uint64_t address, size_t *available);

/* In hex; "" if there is none. */
char *elf_build_id(Elf *elf);

typedef struct {
    Range range;
    const char *name; /* lives as long as the Elf */
    bool is_code, is_local;
    bool is_resolver; /* it only chooses which code the name is to stand for */
} ElfSymbol;

/* Visits the defined functions and variables. True if that was more than the exported ones. */
bool elf_each_symbol(Elf *elf, void (*visit)(const ElfSymbol *symbol, void *data), void *data);

/*
 * A new table from the address of each slot that the loader fills to the name of what goes there.
 */
GHashTable *elf_import_slots(Elf *elf);

/* Hex digits, two for each byte. */
char *hex_from_bytes(const uint8_t *bytes, size_t size);
