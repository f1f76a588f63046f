#include "symbol/symtab.h"

#include "base/hash.h"
#include "symbol/demangle.h"

#include <string.h>

struct Symtab {
    GArray *symbols; /* of ElfSymbol */
    bool sorted;
};

Symtab *symtab_new()
{
    Symtab *symtab = g_new0(Symtab, 1);
    symtab->symbols = g_array_new(FALSE, FALSE, sizeof(ElfSymbol));
    return symtab;
}

void symtab_free(Symtab *symtab)
{
    g_array_unref(symtab->symbols);
    g_free(symtab);
}

static void add_symbol(const ElfSymbol *symbol, void *symbols)
{
    ElfSymbol copy = *symbol;
    copy.range.end = MAX(copy.range.end, copy.range.start + 1);
    g_array_append_val((GArray *)symbols, copy);
}

bool symtab_add(Symtab *symtab, Elf *elf)
{
    return elf_each_symbol(elf, add_symbol, symtab->symbols);
}

/* Of several names for one function, the one that its callers write: `read`, not `__libc_read`. */
static int compare_aliases(const ElfSymbol *a, const ElfSymbol *b)
{
    return COMPARE(b->range.end, a->range.end)
               ?: COMPARE(a->is_local, b->is_local)
               ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))
               ?: COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")) ?: strcmp(a->name, b->name);
}

static const ElfSymbol *best_alias(const Symtab *symtab, const ElfSymbol *last)
{
    const ElfSymbol *first = (const ElfSymbol *)symtab->symbols->data, *best = last;
    for (const ElfSymbol *other = last;
         other > first && other[-1].range.start == last->range.start;)
        if (compare_aliases(--other, best) < 0)
            best = other;
    return best;
}

static int compare_extents(const void *a, const void *b)
{
    const Range *left = a, *right = b;
    return COMPARE(left->start, right->start) ?: COMPARE(left->end, right->end);
}

const ElfSymbol *symtab_find(Symtab *symtab, uint64_t address, uint64_t function_start)
{
    if (!symtab->sorted)
        g_array_sort(symtab->symbols, compare_extents);
    symtab->sorted = true;
    const ElfSymbol *found = ranges_find(symtab->symbols, address);
    if (!found) {
        found = ranges_find(symtab->symbols, function_start);
        /* Either it has no size, or a smaller symbol lies inside it and hid it. */
        if (found && (found->range.start != function_start ||
                      (found->range.end > function_start + 1 && found->range.end <= address)))
            found = nullptr;
    }
    return found ? best_alias(symtab, found) : nullptr;
}

/* A function's static is "name.1" to gcc, "function.name" to clang, "function()::name" in C++. */
static bool is_called(const ElfSymbol *symbol, const char *name)
{
    g_autofree char *plain = demangle(symbol->name);
    char *dot = strrchr(plain, '.');
    if (dot && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        *dot = '\0';
    if (strcmp(symbol->name, name) == 0 || strcmp(plain, name) == 0)
        return true;
    return symbol->is_local && g_str_has_suffix(plain, name) &&
           strchr(".:", plain[strlen(plain) - strlen(name) - 1]);
}

static gboolean has_same_start(gconstpointer a, gconstpointer b)
{
    return ((const ElfSymbol *)a)->range.start == ((const ElfSymbol *)b)->range.start;
}

GPtrArray *symtab_variables_named(const Symtab *symtab, const char *name)
{
    enum { ENOUGH = 100 };
    GPtrArray *found = g_ptr_array_new();
    /* The last word survives mangling, so few names have to be demangled. */
    const char *word = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    for (guint i = 0; *word && i < symtab->symbols->len && found->len < ENOUGH; i++) {
        ElfSymbol *symbol = &g_array_index(symtab->symbols, ElfSymbol, i);
        if (!symbol->is_code && strstr(symbol->name, word) && is_called(symbol, name) &&
            !g_ptr_array_find_with_equal_func(found, symbol, has_same_start, nullptr))
            g_ptr_array_add(found, symbol);
    }
    return found;
}

const GArray *symtab_all(const Symtab *symtab)
{
    return symtab->symbols;
}
