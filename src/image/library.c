#include "image/library.h"

#include "base/fd.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

constexpr uint64_t MAX_COPY_FROM_MEMORY = UINT64_C(512) << 20;

struct Library {
    GPtrArray *images;
    GHashTable *by_identity; /* "device inode path" -> the Image last seen under it */
};

Library *library_new()
{
    Library *library = g_new(Library, 1);
    library->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    library->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_ptr_array_add(library->images, image_new(1, "[unknown]", nullptr, -1));
    return library;
}

void library_free(Library *library)
{
    g_ptr_array_unref(library->images);
    g_hash_table_unref(library->by_identity);
    g_free(library);
}

Image *library_unknown(Library *library)
{
    return library->images->pdata[0];
}

Image *library_generated(Library *library, const char *name)
{
    Image *image = g_hash_table_lookup(library->by_identity, name);
    if (!image) {
        image = image_new(library->images->len + 1, name, nullptr, -1);
        g_ptr_array_add(library->images, image);
        g_hash_table_insert(library->by_identity, g_strdup(name), image);
    }
    return image;
}

/* Several segments can share a page of the file, so only the executable one will do. */
static bool find_bias(Elf *elf, const Mapping *mapping, uint64_t *bias)
{
    uint64_t end = mapping->offset + (mapping->range.end - mapping->range.start);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && segment.p_offset < end &&
            mapping->offset < segment.p_offset + segment.p_filesz) {
            *bias = mapping->range.start - mapping->offset - (segment.p_vaddr - segment.p_offset);
            return true;
        }
    }
    return false;
}

MappedImage image_check_mapped(const Image *image, const ProcessView *view, uint64_t bias)
{
    GElf_Phdr notes;
    for (int i = 0; *image->build_id && gelf_getphdr(image->elf, i, &notes); i++) {
        uint8_t mapped[256];
        size_t size = 0;
        const uint8_t *own =
            notes.p_type == PT_NOTE ? elf_bytes_at(image->elf, notes.p_vaddr, &size) : nullptr;
        size = MIN(size, MIN(notes.p_filesz, sizeof mapped));
        /* A note's type is followed by its owner's name. */
        if (!own || !memmem(own, size, "\3\0\0\0GNU", 8))
            continue;
        /* V8 maps a part of its own code a second time, with no notes before it. */
        const Mapping *holder = maps_find(view->maps, bias + notes.p_vaddr);
        if (!holder || strcmp(holder->path, image->path) != 0 ||
            memory_read(view->memory, view->tid, bias + notes.p_vaddr, mapped, size) != size)
            return MAPPED_UNKNOWN;
        return memcmp(own, mapped, size) == 0 ? MAPPED_SAME : MAPPED_OTHER;
    }
    return MAPPED_UNKNOWN;
}

