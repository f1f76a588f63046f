/*
 * libdw would decompress every section with zlib, which was half of the time of a `where`, and an
 * older one cannot read zstd. So it is given a file that has only what is needed, already plain.
 */
#include "image/dwarf.h"

#include "image/elf.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>

/* A header that claims more is lying: deflate cannot do better than 1,032 to 1. */
enum { MAX_RATIO = 1032, COMPRESSION_ZSTD = 2, HUGE_PAGE = 2 << 20 };
constexpr uint64_t MAX_PLAIN_SIZE = UINT64_C(16) << 30;

typedef struct {
    GElf_Shdr header; /* in the new file */
    GElf_Word compression;
    const uint8_t *bytes;
    size_t size;
    uint8_t *out;
} Section;

static bool is_needed(const char *name, DwarfUse use)
{
    static const char *const unused[] = {".debug_frame", ".debug_loc",     ".debug_mac",
                                         ".debug_pub",   ".debug_gnu_pub", ".debug_names"};
    if (use == DWARF_FOR_UNWINDING)
        return strcmp(name, ".debug_frame") == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(unused); i++)
        if (g_str_has_prefix(name, unused[i]))
            return false;
    return g_str_has_prefix(name, ".debug_") || strcmp(name, ".gnu_debugaltlink") == 0;
}

static bool read_section(Elf *elf, Elf_Scn *from, Section *section)
{
    const Elf_Data *raw = elf_rawdata(from, nullptr);
    if (!raw || !raw->d_buf || !gelf_getshdr(from, &section->header))
        return false;
    *section = (Section){section->header, 0, raw->d_buf, raw->d_size};
    section->header.sh_size = raw->d_size;
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return true;
    GElf_Chdr packed;
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (raw->d_size < skipped || !gelf_getchdr(from, &packed) ||
        packed.ch_size / MAX_RATIO > raw->d_size)
        return false;
    *section =
        (Section){section->header, packed.ch_type, section->bytes + skipped, raw->d_size - skipped};
    section->header.sh_size = packed.ch_size;
    section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return true;
}

/* The first is ELF's null section, and the second has their names. nullptr if none is compressed.
 */
static GArray *choose_sections(Elf *elf, DwarfUse use)
{
    g_autoptr(GArray) sections = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Section)), 2);
    size_t names = 0;
    bool is_compressed = false;
    if (elf_getshdrstrndx(elf, &names) != 0 ||
        !read_section(elf, elf_getscn(elf, names), &g_array_index(sections, Section, 1)))
        return nullptr;
    for (Elf_Scn *from = nullptr;
         (from = elf_nextscn(elf, from)) && sections->len < SHN_LORESERVE - 1;) {
        Section section;
        if (gelf_getshdr(from, &section.header) &&
            is_needed(elf_strptr(elf, names, section.header.sh_name) ?: "", use) &&
            read_section(elf, from, &section)) {
            g_array_append_val(sections, section);
            is_compressed |= section.compression != 0;
        }
    }
    return is_compressed ? g_steal_pointer(&sections) : nullptr;
}

static bool unpack(const Section *section)
{
    uint8_t *out = section->out;
    size_t size = section->header.sh_size;
    if (!section->compression)
        return !size || memcpy(out, section->bytes, size);
    if (section->compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, size, section->bytes, section->size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && libdeflate_zlib_decompress(inflater, section->bytes, section->size, out,
                                                       size, nullptr) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

static gpointer unpack_aside(gpointer section)
{
    return GINT_TO_POINTER(unpack(section));
}

/* The largest is about as much as all the rest. */
static bool unpack_all(const GArray *sections, Section *largest)
{
    GThread *aside = g_thread_try_new("unpack", unpack_aside, largest, nullptr);
    bool done = true;
    for (guint i = 1; i < sections->len; i++) {
        const Section *section = &g_array_index(sections, Section, i);
        done = done && ((aside && section == largest) || unpack(section));
    }
    return (!aside || g_thread_join(aside)) && done;
}

static Elf *make_plain(DwarfData *data, Elf *elf, GArray *sections)
{
    uint64_t end = sizeof(Elf64_Ehdr) + sections->len * sizeof(Elf64_Shdr);
    for (guint i = 1; i < sections->len && end < MAX_PLAIN_SIZE; i++) {
        GElf_Shdr *header = &g_array_index(sections, Section, i).header;
        header->sh_offset = roundup(end, sizeof(uint64_t));
        end = header->sh_offset + header->sh_size;
    }
    size_t size = roundup(end, HUGE_PAGE) + HUGE_PAGE;
    uint8_t *mapped = end < MAX_PLAIN_SIZE ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                           : MAP_FAILED;
    if (mapped == MAP_FAILED)
        return nullptr;
    *data = (DwarfData){.bytes = mapped, .size = size};
    /* Faulting it in a page at a time takes half as long as decompressing it. */
    uint8_t *bytes = mapped + (-(uintptr_t)mapped & (HUGE_PAGE - 1));
    madvise(bytes, end, MADV_HUGEPAGE);
    Elf64_Ehdr *file = gelf_getehdr(elf, (Elf64_Ehdr *)bytes);
    file->e_ident[EI_CLASS] = ELFCLASS64;
    file->e_phoff = file->e_phnum = 0;
    file->e_shoff = file->e_ehsize = sizeof *file;
    file->e_shentsize = sizeof(Elf64_Shdr);
    file->e_shnum = (Elf64_Half)sections->len;
    file->e_shstrndx = 1;
    Section *largest = &g_array_index(sections, Section, 1);
    for (guint i = 1; i < sections->len; i++) {
        Section *section = &g_array_index(sections, Section, i);
        ((Elf64_Shdr *)(file + 1))[i] = section->header;
        section->out = bytes + section->header.sh_offset;
        largest = section->size > largest->size ? section : largest;
    }
    if (!unpack_all(sections, largest))
        return nullptr;
    return elf_memory((char *)bytes, end);
}

DwarfData dwarf_data_open(Elf *elf, DwarfUse use)
{
    DwarfData data = {};
    /* The addresses in .debug_frame are as wide as the file's class says. */
    bool can_widen = use == DWARF_FOR_NAMING || gelf_getclass(elf) == ELFCLASS64;
    g_autoptr(GArray) sections = elf && can_widen ? choose_sections(elf, use) : nullptr;
    if (sections)
        elf = data.plain = make_plain(&data, elf, sections);
    data.dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, nullptr) : nullptr;
    return data;
}

void dwarf_data_close(DwarfData *data)
{
    dwarf_end(data->dwarf);
    elf_end(data->plain);
    if (data->bytes)
        munmap(data->bytes, data->size);
    *data = (DwarfData){};
}
