#include "runtime/hotspot/counters.h"

#include "proc/maps.h"
#include "proc/memory.h"

#include <string.h>
#include <sys/param.h>

/* A value follows its name at the next whole word. */
size_t jvm_counter_offset(const char *counters, size_t size, const char *name)
{
    const char *found = memmem(counters, size, name, strlen(name) + 1);
    size_t offset =
        found ? roundup((size_t)(found - counters) + strlen(name) + 1, sizeof(int64_t)) : 0;
    return offset + sizeof(int64_t) <= size ? offset : 0;
}

static int64_t value_of(const char *counters, size_t size, const char *name)
{
    int64_t value = -1;
    size_t offset = jvm_counter_offset(counters, size, name);
    if (offset)
        memcpy(&value, counters + offset, sizeof value);
    return value;
}

static Range find_shared_counters(pid_t pid)
{
    g_autoptr(Maps) maps = maps_read(pid);
    for (guint i = 0; maps && i < maps->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        /* A JVM that monitors others maps theirs too, to read. */
        if (mapping->writable && strstr(mapping->path, "/hsperfdata_"))
            return mapping->range;
    }
    return (Range){};
}

double jvm_heap_fullness(pid_t pid, Range *place)
{
    *place = place->end ? *place : find_shared_counters(pid);
    size_t size = MIN(place->end - place->start, MAX_COUNTERS_BYTES);
    g_autofree char *counters = g_malloc(size + 1);
    Memory memory = MEMORY_INIT;
    size = memory_read(&memory, pid, place->start, counters, size);
    memory_close(&memory);
    int64_t used = value_of(counters, size, "sun.gc.generation.1.space.0.used");
    int64_t most = value_of(counters, size, "sun.gc.generation.1.space.0.maxCapacity");
    if (used >= 0 && most > 0)
        return MIN((double)used / (double)most, 1);
    *place = (Range){};
    return -1;
}
