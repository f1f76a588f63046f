#include "archive/pack.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/text.h"
#include "source/code.h"
#include "source/text.h"
#include "store/writer.h"

#include <string.h>

enum { MAX_PACKED_MIB = 1024, MAX_REASONS = 2 };

/* Of the module in hand. */
typedef struct {
    unsigned sources, routines, missing_sources, missing_routines;
} Counts;

typedef struct {
    Origins *origins;
    Writer *writer;
    GHashTable *files; /* the paths that have been tried, for the module in hand */
    uint32_t module;
    Counts counts;
    size_t size;
} Packer;

typedef struct {
    uint32_t module;
    const Place *place;
} Sampled;

static const Module *module_in_hand(const Packer *packer)
{
    return profile_module(packer->origins->profile, packer->module);
}

static void pack_source(Packer *packer, const char *path, uint64_t address)
{
    if (!path || !*path || !g_hash_table_add(packer->files, g_strdup(path)))
        return;
    g_autoptr(GError) error = nullptr;
    g_autoptr(SourceText) text =
        source_text_find(packer->origins, &(SourceClaim){path, packer->module, address}, &error);
    if (text && text->is_of_other_build)
        (void)fail(&error,
                   "%s is left out, since %s is now another build; if it is the right source, give "
                   "a --source-map that leads to it",
                   path, module_in_hand(packer)->path);
    if (!text || error) {
        if (packer->counts.missing_sources++ < MAX_REASONS)
            notice("%s", error->message);
        return;
    }
    packer->counts.sources++;
    if (text->is_archived)
        return;
    size_t size = strlen(text->bytes);
    packer->size += size;
    WRITE(packer->writer, PUT_SOURCE, TEXT(module_in_hand(packer)->identity), TEXT(path),
          TEXT(text->doubt), BYTES(text->bytes, size));
    notice("packed %s%s%s", path, text->doubt ? ", which " : "", text->doubt ?: "");
}

/* Returns the addresses that need not be tried again. */
static Range pack_routine(Packer *packer, uint64_t address)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Routine) routine = routine_find(packer->origins, packer->module, address, &error);
    if (!routine) {
        if (!packer->counts.missing_routines++)
            notice("%s", error->message);
        return (Range){address, address + 1};
    }
    const char *identity = module_in_hand(packer)->identity;
    size_t size = routine->range.end - routine->range.start;
    packer->counts.routines++;
    packer->size += size;
    if (!routine->is_archived)
        WRITE(packer->writer, PUT_CODE, TEXT(identity), NUMBER(routine->range.start),
              NUMBER(routine->machine), BYTES(routine->bytes, size));
    for (guint i = 0; i < routine->notes->len; i++) {
        const CodeNote *note = &g_array_index(routine->notes, CodeNote, i);
        if (!routine->is_archived)
            WRITE(packer->writer, PUT_CODE_NOTE, TEXT(identity), NUMBER(note->address),
                  TEXT(note->file), NUMBER(note->line), TEXT(note->target));
        pack_source(packer, note->file, note->address);
    }
    return routine->range;
}

static bool must_stop(const Packer *packer)
{
    return signals_pending() || packer->size >> 20 >= MAX_PACKED_MIB;
}

static void pack_module(Packer *packer, const Sampled *sampled, guint count)
{
    packer->module = sampled->module;
    packer->counts = (Counts){};
    g_hash_table_remove_all(packer->files);
    const Module *module = module_in_hand(packer);
    progress_show("packing %s", module->name);
    Range done = {};
    for (guint i = 0; i < count && !must_stop(packer); i++) {
        const Place *place = sampled[i].place;
        pack_source(packer, place->file, place->address);
        if (place->address && !range_contains(done, place->address))
            done = pack_routine(packer, place->address);
    }
    Counts counts = packer->counts;
    g_autoptr(GString) missing = g_string_new(nullptr);
    if (counts.missing_sources)
        g_string_append_printf(missing, "; %u source file%s not packed", counts.missing_sources,
                               text_plural(counts.missing_sources));
    if (counts.missing_routines)
        g_string_append_printf(missing, "; no code for %u sampled place%s", counts.missing_routines,
                               text_plural(counts.missing_routines));
    notice("%s: the code of %u function%s, and %u source file%s%s", module->name, counts.routines,
           text_plural(counts.routines), counts.sources, text_plural(counts.sources), missing->str);
}

static int compare_sampled(gconstpointer a, gconstpointer b)
{
    const Sampled *left = a, *right = b;
    return COMPARE(left->module, right->module)
               ?: COMPARE(left->place->address, right->place->address);
}

/* The places that are on stacks, which leaves out variables. In order of module and address. */
static GArray *list_sampled(const Profile *profile)
{
    GArray *sampled = g_array_new(FALSE, FALSE, sizeof(Sampled));
    g_autofree bool *seen = g_new0(bool, profile->places->len);
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        Sampled one = {node_function(profile, node)->module, node_place(profile, node)};
        if (one.module && !seen[profile_node(profile, node)->place])
            g_array_append_val(sampled, one);
        seen[profile_node(profile, node)->place] = true;
    }
    g_array_sort(sampled, compare_sampled);
    return sampled;
}

bool archive_pack(Origins *origins, const char *draft, GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    Packer packer = {origins, writer_open(draft, error), files};
    if (!packer.writer)
        return false;
    writer_begin_archive(packer.writer);
    g_autoptr(GArray) sampled = list_sampled(origins->profile);
    const Sampled *all = (Sampled *)sampled->data;
    for (guint start = 0, end = 0; start < sampled->len && !must_stop(&packer); start = end) {
        while (end < sampled->len && all[end].module == all[start].module)
            end++;
        pack_module(&packer, all + start, end - start);
    }
    progress_clear();
    bool done = signals_pending() ? fail(error, "interrupted")
                : must_stop(&packer)
                    ? fail(error, "the sources and code come to more than the limit of %d MiB",
                           MAX_PACKED_MIB)
                    : writer_commit(packer.writer) ||
                          fail(error, "cannot write %s: %s", draft, writer_failure(packer.writer));
    writer_close(packer.writer);
    return done;
}
