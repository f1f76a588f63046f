#include "symbol/source.h"

#include "base/ranges.h"
#include "symbol/demangle.h"

#include <dwarf.h>

enum { MAX_NESTING = 256, LEAST_MORE_UNITS = 128 };
/* Code that the linker dropped is left at this address, or at 0. */
enum { DROPPED_CODE = 1 };

typedef struct {
    Range range;
    Dwarf_Die die;
} Extent;

/*
 * libdw's own lookups need .debug_aranges, which clang leaves out, and read a whole unit for each
 * address. So where that has no answer, units are sorted as far as they have been needed. So are
 * each unit's functions.
 */
struct SourceIndex {
    Dwarf *dwarf;
    Dwarf_Aranges *aranges; /* may be nullptr */
    bool has_read_all;
    Dwarf_CU *last_read;
    GArray *units;         /* of Extent */
    GHashTable *functions; /* a unit's DIE address -> GArray of Extent */
};

static void location_clear(gpointer data)
{
    Location *location = data;
    g_free(location->function);
    g_free(location->file);
}

GArray *locations_new()
{
    GArray *locations = g_array_new(FALSE, FALSE, sizeof(Location));
    g_array_set_clear_func(locations, location_clear);
    return locations;
}

static void add_extents(GArray *extents, Dwarf_Die *die)
{
    Extent extent = {.die = *die};
    Dwarf_Addr base = 0;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &extent.range.start, &extent.range.end)) > 0)
        if (extent.range.start > DROPPED_CODE && extent.range.start < extent.range.end)
            g_array_append_val(extents, extent);
}

SourceIndex *source_index_new(Dwarf *dwarf)
{
    SourceIndex *index = g_new(SourceIndex, 1);
    *index = (SourceIndex){
        dwarf,
        nullptr,
        false,
        nullptr,
        g_array_new(FALSE, FALSE, sizeof(Extent)),
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref)};
    dwarf_getaranges(dwarf, &index->aranges, nullptr);
    return index;
}

/* nullptr if no unit has the address, and then all have been read. */
static Extent *search_units(SourceIndex *index, uint64_t address)
{
    Extent *found = nullptr;
    while (!(found = ranges_find(index->units, address)) && !index->has_read_all) {
        /* A quarter more each time, so that sorting stays cheap. */
        for (guint enough = index->units->len * 5 / 4 + LEAST_MORE_UNITS;
             !index->has_read_all && index->units->len < enough;) {
            Dwarf_Die die;
            if (dwarf_get_units(index->dwarf, index->last_read, &index->last_read, nullptr, nullptr,
                                &die, nullptr) != 0)
                index->has_read_all = true;
            else if (die.addr)
                add_extents(index->units, &die);
        }
        ranges_sort(index->units);
    }
    return found;
}

static bool find_unit(SourceIndex *index, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_Addr start = 0;
    Dwarf_Off offset = 0;
    Dwarf_Arange *listed = dwarf_getarange_addr(index->aranges, address);
    if (dwarf_getarangeinfo(listed, &start, nullptr, &offset) == 0 && start > DROPPED_CODE &&
        dwarf_offdie(index->dwarf, offset, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    const Extent *found = search_units(index, address);
    if (found)
        *unit = found->die;
    return found;
}

void source_index_free(SourceIndex *index)
{
    g_array_unref(index->units);
    g_hash_table_unref(index->functions);
    g_free(index);
}

static void collect_functions(GArray *functions, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_extents(functions, &die);
        /* gcc puts a lambda's code inside its type, inside the function that has it. */
        if (tag == DW_TAG_subprogram
                ? !dwarf_hasattr(&die, DW_AT_declaration)
                : tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
                      tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            collect_functions(functions, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static GArray *functions_of(SourceIndex *index, Dwarf_Die *unit)
{
    GArray *functions = g_hash_table_lookup(index->functions, unit->addr);
    if (functions)
        return functions;
    functions = g_array_new(FALSE, FALSE, sizeof(Extent));
    uint8_t type = 0;
    Dwarf_Die split = {};
    dwarf_cu_info(unit->cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    collect_functions(functions, type == DW_UT_skeleton && split.addr ? &split : unit, 0);
    ranges_sort(functions);
    g_hash_table_insert(index->functions, unit->addr, functions);
    return functions;
}

static char *function_name(Dwarf_Die *die)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name};
    Dwarf_Attribute attribute;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
        /* In C a linkage name is an alias, such as glibc's __GI_ ones, and says less. */
        if (name && (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")))
            return demangle(name);
    }
    return g_strdup(dwarf_diename(die));
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return file && folder && g_path_is_absolute(folder) ? g_canonicalize_filename(file, folder)
                                                        : g_strdup(file);
}

static Location call_location(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = nullptr;
    Dwarf_Die own_unit;
    bool has_file = dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
                    (dwarf_getsrcfiles(dwarf_diecu(inlined, &own_unit, nullptr, nullptr), &files,
                                       nullptr) == 0 ||
                     dwarf_getsrcfiles(unit, &files, nullptr) == 0);
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
    return (Location){
        .file = has_file ? full_path(unit, dwarf_filesrc(files, file, nullptr, nullptr)) : nullptr,
        .line = (int)line};
}

/* Moves `scope` to its child that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

void source_index_locate(SourceIndex *index, uint64_t address, GArray *locations)
{
    Dwarf_Die unit;
    if (!find_unit(index, address, &unit))
        return;
    const Extent *function = ranges_find(functions_of(index, &unit), address);
    Dwarf_Die scope = function ? function->die : (Dwarf_Die){};
    char *name = function ? function_name(&scope) : nullptr;
    for (int nesting = 0; function && nesting < MAX_NESTING && descend(&scope, address);
         nesting++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        Location caller = call_location(&unit, &scope);
        caller.function = name;
        g_array_append_val(locations, caller);
        name = function_name(&scope);
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    Location innermost = {.function = name};
    if (line && dwarf_lineno(line, &innermost.line) == 0)
        innermost.file = full_path(&unit, dwarf_linesrc(line, nullptr, nullptr));
    g_array_append_val(locations, innermost);
}

static bool find_file(Dwarf_Die *unit, const char *path, SourceStamp *stamp)
{
    Dwarf_Files *files = nullptr;
    size_t count = 0;
    dwarf_getsrcfiles(unit, &files, &count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *listed =
            full_path(unit, dwarf_filesrc(files, i, &stamp->modified_s, &stamp->size));
        if (g_strcmp0(listed, path) == 0) {
            stamp->has_md5 = stamp_read_md5(unit, i, stamp->md5);
            return true;
        }
    }
    return false;
}

SourceStamp source_index_stamp(SourceIndex *index, uint64_t address, const char *path)
{
    Dwarf_Die unit;
    SourceStamp stamp = {};
    return find_unit(index, address, &unit) && find_file(&unit, path, &stamp) ? stamp
                                                                              : (SourceStamp){};
}

bool source_index_lists_file(SourceIndex *index, const char *path)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    search_units(index, 0);
    for (guint i = 0; i < index->units->len; i++) {
        Dwarf_Die *unit = &g_array_index(index->units, Extent, i).die;
        if (g_hash_table_add(seen, unit->addr) && find_file(unit, path, &(SourceStamp){}))
            return true;
    }
    return false;
}
