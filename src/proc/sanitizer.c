#include "proc/sanitizer.h"

#include "proc/maps.h"

#include <string.h>

/* Every runtime reserves more than this for its shadow memory or its allocator. */
constexpr uint64_t MIN_RESERVED_BYTES = UINT64_C(1) << 36;
constexpr uint64_t MIN_RESERVED_BYTES_32_BIT = UINT64_C(1) << 28;

/* A statically linked runtime has no file, but these fixed addresses. */
static bool is_runtime_mapping(const Mapping *mapping)
{
    static const uint64_t starts[] = {
        0x1ffff000,     /* AddressSanitizer's shadow on i386, less a guard page */
        0x7fff7000,     /* on x86-64 */
        0xffffff000,    /* on aarch64 */
        0x500000000000, /* LeakSanitizer's allocator */
        0x600000000000, /* the same in older releases */
    };
    for (size_t i = 0; !*mapping->path && i < G_N_ELEMENTS(starts); i++)
        if (mapping->range.start == starts[i])
            return true;
    return strstr(mapping->path, "/libasan.") || strstr(mapping->path, "/liblsan.") ||
           strstr(mapping->path, "/libhwasan.") || strstr(mapping->path, "/libclang_rt.");
}

bool sanitizer_checks_leaks(pid_t tid, const TaskStat *stat)
{
    if (stat->virtual_bytes < (stat->is_32_bit ? MIN_RESERVED_BYTES_32_BIT : MIN_RESERVED_BYTES))
        return false;
    g_autoptr(Maps) maps = maps_read(tid);
    for (guint i = 0; maps && i < maps->mappings->len; i++)
        if (is_runtime_mapping(&g_array_index(maps->mappings, Mapping, i)))
            return true;
    return false;
}
