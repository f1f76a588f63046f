#include "image/functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

struct FunctionIndex {
    const Image *image;
    /* The sorted (function, entry) pairs in .eh_frame_hdr, as offsets from `header_address`. */
    const uint8_t *table;
    size_t table_length;
    uint64_t header_address;
    GArray *scanned; /* of FunctionExtent, for what that table lacks; made on first need */
    GArray *entries; /* of Range, each from one likely entry to the next; likewise */
};

static uint64_t offset_from(uint64_t base, const uint8_t *field)
{
    int32_t offset = 0;
    memcpy(&offset, field, sizeof offset);
    return base + (uint64_t)(int64_t)offset;
}

FunctionIndex *function_index_new(const Image *image)
{
    /* The one encoding that linkers write. */
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { COUNT_AT = 8, TABLE_AT = 12 };
    FunctionIndex *index = g_new0(FunctionIndex, 1);
    index->image = image;
    GElf_Phdr segment;
    size_t size = 0;
    const uint8_t *header = elf_find_segment(image->elf, PT_GNU_EH_FRAME, &segment)
                                ? elf_bytes_at(image->elf, segment.p_vaddr, &size)
                                : nullptr;
    if (header && size >= TABLE_AT && memcmp(header, usual, sizeof usual) == 0) {
        index->header_address = segment.p_vaddr;
        index->table = header + TABLE_AT;
        index->table_length = MIN(offset_from(0, header + COUNT_AT), (size - TABLE_AT) / 8);
    }
    return index;
}

void function_index_free(FunctionIndex *index)
{
    g_clear_pointer(&index->scanned, g_array_unref);
    g_clear_pointer(&index->entries, g_array_unref);
    g_free(index);
}

/* An .eh_frame entry: its length, its CIE, then the function's relative start and its size. */
static bool read_extent(const FunctionIndex *index, uint64_t fde, FunctionExtent *extent)
{
    enum { START_AT = 8, SIZE_AT = 12, NEEDED = 16 };
    size_t size = 0;
    const uint8_t *entry = elf_bytes_at(index->image->elf, fde, &size);
    if (size < NEEDED)
        return false;
    uint64_t start = offset_from(fde + START_AT, entry + START_AT);
    *extent = (FunctionExtent){{start, offset_from(start, entry + SIZE_AT)}, fde};
    return true;
}

static bool search_table(const FunctionIndex *index, uint64_t address, FunctionExtent *extent)
{
    size_t low = 0, high = index->table_length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (offset_from(index->header_address, index->table + middle * 8) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low &&
           read_extent(index, offset_from(index->header_address, index->table + low * 8 - 4),
                       extent) &&
           range_contains(extent->range, address);
}

static void scan_section(FunctionIndex *index, const char *name, bool is_eh)
{
    Elf *elf = index->image->elf;
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, name, &header);
    if (section && (header.sh_flags & SHF_COMPRESSED))
        elf_compress(section, 0, 0);
    Elf_Data *data = section ? elf_getdata(section, nullptr) : nullptr;
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, nullptr);
    size_t word = index->image->abi->word_size;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         data && data->d_buf && dwarf_next_cfi(ident, data, is_eh, offset, &next, &entry) == 0;
         offset = next) {
        FunctionExtent extent = {};
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (is_eh) {
            read_extent(index, header.sh_addr + offset, &extent);
        } else if (entry.fde.end - entry.fde.start >= (ptrdiff_t)(2 * word)) {
            memcpy(&extent.range.start, entry.fde.start, word);
            memcpy(&extent.range.end, entry.fde.start + word, word);
            extent.range.end += extent.range.start;
        }
        if (extent.range.start && extent.range.start < extent.range.end)
            g_array_append_val(index->scanned, extent);
    }
}

bool function_index_find(FunctionIndex *index, uint64_t address, FunctionExtent *extent)
{
    if (search_table(index, address, extent))
        return true;
    if (!index->scanned) {
        index->scanned = g_array_new(FALSE, FALSE, sizeof(FunctionExtent));
        if (!index->table)
            scan_section(index, ".eh_frame", true);
        scan_section(index, ".debug_frame", false);
        ranges_sort(index->scanned);
    }
    const FunctionExtent *found = ranges_find(index->scanned, address);
    if (found)
        *extent = *found;
    return found != nullptr;
}

typedef struct {
    GArray *symbols; /* of Range */
    GArray *known, *found;
} Entries;

/* Bytes can look like a call by chance, but no function begins inside one whose size is known. */
static void add_entry(uint64_t address, void *data)
{
    Entries *entries = data;
    if (!ranges_find(entries->symbols, address))
        g_array_append_vals(entries->found, &(Range){address, UINT64_MAX}, 1);
}

static void add_symbol_entry(const ElfSymbol *symbol, void *data)
{
    Entries *entries = data;
    if (!symbol->is_code)
        return;
    g_array_append_vals(entries->symbols, &symbol->range, 1);
    g_array_append_vals(entries->found, &(Range){symbol->range.start, UINT64_MAX}, 1);
}

/* Only the loader calls these, and the compiler's own have no unwind tables. */
static void add_constructors(const Image *image, Entries *entries)
{
    GElf_Shdr header;
    if (elf_find_section(image->elf, ".init", &header))
        add_entry(header.sh_addr, entries);
    const uint8_t *list = elf_section_bytes(image->elf, ".init_array", &header);
    size_t word = image->abi->word_size;
    for (size_t at = 0; list && at + word <= header.sh_size; at += word) {
        uint64_t address = 0;
        memcpy(&address, list + at, word);
        if (address)
            add_entry(address, entries);
    }
}

static void add_tail_callee(uint64_t from, uint64_t to, void *data)
{
    Entries *entries = data;
    if (ranges_find(entries->known, from) != ranges_find(entries->known, to))
        add_entry(to, entries);
}

static GArray *find_entries(const Image *image, Code code)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(Range));
    Entries entries = {symbols, nullptr, g_array_new(FALSE, FALSE, sizeof(Range))};
    elf_each_symbol(image->elf, add_symbol_entry, &entries);
    ranges_sort(symbols);
    code_each_entry(code, add_entry, &entries);
    add_constructors(image, &entries);
    ranges_sort(entries.found);
    g_autoptr(GArray) known = g_array_copy(entries.found);
    entries.known = known;
    code_each_jump(code, add_tail_callee, &entries);
    ranges_sort(entries.found);
    return entries.found;
}

uint64_t function_index_guess_entry(FunctionIndex *index, uint64_t address)
{
    if (!index->entries)
        index->entries = find_entries(index->image, image_code(index->image, address));
    const Range *nearest = ranges_find(index->entries, address);
    return nearest ? nearest->start : 0;
}
