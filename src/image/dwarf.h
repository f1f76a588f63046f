/* An ELF file's DWARF, which is usually compressed. */
#pragma once

#include <elfutils/libdw.h>
#include <stddef.h>

typedef enum { DWARF_FOR_UNWINDING, DWARF_FOR_NAMING } DwarfUse;

/* Zero-initialised has none. */
typedef struct {
    Dwarf *dwarf; /* nullptr if the file has none that can be read */
    Elf *plain;   /* the sections that were decompressed, as a file of their own; or nullptr */
    void *bytes;
    size_t size;
} DwarfData;

/* `elf` may be nullptr, and has to outlast the result. */
DwarfData dwarf_data_open(Elf *elf, DwarfUse use);
void dwarf_data_close(DwarfData *data);
