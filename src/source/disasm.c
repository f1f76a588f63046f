#include "source/listing.h"

#include "base/error.h"
#include "base/notice.h"
#include "report/choose.h"
#include "report/describe.h"
#include "source/code.h"
#include "source/text.h"

#include <math.h>
#include <string.h>

typedef struct {
    Range range;
    uint32_t key;
} Instruction;

typedef struct {
    Origins *origins;
    uint32_t module;
    bool is_text;
    GArray *instructions; /* of Instruction */
    unsigned unknown;     /* bytes that are no instruction to Capstone */
    GHashTable *texts;    /* path -> SourceText, or nullptr */
    Totals totals;
    Table *table;
    /* While rows are added. */
    const Routine *routine;
    guint next_note;
    uint32_t key;
    const CodeNote *line;
} Disassembly;

static void routine_destroy(gpointer routine)
{
    routine_free(routine);
}

static void text_destroy(gpointer text)
{
    source_text_free(text);
}

static void note_instruction(const cs_insn *decoded, void *data)
{
    Disassembly *disassembly = data;
    Instruction instruction = {{decoded->address, decoded->address + decoded->size},
                               disassembly->instructions->len + 1};
    g_array_append_val(disassembly->instructions, instruction);
    disassembly->unknown += decoded->id ? 0 : decoded->size;
}

/* Inlined code lies in the routines of its callers. */
static bool find_routines(Disassembly *disassembly, uint32_t function, GPtrArray *routines,
                          GError **error)
{
    const Profile *profile = disassembly->origins->profile;
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(Range));
    for (uint32_t i = 1; i < profile->places->len; i++)
        if (profile_place(profile, i)->function == function)
            g_array_append_vals(addresses, &(Range){profile_place(profile, i)->address}, 1);
    ranges_sort(addresses);
    Range last = {};
    for (guint i = 0; i < addresses->len; i++) {
        uint64_t address = g_array_index(addresses, Range, i).start;
        if (range_contains(last, address))
            continue;
        Routine *routine = routine_find(disassembly->origins, disassembly->module, address, error);
        if (!routine)
            return false;
        last = routine->range;
        g_ptr_array_add(routines, routine);
        routine_each_instruction(routine, note_instruction, disassembly);
    }
    return true;
}

static void add_up(Disassembly *disassembly)
{
    const Profile *profile = disassembly->origins->profile;
    g_autofree uint32_t *keys = g_new0(uint32_t, profile->places->len);
    ranges_sort(disassembly->instructions);
    for (uint32_t i = 1; i < profile->places->len; i++) {
        const Place *place = profile_place(profile, i);
        const Instruction *instruction = ranges_find(disassembly->instructions, place->address);
        if (instruction &&
            profile_function(profile, place->function)->module == disassembly->module)
            keys[i] = instruction->key;
    }
    listing_totals_init(&disassembly->totals, profile, keys, disassembly->instructions->len + 1);
}

static const char *source_of(Disassembly *disassembly, const CodeNote *note)
{
    if (!g_hash_table_contains(disassembly->texts, note->file))
        g_hash_table_insert(
            disassembly->texts, note->file,
            source_text_find_aloud(disassembly->origins,
                                   &(SourceClaim){note->file, disassembly->module, note->address}));
    return source_text_line(g_hash_table_lookup(disassembly->texts, note->file), note->line);
}

static void add_remark(Disassembly *disassembly, const char *remark)
{
    if (disassembly->is_text)
        TABLE_ADD(disassembly->table, LISTING_FIELDS(&disassembly->totals, 0), WORDS(nullptr),
                  WORDS(nullptr), WORDS(nullptr), WORDS(nullptr), FIGURE(0), WORDS(nullptr),
                  WORDS(remark));
}

