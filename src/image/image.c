#include "image/image.h"

#include "base/identity.h"

Image *image_new(uint32_t id, const char *path, const char *root, int fd)
{
    Image *image = g_new0(Image, 1);
    image->id = id;
    image->path = g_strdup(path);
    image->root = g_strdup(root);
    image->elf = elf_from_fd(fd);
    image->naming_elf = elf_from_fd(fd);
    image->build_id = elf_build_id(image->elf);
    image->identity =
        *image->build_id || !image->elf ? g_strdup(image->build_id) : identity_of_file(fd);
    image->abi = gelf_getclass(image->elf) == ELFCLASS32 ? &abi_compat : &abi_native;
    return image;
}

void image_free(Image *image)
{
    elf_end(image->elf);
    elf_end(image->naming_elf);
    g_free(image->path);
    g_free(image->root);
    g_free(image->build_id);
    g_free(image->identity);
    g_free(image);
}

Code image_code(const Image *image, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
            address - segment.p_vaddr >= segment.p_filesz)
            continue;
        Code code = {.address = segment.p_vaddr};
        code.bytes = elf_bytes_at(image->elf, segment.p_vaddr, &code.size);
        return code;
    }
    return (Code){};
}

Code image_code_range(const Image *image, Range range)
{
    Code code = image_code(image, range.start);
    uint64_t offset = range.start - code.address;
    if (offset >= code.size || range.end <= range.start)
        return (Code){};
    return (Code){code.bytes + offset, range.start,
                  MIN(range.end - range.start, code.size - offset)};
}
