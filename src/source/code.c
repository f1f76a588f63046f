#include "source/code.h"

#include "arch/disassembly.h"
#include "base/error.h"
#include "symbol/demangle.h"

#include <string.h>

enum { MAX_ROUTINE_MIB = 4, MAX_ROUTINE_SIZE = MAX_ROUTINE_MIB << 20 };

static void note_clear(gpointer data)
{
    g_free(((CodeNote *)data)->file);
    g_free(((CodeNote *)data)->target);
}

static Routine *routine_new(Code code, int machine, GError **error)
{
    if (!disassembly_knows(machine)) {
        (void)fail(error, "its code is for ELF machine %d, and dwell reads " DISASSEMBLED_MACHINES,
                   machine);
        return nullptr;
    }
    if (code.size > MAX_ROUTINE_SIZE) {
        (void)fail(error, "the function at 0x%lx is larger than the limit of %d MiB", code.address,
                   MAX_ROUTINE_MIB);
        return nullptr;
    }
    Routine routine = {{code.address, code.address + code.size},
                       machine,
                       g_memdup2(code.bytes, code.size),
                       g_array_new(FALSE, FALSE, sizeof(CodeNote))};
    g_array_set_clear_func(routine.notes, note_clear);
    return g_memdup2(&routine, sizeof routine);
}

void routine_free(Routine *routine)
{
    g_array_unref(routine->notes);
    g_free(routine->bytes);
    g_free(routine);
}

void routine_each_instruction(const Routine *routine, void (*visit)(const cs_insn *, void *),
                              void *data)
{
    Code code = {routine->bytes, routine->range.start, routine->range.end - routine->range.start};
    disassembly_each(routine->machine, code, visit, data);
}

typedef struct {
    const Binary *binary;
    Routine *routine;
    const char *file; /* of the last note that has one */
    int line;
} Noter;

static char *name_slot(const Binary *binary, uint64_t slot)
{
    const char *name = g_hash_table_lookup(binary->imports, GSIZE_TO_POINTER(slot));
    return name ? demangle(name) : nullptr;
}

static char *name_address(const Noter *noter, uint64_t address)
{
    const Binary *binary = noter->binary;
    uint64_t slot = 0;
    if (address == NOT_CODE || range_contains(noter->routine->range, address))
        return nullptr;
    g_autoptr(GArray) locations = symbolizer_locate(binary->symbolizer, address, address);
    if (locations->len)
        return g_steal_pointer(&g_array_index(locations, Location, 0).function);
    return noter->routine->machine == ELF_MACHINE &&
                   code_is_stub(binary->image->abi, image_code(binary->image, address), address,
                                &slot)
               ? name_slot(binary, slot)
               : nullptr;
}

static char *name_target(const Noter *noter, const cs_insn *instruction)
{
    uint64_t target = 0;
    CallKind kind = disassembly_target(noter->routine->machine, instruction, &target);
    return kind == CALL_DIRECT ? name_address(noter, target)
           : kind == CALL_SLOT ? name_slot(noter->binary, target)
                               : nullptr;
}

static void add_note(const cs_insn *instruction, void *data)
{
    Noter *noter = data;
    CodeNote note = {instruction->address, .target = name_target(noter, instruction)};
    g_autoptr(GArray) locations =
        symbolizer_locate(noter->binary->symbolizer, note.address, noter->routine->range.start);
    Location *innermost =
        locations->len ? &g_array_index(locations, Location, locations->len - 1) : nullptr;
    if (innermost && innermost->file &&
        (innermost->line != noter->line || g_strcmp0(innermost->file, noter->file) != 0)) {
        noter->file = note.file = g_steal_pointer(&innermost->file);
        noter->line = note.line = innermost->line;
    }
    if (note.file || note.target)
        g_array_append_val(noter->routine->notes, note);
}

static Routine *read_from_binary(const Binary *binary, uint64_t address, GError **error)
{
    FunctionExtent extent = {};
    if (!function_index_find(binary->functions, address, &extent))
        extent.range = symbolizer_extent(binary->symbolizer, address);
    Code code = image_code_range(binary->image, extent.range);
    GElf_Ehdr header;
    if (address - code.address >= code.size || !gelf_getehdr(binary->image->elf, &header)) {
        (void)fail(error,
                   "neither a symbol nor an unwind table of %s says which function is at 0x%lx",
                   binary->image->path, address);
        return nullptr;
    }
    Routine *routine = routine_new(code, header.e_machine, error);
    if (routine)
        routine_each_instruction(routine, add_note, &(Noter){binary, routine});
    return routine;
}

static void read_archived_notes(const Origins *origins, uint32_t module, Routine *routine)
{
    g_autoptr(sqlite3_stmt) row = origins_ask_archives(
        origins,
        "SELECT code_note.address, file, line, target FROM code JOIN code_note USING(build_id)"
        " WHERE build_id = ?1 AND code.address = ?2"
        " AND code_note.address BETWEEN ?2 AND ?2 + length(bytes) - 1 ORDER BY 1",
        module, nullptr, routine->range.start);
    for (bool more = row; more; more = sqlite3_step(row) == SQLITE_ROW) {
        CodeNote note = {(uint64_t)sqlite3_column_int64(row, 0),
                         *row_text(row, 1) ? g_strdup(row_text(row, 1)) : nullptr,
                         sqlite3_column_int(row, 2),
                         *row_text(row, 3) ? g_strdup(row_text(row, 3)) : nullptr};
        g_array_append_val(routine->notes, note);
    }
}

/* A profile takes modules of one name for one program, whatever their addresses mean. */
static bool check_one_build(const Profile *profile, uint32_t module, GError **error)
{
    const Module *wanted = profile_module(profile, module);
    for (uint32_t i = 1; module && i < profile->modules->len; i++) {
        const Module *other = profile_module(profile, i);
        if (strcmp(other->name, wanted->name) == 0 &&
            strcmp(other->identity, wanted->identity) != 0)
            return fail(
                error,
                "several builds of %s were recorded, and their instructions cannot be told apart",
                wanted->name);
    }
    return true;
}

Routine *routine_find(Origins *origins, uint32_t module, uint64_t address, GError **error)
{
    if (!check_one_build(origins->profile, module, error))
        return nullptr;
    g_autoptr(sqlite3_stmt) row = origins_ask_archives(
        origins,
        "SELECT bytes, address, machine FROM code WHERE build_id = ? AND address <= ?"
        " ORDER BY address DESC LIMIT 1",
        module, nullptr, address);
    Code code = {};
    if (row) {
        code.bytes = sqlite3_column_blob(row, 0);
        code.size = (size_t)sqlite3_column_bytes(row, 0);
        code.address = (uint64_t)sqlite3_column_int64(row, 1);
    }
    if (!range_contains((Range){code.address, code.address + code.size}, address)) {
        const Binary *binary = origins_same_build(origins, module, error);
        return binary ? read_from_binary(binary, address, error) : nullptr;
    }
    Routine *routine = routine_new(code, sqlite3_column_int(row, 2), error);
    if (routine) {
        routine->is_archived = true;
        read_archived_notes(origins, module, routine);
    }
    return routine;
}
