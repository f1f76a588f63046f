#include "symbol/kernel.h"

#include "base/ranges.h"

#include <string.h>

typedef struct {
    Range range;
    const char *name;
} KernelSymbol;

/* Values above this in a call chain only say whose frames follow. */
constexpr uint64_t FIRST_MARKER = (uint64_t)-4095;
/* Code that the kernel has generated lies far past the last symbol before it. */
enum { LONGEST_FUNCTION = 1 << 17 };

/* Lines read "ffffffff81000000 T name", perhaps with a module after it. */
static void read_symbols(KernelNames *names)
{
    names->symbols = g_array_new(FALSE, FALSE, sizeof(KernelSymbol));
    g_file_get_contents("/proc/kallsyms", &names->text, nullptr, nullptr);
    for (char *rest = names->text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = g_ascii_strtoull(line, &line, 16);
        if (!address || strlen(line) < 4 || !strchr("tTwW", line[1]))
            continue;
        line[3 + strcspn(line + 3, "\t.")] = '\0';
        g_array_append_vals(names->symbols,
                            &(KernelSymbol){{address, address + LONGEST_FUNCTION}, line + 3}, 1);
    }
    ranges_sort(names->symbols);
}

void kernel_names_clear(KernelNames *names)
{
    g_clear_pointer(&names->symbols, g_array_unref);
    g_clear_pointer(&names->text, g_free);
}

char *kernel_names_of(KernelNames *names, const uint64_t *addresses, size_t count)
{
    if (!names->symbols)
        read_symbols(names);
    GString *lines = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++) {
        /* All but the first are return addresses. */
        const KernelSymbol *symbol = ranges_find(names->symbols, addresses[i] - (lines->len > 0));
        if (addresses[i] < FIRST_MARKER && (symbol || !g_str_has_suffix(lines->str, "[kernel]")))
            g_string_append_printf(lines, "%s%s", lines->len ? "\n" : "",
                                   symbol ? symbol->name : "[kernel]");
    }
    return g_string_free(lines, FALSE);
}
