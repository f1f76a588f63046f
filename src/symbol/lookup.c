#include "symbol/lookup.h"

#include "base/error.h"
#include "proc/process.h"
#include "symbol/symbolizer.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *members; /* the end of the name, from its first dot; may be empty */
    DebugSearch debug;
    GArray *places; /* of Range, as the process has them */
    char *module;
    bool is_found;
    bool is_settled; /* by a global, which the loader too would take from the first file */
} Search;

static bool search_image(void *data, const Image *image, const Mapping *mapping, uint64_t bias,
                         GError **error)
{
    Search *search = data;
    Symbolizer *symbolizer = symbolizer_new(image, &search->debug);
    g_autofree char *variable = g_strndup(search->name, (gsize)(search->members - search->name));
    g_autoptr(GPtrArray) symbols = symbolizer_variables_named(symbolizer, variable);
    bool fine = true;
    for (guint i = 0; fine && i < symbols->len; i++) {
        const ElfSymbol *symbol = symbols->pdata[i];
        Range place = symbol->range;
        if (*search->members && !symbolizer_narrow_to_member(symbolizer, search->members, &place))
            fine = fail(error, "%s in %s has no member %s, or no debug information that says so",
                        variable, image->path, search->members + 1);
        g_array_append_vals(search->places, &(Range){place.start + bias, place.end + bias}, 1);
        search->module = search->module ?: g_path_get_basename(image->path);
        search->is_found = true;
        search->is_settled |= !symbol->is_local;
    }
    symbolizer_free(symbolizer);
    return fine;
}

bool lookup_each_image(pid_t tid, ImageSearch search, void *data, const bool *is_found,
                       const bool *is_settled, GError **error)
{
    g_autoptr(Maps) maps = maps_read(tid);
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
    g_autofree char *program = g_file_read_link(link, nullptr);
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    Memory memory = MEMORY_INIT;
    Library *library = library_new();
    bool fine = true;
    for (int pass = 0; maps && pass < 2 && !*is_found; pass++) {
        for (guint i = 0; fine && !*is_settled && i < maps->mappings->len; i++) {
            const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
            if (!mapping->executable || !mapping->inode ||
                (pass == 0 && g_strcmp0(mapping->path, program) != 0))
                continue;
            uint64_t bias = 0;
            Image *image =
                library_image_for(library, &(ProcessView){tid, &memory, maps}, mapping, &bias);
            if (image->elf && g_hash_table_add(seen, image))
                fine = search(data, image, mapping, bias, error);
        }
    }
    library_free(library);
    memory_close(&memory);
    return fine;
}

static bool search_process(Search *search, pid_t tid, GError **error)
{
    return lookup_each_image(tid, search_image, search, &search->is_found, &search->is_settled,
                             error);
}

bool lookup_variable(pid_t pid, const char *name, const char *debug_path, Range *place,
                     char **module, GError **error)
{
    g_auto(GStrv) folders = debug_path ? g_strsplit(debug_path, ":", -1) : nullptr;
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Range));
    Search search = {name, strchrnul(name, '\0'), {folders}, places};
    /* Go's names have dots of their own, so the whole is tried first. */
    bool fine = search_process(&search, process_live_thread(pid), error);
    search.members = strchr(name, '.');
    if (fine && !places->len && search.members)
        fine = search_process(&search, process_live_thread(pid), error);
    *module = search.module;
    if (!fine)
        return false;
    if (!places->len)
        return fail(error,
                    "process %d has no global or static variable '%s'; write a C++ name in full, "
                    "and if its symbols were "
                    "stripped, give --debug-path or an address",
                    pid, name);
    *place = g_array_index(places, Range, 0);
    g_autoptr(GString) list = g_string_new(nullptr);
    for (guint i = 0; i < places->len; i++) {
        Range each = g_array_index(places, Range, i);
        g_string_append_printf(list, " 0x%lx:%lu", each.start, each.end - each.start);
    }
    return places->len == 1 ||
           fail(error, "%u variables are named '%s'; give the address of one:%.400s", places->len,
                name, list->str);
}
