/* What a compiler has noted of a source file, by which a later change shows. */
#pragma once

#include <elfutils/libdw.h>

enum { MD5_SIZE = 16 };

typedef struct {
    Dwarf_Word modified_s, size; /* 0 if unknown */
    bool has_md5;
    uint8_t md5[MD5_SIZE];
} SourceStamp;

/* From the unit's DWARF 5 line table, since libdw passes over the checksums. */
bool stamp_read_md5(Dwarf_Die *unit, size_t file, uint8_t md5[MD5_SIZE]);

/* The same, given the bytes from the start of that table on. */
bool stamp_parse_md5(const uint8_t *bytes, size_t size, size_t file, uint8_t md5[MD5_SIZE]);
