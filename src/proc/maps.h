/* A process's mappings, from /proc/PID/maps. */
#pragma once

#include "base/ranges.h"

#include <sys/types.h>

typedef struct {
    Range range;
    uint64_t offset;
    dev_t device;
    ino_t inode;
    bool writable, executable;
    bool deleted;     /* the file has been unlinked or replaced */
    const char *path; /* "" if anonymous; owned by the Maps */
} Mapping;

typedef struct {
    GArray *mappings; /* of Mapping, sorted */
    char *text;
} Maps;

/* Takes over `text`. Lines that make no sense are left out. */
Maps *maps_parse(char *text);

/* Through any live thread of the process. nullptr if that thread has gone. */
Maps *maps_read(pid_t tid);

void maps_free(Maps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Maps, maps_free)

static inline const Mapping *maps_find(const Maps *maps, uint64_t address)
{
    return maps ? ranges_find(maps->mappings, address) : nullptr;
}