static bool same_file(const Mapping *a, const Mapping *b)
{
    return a->device == b->device && a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

/* The loader has made these entries absolute, and the file's reader expects them relative. */
static void unrelocate_dynamic(int fd, const Mapping *mapping)
{
    g_autoptr(Elf) elf = elf_from_fd(fd);
    GElf_Phdr segment;
    uint64_t bias = 0;
    if (!elf || !find_bias(elf, mapping, &bias) || !elf_find_segment(elf, PT_DYNAMIC, &segment))
        return;
    size_t word = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
    uint64_t tag = 0, value = 0;
    for (off_t at = (off_t)segment.p_offset; pread(fd, &tag, word, at) > 0 && tag != DT_NULL;
         at += (off_t)(2 * word)) {
        if (pread(fd, &value, word, at + (off_t)word) <= 0 || value < bias)
            continue;
        value -= bias;
        if (pwrite(fd, &value, word, at + (off_t)word) < 0)
            return;
    }
}

/* Puts the file together again from its mappings: code, unwind tables and exported names. */
static int copy_from_memory(const ProcessView *view, const Mapping *mapping)
{
    g_auto(Fd) fd = memfd_create("image", MFD_CLOEXEC);
    uint64_t budget = MAX_COPY_FROM_MEMORY;
    char buffer[1 << 16];
    if (memory_read(view->memory, view->tid, mapping->range.start, buffer, 1) == 0)
        return -1;
    for (guint i = 0; i < view->maps->mappings->len; i++) {
        const Mapping *part = &g_array_index(view->maps->mappings, Mapping, i);
        if (!same_file(part, mapping) || part->offset > MAX_COPY_FROM_MEMORY)
            continue;
        size_t length = 0;
        for (uint64_t at = part->range.start; at < part->range.end; at += length) {
            length = memory_read(view->memory, view->tid, at, buffer,
                                 MIN(MIN(sizeof buffer, budget), part->range.end - at));
            budget -= length;
            off_t offset = (off_t)(part->offset + at - part->range.start);
            /* A file that is not ELF, such as a JIT's, is not worth the rest. */
            if (length == 0 || (offset == 0 && memcmp(buffer, ELFMAG, SELFMAG) != 0) ||
                pwrite(fd, buffer, length, offset) != (ssize_t)length)
                break;
        }
    }
    if (mapping->inode) {
        /* The section headers were never loaded. Their fields end the ELF header. */
        Elf64_Ehdr header = {};
        bool narrow =
            pread(fd, &header, sizeof header, 0) > 0 && header.e_ident[EI_CLASS] == ELFCLASS32;
        off_t counts = narrow ? offsetof(Elf32_Ehdr, e_shnum) : offsetof(Elf64_Ehdr, e_shnum);
        off_t table = narrow ? offsetof(Elf32_Ehdr, e_shoff) : offsetof(Elf64_Ehdr, e_shoff);
        uint64_t zero = 0;
        if (pwrite(fd, &zero, 4, counts) < 0 || pwrite(fd, &zero, narrow ? 4 : 8, table) < 0)
            return -1;
        unrelocate_dynamic(fd, mapping);
    }
    return g_steal_fd(&fd);
}

typedef enum { VIA_MAP_FILES, VIA_ROOT, VIA_OWN_VIEW, VIA_EXE, VIA_MEMORY, VIA_COUNT } Route;

static int open_route(Route route, const ProcessView *view, const Mapping *mapping,
                      const char *root)
{
    g_autofree char *link = nullptr;
    switch (route) {
    case VIA_MAP_FILES: /* always the right file, but for root only */
        link = g_strdup_printf("/proc/%d/map_files/%lx-%lx", view->tid, mapping->range.start,
                               mapping->range.end);
        return regular_file_open(nullptr, link);
    case VIA_ROOT:
        return regular_file_open(root, mapping->path);
    case VIA_OWN_VIEW: /* under chroot, or once the process has gone */
        return regular_file_open(nullptr, mapping->path);
    case VIA_EXE:
        link = g_strdup_printf("/proc/%d/exe", view->tid);
        return regular_file_open(nullptr, link);
    default:
        return copy_from_memory(view, mapping);
    }
}

static bool has_inode(int fd, const Mapping *mapping)
{
    /* Not the device: overlayfs and btrfs report another one than the maps do. */
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_ino == mapping->inode;
}

static Image *open_image(uint32_t id, const ProcessView *view, const Mapping *mapping)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", view->tid);
    bool is_vdso = !mapping->inode && strcmp(mapping->path, "[vdso]") == 0;
    Route first = mapping->inode ? VIA_MAP_FILES : is_vdso ? VIA_MEMORY : VIA_COUNT;
    for (Route route = first; route < VIA_COUNT; route++) {
        g_auto(Fd) fd = open_route(route, view, mapping, root);
        if (fd < 0)
            continue;
        Image *image = image_new(id, mapping->path, root, fd);
        uint64_t bias = 0;
        if (find_bias(image->elf, mapping, &bias)) {
            MappedImage mapped = image_check_mapped(image, view, bias);
            if (mapped == MAPPED_SAME ||
                (mapped == MAPPED_UNKNOWN && (route == VIA_MEMORY || has_inode(fd, mapping))))
                return image;
        }
        image_free(image);
    }
    return image_new(id, mapping->inode || is_vdso ? mapping->path : "[anonymous]", nullptr, -1);
}

Image *library_image_for(Library *library, const ProcessView *view, const Mapping *mapping,
                         uint64_t *bias)
{
    /* The vDSO has no inode, and comes in one version for each word size. */
    bool is_low = !mapping->inode && mapping->range.end <= UINT32_MAX;
    g_autofree char *identity =
        g_strdup_printf("%lx %lx %d %s", mapping->device, mapping->inode, is_low, mapping->path);
    Image *image = g_hash_table_lookup(library->by_identity, identity);
    *bias = 0;
    if (image && (!image->elf || (find_bias(image->elf, mapping, bias) &&
                                  image_check_mapped(image, view, *bias) != MAPPED_OTHER)))
        return image;

    image = open_image(library->images->len + 1, view, mapping);
    /* A file that is out of reach because its process has gone may be had through the next. */
    char byte = 0;
    if (!image->elf && !memory_read(view->memory, view->tid, mapping->range.start, &byte, 1)) {
        image_free(image);
        return library_unknown(library);
    }
    g_ptr_array_add(library->images, image);
    g_hash_table_insert(library->by_identity, g_steal_pointer(&identity), image);
    find_bias(image->elf, mapping, bias);
    return image;
}
