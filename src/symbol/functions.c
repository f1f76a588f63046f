#include "symbol/functions.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "image/elf.h"
#include "proc/process.h"
#include "symbol/demangle.h"
#include "symbol/lookup.h"
#include "symbol/symbolizer.h"

#include <string.h>

typedef struct {
    pid_t tid;
    const char *module, *pattern; /* the first may be nullptr */
    char *word;                   /* a part of the pattern that survives mangling */
    DebugSearch debug;
    GArray *found;
    bool is_found, has_resolver, has_jvm;
    char *loader;
} Search;

static void found_clear(gpointer data)
{
    g_free(((FoundFunction *)data)->name);
    g_free(((FoundFunction *)data)->path);
}

/* These are entered from the rest of their function, and are no calls of it. */
static bool is_fragment(const char *symbol)
{
    return strstr(symbol, ".cold") || strstr(symbol, ".part.");
}

static bool file_offset(Elf *elf, uint64_t address, uint64_t *offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        *offset = address - segment.p_vaddr + segment.p_offset;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            address - segment.p_vaddr < segment.p_filesz)
            return true;
    }
    return false;
}

/* A `bias` of nullptr says that the image is not mapped. */
static void search_symbols(Search *search, const Image *image, const char *path,
                           const uint64_t *bias)
{
    g_autofree char *module = g_path_get_basename(image->path);
    if (search->module && !module_name_matches(module, search->module))
        return;
    Symbolizer *symbolizer = symbolizer_new(image, &search->debug);
    const GArray *symbols = symbolizer_symbols(symbolizer);
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < symbols->len; i++) {
        const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, i);
        if (!symbol->is_code || !strstr(symbol->name, search->word) || is_fragment(symbol->name))
            continue;
        g_autofree char *name = demangle(symbol->name);
        if (!g_pattern_match_simple(search->pattern, name) &&
            strcmp(search->pattern, symbol->name) != 0)
            continue;
        FoundFunction function = {.address = bias ? symbol->range.start + *bias : 0};
        search->has_resolver |= symbol->is_resolver;
        if (symbol->is_resolver ||
            !file_offset(image->elf, symbol->range.start, &function.offset) ||
            !g_hash_table_add(seen, GSIZE_TO_POINTER(function.offset)))
            continue;
        function.name = g_steal_pointer(&name);
        function.path = g_strdup(path);
        g_array_append_val(search->found, function);
        search->is_found = true;
    }
    symbolizer_free(symbolizer);
}

static bool search_mapped(void *data, const Image *image, const Mapping *mapping, uint64_t bias,
                          GError **error)
{
    Search *search = data;
    GElf_Phdr segment;
    size_t size = 0;
    const char *loader = elf_find_segment(image->elf, PT_INTERP, &segment)
                             ? (const char *)elf_bytes_at(image->elf, segment.p_vaddr, &size)
                             : nullptr;
    /* The loader has functions of its own that bear the C library's names. */
    if (g_pattern_match_simple("*/ld-*.so*", image->path) && !search->module)
        return true;
    search->loader = search->loader ?: g_strndup(loader, MIN(size, PATH_MAX));
    search->has_jvm |= g_str_has_suffix(image->path, "/libjvm.so");
    g_autofree char *path = g_strdup_printf("/proc/%d/map_files/%lx-%lx", search->tid,
                                            mapping->range.start, mapping->range.end);
    search_symbols(search, image, path, &bias);
    return true;
}

/* The program's own loader, which the user is about to run anyway, says which they are. */
static void search_needed(Search *search)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", search->tid);
    g_autofree char *program = g_file_read_link(link, nullptr);
    g_autofree char *list = nullptr;
    if (!program || !search->loader ||
        !g_spawn_sync(nullptr, (char *[]){search->loader, "--list", program, nullptr}, nullptr,
                      G_SPAWN_STDERR_TO_DEV_NULL, nullptr, nullptr, &list, nullptr, nullptr,
                      nullptr))
        return;
    g_auto(GStrv) parts = g_regex_split_simple("=> (.*) \\(0x", list, G_REGEX_RAW, 0);
    for (guint i = 1; i < g_strv_length(parts); i += 2) {
        g_auto(Fd) fd = regular_file_open(nullptr, parts[i]);
        g_autofree char *path = g_canonicalize_filename(parts[i], nullptr);
        Image *image = image_new(0, path, nullptr, fd);
        if (image->elf)
            search_symbols(search, image, path, nullptr);
        image_free(image);
    }
}

static char *longest_word(const char *pattern)
{
    g_auto(GStrv) words = g_regex_split_simple("<.*|operator.*|\\W+", pattern, G_REGEX_RAW, 0);
    const char *longest = "";
    /* The mangling has short forms for std and its commonest classes. */
    for (char **word = words; *word && !strstr(pattern, "std::"); word++)
        longest = strlen(*word) > strlen(longest) ? *word : longest;
    return g_strdup(longest);
}

static void fail_to_find(const Search *search, pid_t pid, const char *pattern, GError **error)
{
    if (search->has_resolver)
        (void)fail(error,
                   "%s stands for one of several versions, chosen for the processor; trace the one "
                   "that `functions` shows",
                   pattern);
    else if (search->has_jvm)
        (void)fail(error,
                   "process %d has no native function '%s'; Java methods cannot be traced, and "
                   "only sampling is offered for them",
                   pid, pattern);
    else
        (void)fail(error,
                   "process %d has no function '%s'; it may be inlined, stripped or not yet "
                   "loaded, and for Java and Python only sampling is offered",
                   pid, pattern);
}

GArray *lookup_functions(pid_t pid, const char *pattern, const char *debug_path, bool is_starting,
                         GError **error)
{
    g_auto(GStrv) folders = debug_path ? g_strsplit(debug_path, ":", -1) : nullptr;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(FoundFunction));
    g_array_set_clear_func(found, found_clear);
    const char *colon = strchr(pattern, ':');
    g_autofree char *module =
        colon && colon[1] != ':' ? g_strndup(pattern, (gsize)(colon - pattern)) : nullptr;
    g_autofree char *word = longest_word(module ? colon + 1 : pattern);
    Search search = {
        process_live_thread(pid), module, module ? colon + 1 : pattern, word, {folders}, found};
    lookup_each_image(search.tid, search_mapped, &search, &search.is_found, &(bool){false},
                      nullptr);
    if (is_starting && !search.is_found)
        search_needed(&search);
    g_free(search.loader);
    if (!found->len)
        fail_to_find(&search, pid, pattern, error);
    return found->len ? g_steal_pointer(&found) : nullptr;
}
