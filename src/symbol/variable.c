#include "symbol/variable.h"

#include <dwarf.h>

enum { MAX_NESTING = 16 };

static uint64_t address_of(Dwarf_Die *variable)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *ops = nullptr;
    size_t count = 0;
    Dwarf_Addr address = 0;
    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &ops, &count) != 0 ||
        count != 1)
        return 0;
    if (ops->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, ops, &indexed) == 0)
        dwarf_formaddr(&indexed, &address);
    return ops->atom == DW_OP_addr ? ops->number : address;
}

static void index_scope(GHashTable *variables, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        uint64_t address = dwarf_tag(&die) == DW_TAG_variable ? address_of(&die) : 0;
        if (address)
            g_hash_table_insert(variables, GSIZE_TO_POINTER(address), g_memdup2(&die, sizeof die));
        else if (dwarf_tag(&die) == DW_TAG_namespace)
            index_scope(variables, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

GHashTable *variables_index(Dwarf *dwarf)
{
    GHashTable *variables = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    Dwarf_Die die;
    for (Dwarf_CU *unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
        if (die.addr)
            index_scope(variables, &die, 0);
    return variables;
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type, Dwarf_Word *size)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0 && dwarf_aggregate_size(type, size) == 0 && *size;
}

/* Standard libraries give their own members reserved or well-known names: there the lock begins. */
static bool is_library_member(const char *name)
{
    return name && (g_str_has_prefix(name, "__") || g_str_has_prefix(name, "_M_") ||
                    g_str_equal(name, "inner") || g_str_equal(name, "futex"));
}

static bool enter_member(Dwarf_Die *type, uint64_t *offset, GString *name)
{
    Dwarf_Die member, member_type;
    for (int found = dwarf_child(type, &member); found == 0;
         found = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute attribute;
        Dwarf_Word start = 0, size = 0;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) !=
                0 ||
            !type_of(&member, &member_type, &size) || *offset - start >= size)
            continue;
        if (is_library_member(dwarf_diename(&member)))
            return false;
        if (dwarf_diename(&member))
            g_string_append_printf(name, ".%s", dwarf_diename(&member));
        *offset -= start;
        *type = member_type;
        return true;
    }
    return false;
}

gboolean variable_append_members(GHashTable *variables, uint64_t start, uint64_t offset,
                                 GString *name)
{
    Dwarf_Die *variable = g_hash_table_lookup(variables, GSIZE_TO_POINTER(start)), type;
    Dwarf_Word size = 0;
    if (!variable || !type_of(variable, &type, &size))
        return FALSE;
    for (int nesting = 0; nesting < MAX_NESTING; nesting++) {
        Dwarf_Die array = type;
        if (dwarf_tag(&array) == DW_TAG_array_type && type_of(&array, &type, &size)) {
            g_string_append_printf(name, "[%lu]", offset / size);
            offset %= size;
        } else if (dwarf_tag(&array) == DW_TAG_union_type || !enter_member(&type, &offset, name)) {
            break;
        }
    }
    return TRUE;
}

static bool enter_named_member(Dwarf_Die *type, const char *name, Range *place)
{
    Dwarf_Die member;
    for (int found = dwarf_child(type, &member); found == 0;
         found = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute attribute;
        Dwarf_Word offset = 0, size = 0;
        if (g_strcmp0(dwarf_diename(&member), name) != 0)
            continue;
        bool is_placed =
            dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &offset) ==
                0 ||
            dwarf_tag(type) == DW_TAG_union_type;
        if (!is_placed || dwarf_hasattr(&member, DW_AT_bit_size) || !type_of(&member, type, &size))
            return false;
        *place = (Range){place->start + offset, place->start + offset + size};
        return true;
    }
    return false;
}

gboolean variable_find_member(GHashTable *variables, const char *members, Range *place)
{
    Dwarf_Die *variable = g_hash_table_lookup(variables, GSIZE_TO_POINTER(place->start)), type;
    Dwarf_Word size = 0;
    g_auto(GStrv) names = g_strsplit(members + 1, ".", -1);
    bool is_found = variable && *names && type_of(variable, &type, &size);
    for (char **name = names; is_found && *name; name++)
        is_found = enter_named_member(&type, *name, place);
    return is_found;
}
