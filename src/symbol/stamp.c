#include "symbol/stamp.h"

#include "image/elf.h"

#include <dwarf.h>
#include <string.h>

/* `next` is nullptr once anything has made no sense. */
typedef struct {
    const uint8_t *next, *end;
} Cursor;

static const uint8_t *take(Cursor *cursor, size_t size)
{
    const uint8_t *bytes =
        cursor->next && size <= (size_t)(cursor->end - cursor->next) ? cursor->next : nullptr;
    cursor->next = bytes ? bytes + size : nullptr;
    return bytes;
}

static uint8_t take_byte(Cursor *cursor)
{
    const uint8_t *byte = take(cursor, 1);
    return byte ? *byte : 0;
}

static uint64_t take_number(Cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7) {
        byte = take_byte(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

static void skip_value(Cursor *cursor, uint64_t form)
{
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1,   [DW_FORM_data2] = 2, [DW_FORM_data4] = 4,    [DW_FORM_data8] = 8,
        [DW_FORM_data16] = 16, [DW_FORM_strp] = 4,  [DW_FORM_line_strp] = 4};
    if (form == DW_FORM_udata)
        take_number(cursor);
    else if (form == DW_FORM_string)
        while (take_byte(cursor))
            continue;
    else
        take(cursor, form < sizeof sizes && sizes[form] ? sizes[form] : SIZE_MAX);
}

/* Passes over a list of folders or of files, and returns the checksum of entry `wanted`, if any. */
static const uint8_t *take_list(Cursor *cursor, size_t wanted)
{
    uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
    unsigned fields = take_byte(cursor);
    for (unsigned i = 0; i < fields; i++) {
        contents[i] = take_number(cursor);
        forms[i] = take_number(cursor);
    }
    uint64_t count = take_number(cursor);
    for (uint64_t entry = 0; fields && cursor->next && entry < count; entry++) {
        for (unsigned i = 0; i < fields; i++) {
            if (entry == wanted && contents[i] == DW_LNCT_MD5 && forms[i] == DW_FORM_data16)
                return take(cursor, MD5_SIZE);
            skip_value(cursor, forms[i]);
        }
    }
    return nullptr;
}

bool stamp_parse_md5(const uint8_t *bytes, size_t size, size_t file, uint8_t md5[MD5_SIZE])
{
    /* In the header of a 32-bit table. */
    enum { VERSION_AT = 4, OPCODE_BASE_AT = 17 };
    static const uint8_t unknown[MD5_SIZE];
    Cursor cursor = {bytes, bytes + size};
    if (!take(&cursor, OPCODE_BASE_AT) || memcmp(bytes + VERSION_AT, "\5\0", 2) != 0)
        return false;
    take(&cursor, (size_t)take_byte(&cursor) - 1);
    take_list(&cursor, SIZE_MAX);
    const uint8_t *found = take_list(&cursor, file);
    if (!found || memcmp(found, unknown, MD5_SIZE) == 0)
        return false;
    memcpy(md5, found, MD5_SIZE);
    return true;
}

bool stamp_read_md5(Dwarf_Die *unit, size_t file, uint8_t md5[MD5_SIZE])
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    GElf_Shdr header;
    /* libdw has uncompressed the section in place. */
    const Elf_Data *lines = elf_getdata(
        elf_find_section(dwarf_getelf(dwarf_cu_getdwarf(unit->cu)), ".debug_line", &header),
        nullptr);
    return lines && lines->d_buf &&
           dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0 &&
           offset < lines->d_size &&
           stamp_parse_md5((const uint8_t *)lines->d_buf + offset, lines->d_size - offset, file,
                           md5);
}
