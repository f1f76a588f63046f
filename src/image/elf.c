#include "image/elf.h"

#include "base/fd.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int locate_in(const char *root, const char *path, uint64_t resolve)
{
    g_auto(Fd) folder = open(root, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static int reopen_if_regular(int located)
{
    struct stat file;
    if (located < 0 || fstat(located, &file) != 0 || !S_ISREG(file.st_mode))
        return -1;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", located);
    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int regular_file_open(const char *root, const char *path)
{
    g_auto(Fd) located =
        root ? locate_in(root, path, RESOLVE_IN_ROOT) : open(path, O_PATH | O_CLOEXEC);
    return reopen_if_regular(located);
}

int regular_file_open_beneath(const char *folder, const char *path)
{
    g_auto(Fd) located = locate_in(folder, path, RESOLVE_BENEATH);
    return reopen_if_regular(located);
}

Elf *elf_from_fd(int fd)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = fd < 0 ? nullptr : elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    if (!elf || elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)
        return nullptr;
    return g_steal_pointer(&elf);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return nullptr;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    return nullptr;
}

const uint8_t *elf_section_bytes(Elf *elf, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_find_section(elf, name, header);
    const Elf_Data *data = section ? elf_rawdata(section, nullptr) : nullptr;
    return data && data->d_size == header->sh_size ? data->d_buf : nullptr;
}

bool elf_find_segment(Elf *elf, uint32_t type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

const uint8_t *elf_bytes_at(Elf *elf, uint64_t address, size_t *available)
{
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz && segment.p_offset < size &&
            within < size - segment.p_offset) {
            *available = MIN(segment.p_filesz, size - segment.p_offset) - within;
            return file + segment.p_offset + within;
        }
    }
    *available = 0;
    return nullptr;
}

char *hex_from_bytes(const uint8_t *bytes, size_t size)
{
    GString *hex = g_string_new(nullptr);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return g_string_free(hex, FALSE);
}

char *elf_build_id(Elf *elf)
{
    enum { MAX_SIZE = 64 };
    const void *bytes = nullptr;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return hex_from_bytes(bytes, size > 0 && size <= MAX_SIZE ? (size_t)size : 0);
}

static void visit_table(Elf_Data *symbols, const char *names, size_t names_size,
                        void (*visit)(const ElfSymbol *, void *), void *data)
{
    while (names_size && names[names_size - 1])
        names_size--;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(symbols, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS ||
            entry.st_name >= names_size || !names[entry.st_name] ||
            (!is_code && type != STT_OBJECT) || (type == STT_NOTYPE && !entry.st_size))
            continue;
        ElfSymbol symbol = {{entry.st_value, entry.st_value + entry.st_size},
                            names + entry.st_name,
                            is_code,
                            GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                            type == STT_GNU_IFUNC};
        visit(&symbol, data);
    }
}

static bool visit_section(Elf *elf, const char *name, void (*visit)(const ElfSymbol *, void *),
                          void *data)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, name, &header);
    const Elf_Data *names =
        section ? elf_getdata(elf_getscn(elf, header.sh_link), nullptr) : nullptr;
    if (!names || !names->d_buf)
        return false;
    visit_table(elf_getdata(section, nullptr), names->d_buf, names->d_size, visit, data);
    return true;
}

/* With no section headers, as in a copy from memory, the dynamic segment still finds the table. */
static void visit_dynamic(Elf *elf, void (*visit)(const ElfSymbol *, void *), void *data)
{
    GElf_Phdr segment;
    if (!elf_find_segment(elf, PT_DYNAMIC, &segment))
        return;
    Elf_Data *entries =
        elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
    uint64_t values[DT_NUM] = {}, end = UINT64_MAX;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag >= 0 && entry.d_tag < DT_NUM)
            values[entry.d_tag] = entry.d_un.d_val;
    /* No tag gives the table's size: it runs up to the next thing that a tag points at. */
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
        if ((entry.d_tag == DT_STRTAB || entry.d_tag == DT_VERSYM || entry.d_tag == DT_HASH ||
             entry.d_tag == DT_GNU_HASH) &&
            entry.d_un.d_ptr > values[DT_SYMTAB])
            end = MIN(end, entry.d_un.d_ptr);

    size_t table_room = 0, names_room = 0;
    const uint8_t *table = elf_bytes_at(elf, values[DT_SYMTAB], &table_room);
    const uint8_t *names = elf_bytes_at(elf, values[DT_STRTAB], &names_room);
    if (!values[DT_SYMTAB] || !table || !names || end - values[DT_SYMTAB] > table_room)
        return;
    int64_t offset = (const char *)table - elf_rawfile(elf, nullptr);
    visit_table(elf_getdata_rawchunk(elf, offset, end - values[DT_SYMTAB], ELF_T_SYM),
                (const char *)names, MIN(names_room, values[DT_STRSZ]), visit, data);
}

bool elf_each_symbol(Elf *elf, void (*visit)(const ElfSymbol *symbol, void *data), void *data)
{
    if (!elf)
        return false;
    if (visit_section(elf, ".symtab", visit, data))
        return true;
    if (!visit_section(elf, ".dynsym", visit, data))
        visit_dynamic(elf, visit, data);
    return false;
}

GHashTable *elf_import_slots(Elf *elf)
{
    GHashTable *slots = g_hash_table_new(nullptr, nullptr);
    GElf_Shdr header, table;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !gelf_getshdr(elf_getscn(elf, header.sh_link), &table))
            continue;
        Elf_Data *entries = elf_getdata(section, nullptr),
                 *symbols = elf_getdata(elf_getscn(elf, header.sh_link), nullptr);
        GElf_Rela entry;
        GElf_Sym symbol;
        for (int i = 0; gelf_getrela(entries, i, &entry); i++)
            if (gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) && symbol.st_name)
                g_hash_table_insert(slots, GSIZE_TO_POINTER(entry.r_offset),
                                    elf_strptr(elf, table.sh_link, symbol.st_name));
    }
    return slots;
}
