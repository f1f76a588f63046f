#include "symbol/symbolizer.h"

#include "image/dwarf.h"
#include "image/gotable.h"
#include "symbol/demangle.h"
#include "symbol/symtab.h"
#include "symbol/variable.h"

#include <elfutils/libdwelf.h>

struct Symbolizer {
    Elf *debug_elf, *shared_elf, *embedded_elf;
    DwarfData own, shared;
    Symtab *symtab;
    SourceIndex *sources;
    GHashTable *variables; /* made on first need */
    GoTable go;
    NameQuality quality;
};

static bool has_dwarf(Elf *elf)
{
    GElf_Shdr header;
    return elf_find_section(elf, ".debug_info", &header) ||
           elf_find_section(elf, ".zdebug_info", &header);
}

static DwarfData open_dwarf(Elf *elf)
{
    return dwarf_data_open(has_dwarf(elf) ? elf : nullptr, DWARF_FOR_NAMING);
}

/* False if the debug information refers to a dwz file that is not to be had. */
static bool attach_shared(Symbolizer *symbolizer, const Image *image, DebugSearch *search)
{
    const char *path = nullptr;
    const void *id = nullptr;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(symbolizer->own.dwarf, &path, &id);
    if (size <= 0)
        return true;
    g_autofree char *build_id = hex_from_bytes(id, (size_t)size);
    symbolizer->shared_elf = debug_file_find_shared(search, image, path, build_id);
    if (symbolizer->shared_elf)
        symbolizer->shared = dwarf_data_open(symbolizer->shared_elf, DWARF_FOR_NAMING);
    dwarf_setalt(symbolizer->own.dwarf, symbolizer->shared.dwarf);
    return symbolizer->shared.dwarf != nullptr;
}

Symbolizer *symbolizer_new(const Image *image, DebugSearch *search)
{
    Symbolizer *symbolizer = g_new0(Symbolizer, 1);
    Elf *elf = image->naming_elf;
    symbolizer->own = open_dwarf(elf);
    if (!symbolizer->own.dwarf) {
        symbolizer->debug_elf = debug_file_find(search, image);
        dwarf_data_close(&symbolizer->own);
        symbolizer->own = open_dwarf(symbolizer->debug_elf);
    }
    Dwarf_CU *unit = nullptr;
    if (dwarf_get_units(symbolizer->own.dwarf, nullptr, &unit, nullptr, nullptr, nullptr,
                        nullptr) == 0 &&
        attach_shared(symbolizer, image, search))
        symbolizer->sources = source_index_new(symbolizer->own.dwarf);

    symbolizer->symtab = symtab_new();
    bool has_all = symtab_add(symbolizer->symtab, symbolizer->debug_elf) ||
                   symtab_add(symbolizer->symtab, elf);
    if (!has_all) {
        symbolizer->embedded_elf = debug_file_embedded(elf);
        has_all = symtab_add(symbolizer->symtab, symbolizer->embedded_elf);
    }
    bool is_go = go_table_open(&symbolizer->go, elf);
    symbolizer->quality = symbolizer->sources || is_go ? NAMES_DEBUG
                          : has_dwarf(elf) || has_dwarf(symbolizer->debug_elf)
                              ? NAMES_UNREADABLE_DEBUG
                          : has_all ? NAMES_SYMBOLS
                          : elf     ? NAMES_EXPORTED
                                    : NAMES_NONE;
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    g_clear_pointer(&symbolizer->sources, source_index_free);
    g_clear_pointer(&symbolizer->variables, g_hash_table_unref);
    symtab_free(symbolizer->symtab);
    dwarf_data_close(&symbolizer->own);
    dwarf_data_close(&symbolizer->shared);
    elf_end(symbolizer->debug_elf);
    elf_end(symbolizer->shared_elf);
    elf_end(symbolizer->embedded_elf);
    g_free(symbolizer);
}

NameQuality symbolizer_quality(const Symbolizer *symbolizer)
{
    return symbolizer->quality;
}

static char *name_variable(Symbolizer *symbolizer, const ElfSymbol *symbol, uint64_t address)
{
    enum { MUTEX_SIZE = 40, LARGEST_LOCK = 56 };
    g_autofree char *plain = demangle(symbol->name);
    GString *name = g_string_new(plain);
    uint64_t offset = address - symbol->range.start, size = symbol->range.end - symbol->range.start;
    if (symbolizer->sources && size > MUTEX_SIZE && !symbolizer->variables)
        symbolizer->variables = variables_index(symbolizer->own.dwarf);
    bool is_described =
        symbolizer->variables &&
        variable_append_members(symbolizer->variables, symbol->range.start, offset, name);
    if (!is_described && offset && size > LARGEST_LOCK)
        g_string_append_printf(name, "+0x%lx", offset);
    return g_string_free(name, FALSE);
}

GArray *symbolizer_locate(Symbolizer *symbolizer, uint64_t address, uint64_t function_start)
{
    GArray *locations = locations_new();
    if (function_start == NOT_CODE) {
        const ElfSymbol *variable = symtab_find(symbolizer->symtab, address, address);
        return variable
                   ? g_array_append_vals(
                         locations, &(Location){name_variable(symbolizer, variable, address)}, 1)
                   : locations;
    }
    if (symbolizer->sources)
        source_index_locate(symbolizer->sources, address, locations);
    GoFunction go;
    bool is_go = go_table_find(&symbolizer->go, address, &go);
    const ElfSymbol *symbol = symtab_find(symbolizer->symtab, address, function_start);
    if (!locations->len && (is_go || symbol)) {
        Location bare = {nullptr, is_go ? g_strdup(go.file) : nullptr, is_go ? MAX(go.line, 0) : 0};
        g_array_append_val(locations, bare);
    }
    /* The linker's name is the same with and without debug information, so profiles compare. */
    if (is_go || symbol) {
        Location *outermost = &g_array_index(locations, Location, 0);
        g_free(outermost->function);
        outermost->function = is_go ? g_strdup(go.name) : demangle(symbol->name);
    }
    return locations;
}

SourceStamp symbolizer_stamp(Symbolizer *symbolizer, uint64_t address, const char *path)
{
    return symbolizer->sources ? source_index_stamp(symbolizer->sources, address, path)
                               : (SourceStamp){};
}

GPtrArray *symbolizer_variables_named(const Symbolizer *symbolizer, const char *name)
{
    return symtab_variables_named(symbolizer->symtab, name);
}

bool symbolizer_narrow_to_member(Symbolizer *symbolizer, const char *members, Range *place)
{
    if (symbolizer->sources && !symbolizer->variables)
        symbolizer->variables = variables_index(symbolizer->own.dwarf);
    return symbolizer->variables && variable_find_member(symbolizer->variables, members, place);
}

bool symbolizer_lists_file(Symbolizer *symbolizer, const char *path)
{
    return symbolizer->sources && source_index_lists_file(symbolizer->sources, path);
}

Range symbolizer_extent(Symbolizer *symbolizer, uint64_t address)
{
    const ElfSymbol *symbol = symtab_find(symbolizer->symtab, address, address);
    return symbol ? symbol->range : (Range){};
}

const GArray *symbolizer_symbols(const Symbolizer *symbolizer)
{
    return symtab_all(symbolizer->symtab);
}