static void begin_line(Disassembly *disassembly, const CodeNote *note)
{
    disassembly->line = note;
    g_autofree char *place = describe_line(&(Place){.file = note->file, .line = note->line});
    g_autofree char *source = source_line_expand(source_of(disassembly, note) ?: "");
    g_autofree char *remark = g_strjoin("  ", place, g_strstrip(source), nullptr);
    add_remark(disassembly, *place ? remark : "(code of no line)");
}

static void add_instruction(const cs_insn *decoded, void *data)
{
    Disassembly *disassembly = data;
    const GArray *notes = disassembly->routine->notes;
    const char *target = nullptr;
    for (; disassembly->next_note < notes->len; disassembly->next_note++) {
        const CodeNote *note = &g_array_index(notes, CodeNote, disassembly->next_note);
        if (note->address > decoded->address)
            break;
        if (note->file)
            begin_line(disassembly, note);
        target = note->address == decoded->address ? note->target : nullptr;
    }
    const CodeNote *line = disassembly->line;
    g_autofree char *address = g_strdup_printf("0x%lx", decoded->address);
    g_autofree char *words =
        g_strchomp(g_strjoin(" ", decoded->mnemonic, decoded->op_str, nullptr));
    g_autofree char *shown = g_strdup_printf(target ? "    %s  %-7s %s <%s>" : "    %s  %-7s %s",
                                             address, decoded->mnemonic, decoded->op_str, target);
    uint32_t key = ++disassembly->key;
    TABLE_ADD(disassembly->table, LISTING_FIELDS(&disassembly->totals, key), WORDS(address),
              WORDS(words), WORDS(target), WORDS(line ? line->file : nullptr),
              FIGURE(line && line->line ? (double)line->line : NAN),
              WORDS(line ? source_of(disassembly, line) : nullptr), WORDS(shown));
}

static Table *tabulate(Disassembly *disassembly, const GPtrArray *routines)
{
    static const Column columns[] = {LISTING_COLUMNS,
                                     {"address", nullptr, COLUMN_TEXT},
                                     {"instruction", nullptr, COLUMN_TEXT},
                                     {"target", nullptr, COLUMN_TEXT},
                                     {"file", nullptr, COLUMN_TEXT},
                                     {"line", nullptr, COLUMN_INTEGER},
                                     {"source", nullptr, COLUMN_TEXT},
                                     {nullptr, "code", COLUMN_TEXT}};
    disassembly->table = table_new(columns, G_N_ELEMENTS(columns));
    add_up(disassembly);
    for (guint i = 0; i < routines->len; i++) {
        if (i)
            add_remark(disassembly, "…");
        disassembly->routine = routines->pdata[i];
        disassembly->next_note = 0;
        disassembly->line = nullptr;
        routine_each_instruction(disassembly->routine, add_instruction, disassembly);
    }
    totals_clear(&disassembly->totals);
    if (disassembly->unknown)
        notice(
            "%u bytes are no instruction that Capstone knows, and what follows them may be misread",
            disassembly->unknown);
    return disassembly->table;
}

Table *report_disasm(Origins *origins, const char *subject, Format format, GError **error)
{
    uint32_t function = 0;
    if (!choose_function(origins->profile, subject, &function, error))
        return nullptr;
    const Function *chosen = profile_function(origins->profile, function);
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    g_autoptr(GPtrArray) routines = g_ptr_array_new_with_free_func(routine_destroy);
    g_autoptr(GHashTable) texts =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, text_destroy);
    Disassembly disassembly = {origins, chosen->module, format == FORMAT_TEXT, instructions,
                               .texts = texts};
    if (!find_routines(&disassembly, function, routines, error)) {
        g_prefix_error(error, "cannot disassemble %s: ", chosen->name);
        return nullptr;
    }
    bool is_inlined = false;
    for (uint32_t i = 1; i < origins->profile->places->len; i++)
        is_inlined |= profile_place(origins->profile, i)->function == function &&
                      profile_place(origins->profile, i)->is_inlined;
    notice("showing %s%s", chosen->name,
           is_inlined ? ", with all of the code that it is inlined in" : "");
    return tabulate(&disassembly, routines);
}
