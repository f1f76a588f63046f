/* One file of code, shared by every process that maps it. Addresses are the file's own. */
#pragma once

#include "arch/code.h"
#include "image/elf.h"

typedef struct {
    uint32_t id; /* from 1, in order of opening */
    char *path;  /* as the target sees it */
    char *root;  /* a folder through which the target's own files can be reached; may be nullptr */
    char *build_id; /* "" if it has none */
    char *identity; /* the build id, or else what tells the file from a later one at its path */
    const Abi *abi;

    /* libelf is not thread-safe, so unwinding and naming each have their own view. */
    Elf *elf, *naming_elf; /* nullptr if the code has no file, or none that could be read */
} Image;

/* `fd` stays the caller's. If it is not a readable ELF file, the image has a path and no more. */
Image *image_new(uint32_t id, const char *path, const char *root, int fd);
void image_free(Image *image);

/* The whole executable segment around `address`; of size 0 if there is none. */
Code image_code(const Image *image, uint64_t address);

/* The part of that segment which lies in `range`. */
Code image_code_range(const Image *image, Range range);
