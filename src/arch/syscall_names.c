#include "arch/abi.h"

#include <glib.h>

const char *abi_find_syscall(const Abi *abi, const char *name)
{
    g_autofree char *wide = g_strconcat(name, "64", nullptr);
    const char *found = nullptr;
    for (uint32_t number = 0; number < abi->syscall_count; number++) {
        const char *known = abi->syscall_names[number];
        if (known && g_ascii_strcasecmp(known, name) == 0)
            return known;
        found = known && g_ascii_strcasecmp(known, wide) == 0 ? known : found;
    }
    return found;
}
