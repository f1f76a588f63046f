/* What a runtime's reader has to work with: one process's memory, and a way to make frames. */
#pragma once

#include "image/space.h"
#include "symbol/source.h"
#include "unwind/site.h"

typedef struct {
    pid_t pid;
    Space *space;
    Library *library;
    Sites *sites;
} RuntimeHost;

/* A number of 1, 2, 4 or 8 bytes; 0 if it cannot be read. */
uint64_t host_number(const RuntimeHost *host, uint64_t address, size_t size);

static inline uint64_t host_pointer(const RuntimeHost *host, uint64_t address)
{
    return host_number(host, address, sizeof(uint64_t));
}

/* As much of a C string as fits; "" if it cannot be read. Returns `text`. */
char *host_string(const RuntimeHost *host, uint64_t address, char *text, size_t size);

/* The code of the first mapping whose file's name matches the pattern, such as "libjvm.so"; or
 * none. */
bool host_find_image(const RuntimeHost *host, const Maps *maps, const char *pattern,
                     Region *region);

/* Where each of the nullptr-ended linker's names lies in the process. Those not found get an empty
 * range. */
void host_find_symbols(const Region *region, const char *const *names, Range *ranges);

/*
 * The frame that has these names, the outermost first and the rest inlined in it. `module` is a
 * literal such as "[java]". The locations are copied, and equal ones give the same site.
 */
Site *host_frame(const RuntimeHost *host, const char *module, const Location *locations,
                 size_t count);
