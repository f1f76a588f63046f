#include "unwind/site.h"

#include "base/hash.h"
#include "image/dwarf.h"
#include "image/gotable.h"

enum { ENTRY_CODE_SIZE = 96, MAX_ENTRY_GUESSES = 8, MAX_GUESSED_FUNCTION_SIZE = 1 << 16 };

typedef struct {
    Image *image;
    GHashTable *sites; /* pc * 2 + is_caller -> Site */
    GHashTable *named; /* key -> Site */
    FunctionIndex *functions;
    GoTable go;
    Dwarf_CFI *eh_frame;
    bool debug_frame_sought;
    DwarfData debug;
} Tables;

struct Sites {
    GPtrArray *tables; /* by image id */
    uint32_t count;
};

static void named_site_free(gpointer site)
{
    g_array_unref(((Site *)site)->names);
    g_free(site);
}

static void tables_free(gpointer data)
{
    Tables *tables = data;
    if (!tables)
        return;
    g_hash_table_unref(tables->sites);
    g_hash_table_unref(tables->named);
    function_index_free(tables->functions);
    if (tables->eh_frame)
        dwarf_cfi_end(tables->eh_frame);
    dwarf_data_close(&tables->debug);
    g_free(tables);
}

Sites *sites_new()
{
    Sites *sites = g_new0(Sites, 1);
    sites->tables = g_ptr_array_new_with_free_func(tables_free);
    return sites;
}

void sites_free(Sites *sites)
{
    g_ptr_array_unref(sites->tables);
    g_free(sites);
}

static Tables *tables_for(Sites *sites, Image *image)
{
    if (image->id >= sites->tables->len)
        g_ptr_array_set_size(sites->tables, (gint)image->id + 1);
    Tables *tables = sites->tables->pdata[image->id];
    if (tables)
        return tables;
    tables = sites->tables->pdata[image->id] = g_new0(Tables, 1);
    tables->image = image;
    tables->sites = g_hash_table_new_full(hash_wide_key, nullptr, nullptr, g_free);
    tables->named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, named_site_free);
    tables->functions = function_index_new(image);
    tables->eh_frame = image->elf ? dwarf_getcfi_elf(image->elf) : nullptr;
    go_table_open(&tables->go, image->elf);
    return tables;
}

FunctionIndex *sites_functions(Sites *sites, Image *image)
{
    return tables_for(sites, image)->functions;
}

static Dwarf_CFI *debug_frame(Tables *tables)
{
    GElf_Shdr header;
    if (!tables->debug_frame_sought &&
        elf_find_section(tables->image->elf, ".debug_frame", &header))
        tables->debug = dwarf_data_open(tables->image->elf, DWARF_FOR_UNWINDING);
    tables->debug_frame_sought = true;
    return tables->debug.dwarf ? dwarf_getcfi(tables->debug.dwarf) : nullptr;
}

/* To inject a call, Go first pushes the link register, which is live in the interrupted code. */
static void pop_interrupted_link(Rule *rule, const Abi *abi)
{
    int32_t pushed = 2 * abi->word_size;
    rule->cfa.offset += pushed;
    for (unsigned i = 0; i < rule->saved_count; i++)
        rule->saved[i].offset -= rule->saved[i].base == BASE_CFA ? pushed : 0;
    rule->saved[rule->saved_count++] = (SavedRegister){abi->link, BASE_CFA, true, -pushed};
}

static bool describe_from_go_table(Tables *tables, Site *site)
{
    const Abi *abi = site->image->abi;
    GoFunction function;
    if (!go_table_find(&tables->go, site->address, &function))
        return false;
    site->function.range = function.range;
    FrameShape shape = code_go_shape(abi, CLAMP(function.frame_size, -1, INT32_MAX / 2));
    /* mcall leaves a goroutine for good, and starts the scheduler's stack afresh. */
    shape.outermost = function.is_first_frame || strcmp(function.name, "runtime.mcall") == 0;
    if (strcmp(function.name, "runtime.sigtramp") == 0)
        shape.outermost = false;
    else if (function.switches_stacks && function.frame_size > 0)
        shape = (FrameShape){.sp_slack = SLACK_UNBOUNDED,
                             .fp_depth = shape.fp_saved_at,
                             .fp_saved_at = shape.fp_saved_at,
                             .link_saved_at = shape.link_saved_at,
                             .outermost = shape.outermost};
    site->is_inferred = site->switches_stacks = function.switches_stacks && !shape.outermost;
    if (!rule_from_shape(&site->rule, abi, &shape))
        site->rule.kind = RULE_NONE;
    /* The runtime plants these return addresses itself. */
    if (shape.outermost && site->call == CALL_NONE)
        site->call = CALL_INDIRECT;
    site->rule.is_signal_frame = strcmp(function.name, "runtime.asyncPreempt") == 0;
    if (HAS_LINK_REGISTER && site->rule.is_signal_frame)
        pop_interrupted_link(&site->rule, abi);
    return true;
}

