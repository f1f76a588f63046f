/* The layout is that of pcHeader and _func in Go's src/runtime/symtab.go and runtime2.go. */
#include "image/gotable.h"

#include <string.h>

constexpr uint32_t MAGIC_1_18 = 0xfffffff0U;
constexpr uint32_t MAGIC_1_20 = 0xfffffff1U;

enum { FUNC_NAME = 4, FUNC_PCSP = 16, FUNC_PCFILE = 20, FUNC_PCLINE = 24, FUNC_UNIT = 32 };
enum { INSTRUCTION_SIZE_AT = 6 };
enum { FLAG_TOP_FRAME = 1, FLAG_SP_WRITE = 2 };

/* Reads past the end give 0, which the format takes for "none". */
static uint64_t number_at(const GoTable *table, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset <= table->size && size <= table->size - offset)
        memcpy(&value, table->bytes + offset, size);
    return value;
}

static const char *string_at(const GoTable *table, uint64_t offset)
{
    return offset < table->size && memchr(table->bytes + offset, 0, table->size - offset)
               ? (const char *)table->bytes + offset
               : nullptr;
}

static uint32_t take_varint(const GoTable *table, uint64_t *offset)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint32_t byte = (uint32_t)number_at(table, (*offset)++, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Runs one of a function's programs of (change in value, length of code) up to `target`. */
static int32_t value_at(const GoTable *table, uint64_t field, uint64_t target)
{
    uint64_t program = number_at(table, field, 4), offset = table->programs + program;
    uint32_t value = UINT32_MAX;
    for (uint64_t reached = 0; program;) {
        uint32_t zigzag = take_varint(table, &offset);
        value += -(zigzag & 1) ^ (zigzag >> 1);
        uint32_t length = take_varint(table, &offset);
        if ((zigzag == 0 && reached) || length == 0)
            break;
        reached += length * number_at(table, INSTRUCTION_SIZE_AT, 1);
        if (target < reached)
            return (int32_t)value;
    }
    return -1;
}

bool go_table_open(GoTable *table, Elf *elf)
{
    GElf_Shdr header, text;
    *table = (GoTable){.bytes = elf_section_bytes(elf, ".gopclntab", &header)};
    if (!table->bytes)
        table->bytes = elf_section_bytes(elf, ".data.rel.ro.gopclntab", &header);
    if (!table->bytes)
        return false;
    table->size = header.sh_size;
    uint64_t magic = number_at(table, 0, 4), word = number_at(table, 7, 1);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || (word != 4 && word != 8)) {
        table->bytes = nullptr;
        return false;
    }
    table->flags_at = magic == MAGIC_1_18 ? 37 : 41;
    uint64_t *fields[] = {&table->function_count, nullptr,          &table->text_start,
                          &table->names,          &table->units,    &table->files,
                          &table->programs,       &table->functions};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i])
            *fields[i] = number_at(table, 8 + i * word, word);
    /* Left to a relocation in a PIE; Go's own linker puts its code first. */
    if (!table->text_start && elf_find_section(elf, ".text", &text))
        table->text_start = text.sh_addr;
    table->function_count = MIN(table->function_count, table->size / 8);
    return true;
}

static uint64_t function_start(const GoTable *table, uint64_t index)
{
    return table->text_start + number_at(table, table->functions + index * 8, 4);
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function)
{
    uint64_t low = 0, high = table->function_count;
    if (!table->bytes || address < function_start(table, 0) ||
        address >= function_start(table, high))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(function_start(table, middle) <= address ? &low : &high) = middle;
    }
    uint64_t record = table->functions + number_at(table, table->functions + low * 8 + 4, 4);
    uint64_t flags = number_at(table, record + table->flags_at, 1);
    uint64_t within = address - function_start(table, low);
    int32_t file = value_at(table, record + FUNC_PCFILE, within);
    uint64_t unit_entry = number_at(table, record + FUNC_UNIT, 4) + (uint32_t)file;
    *function = (GoFunction){
        .range = {function_start(table, low), function_start(table, low + 1)},
        .name = string_at(table, table->names + number_at(table, record + FUNC_NAME, 4)),
        .is_first_frame = flags & FLAG_TOP_FRAME,
        .switches_stacks = flags & FLAG_SP_WRITE,
        .frame_size = value_at(table, record + FUNC_PCSP, within),
        .file = file < 0 ? nullptr
                         : string_at(table, table->files +
                                                number_at(table, table->units + unit_entry * 4, 4)),
        .line = value_at(table, record + FUNC_PCLINE, within),
    };
    return function->name != nullptr;
}
