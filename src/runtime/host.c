#include "runtime/host.h"

#include "image/elf.h"

#include <string.h>

uint64_t host_number(const RuntimeHost *host, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return address >= 4096 && space_read(host->space, address, &number, MIN(size, sizeof number))
               ? number
               : 0;
}

char *host_string(const RuntimeHost *host, uint64_t address, char *text, size_t size)
{
    text[address ? space_read_some(host->space, address, text, size - 1) : 0] = '\0';
    return text;
}

bool host_find_image(const RuntimeHost *host, const Maps *maps, const char *pattern, Region *region)
{
    for (guint i = 0; i < maps->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        const char *slash = mapping->executable ? strrchr(mapping->path, '/') : nullptr;
        const Region *found = slash && g_pattern_match_simple(pattern, slash + 1)
                                  ? space_region_of(host->space, mapping)
                                  : nullptr;
        if (found && found->image->elf) {
            *region = *found;
            return true;
        }
    }
    return false;
}

typedef struct {
    GHashTable *ranges; /* name -> Range */
    uint64_t bias;
} Search;

static void match_symbol(const ElfSymbol *symbol, void *data)
{
    const Search *search = data;
    Range *range = g_hash_table_lookup(search->ranges, symbol->name);
    if (range)
        *range = (Range){symbol->range.start + search->bias, symbol->range.end + search->bias};
}

void host_find_symbols(const Region *region, const char *const *names, Range *ranges)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *names; names++, ranges++) {
        *ranges = (Range){};
        g_hash_table_insert(wanted, (gpointer)*names, ranges);
    }
    elf_each_symbol(region->image->elf, match_symbol, &(Search){wanted, region->bias});
}

Site *host_frame(const RuntimeHost *host, const char *module, const Location *locations,
                 size_t count)
{
    g_autoptr(GString) key = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(key, "%s\n%s\n%d\n", locations[i].function, locations[i].file ?: "",
                               locations[i].line);
    Site *site = sites_find_named(host->sites, library_generated(host->library, module), key->str);
    if (site->names)
        return site;
    site->names = locations_new();
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(site->names,
                            &(Location){g_strdup(locations[i].function),
                                        g_strdup(locations[i].file), locations[i].line},
                            1);
    return site;
}