static bool describe_from_cfi(Tables *tables, Site *site)
{
    const Abi *abi = site->image->abi;
    if (!rule_from_cfi(&site->rule, abi, tables->eh_frame, site->address) &&
        !rule_from_cfi(&site->rule, abi, debug_frame(tables), site->address))
        return false;
    function_index_find(tables->functions, site->address, &site->function);
    /* libunwind is built for one word size. What needs it in the other is a linker's stub. */
    return site->rule.kind != RULE_EXPRESSION || abi == &abi_native;
}

static void describe_from_code(Tables *tables, Site *site, Code code)
{
    GElf_Ehdr header;
    if (gelf_getehdr(site->image->elf, &header) && header.e_entry &&
        site->address - header.e_entry < ENTRY_CODE_SIZE &&
        function_index_guess_entry(tables->functions, site->address) <= header.e_entry) {
        site->function.range.start = header.e_entry;
        site->rule.kind = RULE_OUTERMOST;
        return;
    }
    site->is_inferred = site->shape_sought = true;
    site->is_clone_fork = code_is_clone_fork(code, site->pc);
    uint64_t entry = site->address + 1;
    for (int guess = 0; guess < MAX_ENTRY_GUESSES && entry && !site->has_shape; guess++) {
        entry = function_index_guess_entry(tables->functions, entry - 1);
        Range range = {entry, entry + MAX_GUESSED_FUNCTION_SIZE};
        site->has_shape = range_contains(range, site->pc) &&
                          code_frame_shape(site->image->abi, image_code_range(site->image, range),
                                           site->pc, &site->shape);
    }
    if (site->has_shape)
        site->function.range.start = entry;
    if (!site->has_shape || !rule_from_shape(&site->rule, site->image->abi, &site->shape))
        site->rule.kind = RULE_NONE;
    /* Arm's vDSO and linker stubs have no tables, but are too plain to be misread. */
    else if (HAS_LINK_REGISTER && (strcmp(site->image->path, "[vdso]") == 0 ||
                                   code_is_stub(site->image->abi, code, entry, &(uint64_t){})))
        site->is_inferred = false;
}

static void describe(Tables *tables, Site *site, bool is_caller)
{
    const Abi *abi = site->image->abi;
    Code code = image_code(site->image, site->address);
    int32_t offsets[REGISTER_COUNT];
    if (!code.size || (abi == &abi_compat && !READS_COMPAT))
        return;
    if (code_signal_frame(abi, code, site->pc, offsets)) {
        rule_from_signal_frame(&site->rule, abi, offsets);
        site->is_signal_return = true;
        site->call = CALL_INDIRECT;
        return;
    }
    if (is_caller)
        site->call = code_call_before(abi, code, site->pc, &site->call_target);
    if (describe_from_go_table(tables, site))
        return;
    if (!describe_from_cfi(tables, site))
        describe_from_code(tables, site, code);
    else if (HAS_LINK_REGISTER) /* the tables speak of the parent, whose link the child inherits */
        site->is_clone_fork = !is_caller && code_is_clone_fork(code, site->pc);
    site->is_signal_return = site->rule.is_signal_frame;
    if (site->is_signal_return)
        site->call = CALL_INDIRECT;
}

Site *sites_find(Sites *sites, Image *image, uint64_t pc, bool is_caller)
{
    Tables *tables = tables_for(sites, image);
    /* With no file behind it, one address says no more than another. */
    pc = image->elf ? pc : is_caller;
    gpointer key = GSIZE_TO_POINTER(pc << 1 | is_caller);
    Site *site = g_hash_table_lookup(tables->sites, key);
    if (site)
        return site;
    site = g_new(Site, 1);
    *site = (Site){.id = ++sites->count, .image = image, .pc = pc, .address = pc - is_caller};
    site->function.range = (Range){site->address, site->address};
    if (image->elf)
        describe(tables, site, is_caller);
    else
        site->call = CALL_INDIRECT;
    g_hash_table_insert(tables->sites, key, site);
    return site;
}

Site *sites_find_named(Sites *sites, Image *image, const char *key)
{
    GHashTable *named = tables_for(sites, image)->named;
    Site *site = g_hash_table_lookup(named, key);
    if (!site) {
        site = g_new(Site, 1);
        *site = (Site){.id = ++sites->count, .image = image, .call = CALL_INDIRECT};
        g_hash_table_insert(named, g_strdup(key), site);
    }
    return site;
}

const FrameShape *site_shape(Site *site)
{
    if (!site->shape_sought)
        site->has_shape =
            code_frame_shape(site->image->abi, image_code_range(site->image, site->function.range),
                             site->pc, &site->shape);
    site->shape_sought = true;
    return site->has_shape ? &site->shape : nullptr;
}
