#include "runtime/cpython/code.h"

#include "base/clock.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/objects.h"

enum { NAMES = 32, FILE_NAME = 112, QUALIFIED_NAME = 128, LINE_TABLE = 136, MAX_HEADER = 200 };
enum { UNIT = 2, MAX_LINE_TABLE = 256 << 10, MAX_CACHED_BYTES = 32 << 20, ENTRY_BYTES = 1024 };

/* An address that changes hands twice within this time is not trusted for as long again. */
constexpr int64_t CHURN_NS = 250 * NS_PER_MS;

static void code_free(gpointer data)
{
    PythonCode *code = data;
    g_free(code->name);
    g_free(code->file);
    g_bytes_unref(code->lines);
    g_clear_pointer(&code->sites, g_hash_table_unref);
    g_free(code);
}

void codes_init(Codes *codes, const Python *python)
{
    *codes = (Codes){python, g_hash_table_new_full(nullptr, nullptr, nullptr, code_free)};
}

void codes_clear(Codes *codes)
{
    g_hash_table_unref(codes->by_address);
}

static bool is_library_file(const char *file)
{
    return g_str_has_prefix(file, "<frozen ") ||
           ((strstr(file, "/lib/python3.") || strstr(file, "/lib64/python3.")) &&
            !strstr(file, "-packages/"));
}

static PythonCode *read_code(Codes *codes, uint64_t address)
{
    const Python *python = codes->python;
    const PythonLayout *layout = python->layout;
    uint8_t header[MAX_HEADER];
    /* Once it is freed, the count of references is 0 or the allocator's link. */
    if (!space_read(python->host->space, address, header, layout->code.instructions) ||
        !type_is(python, word_at(header, OBJECT_TYPE), "code", &codes->type) ||
        word_at(header, OBJECT_REFERENCES) - 1 >= UINT32_MAX)
        return nullptr;
    uint64_t start = address + layout->code.instructions;
    PythonCode *code = g_new(PythonCode, 1);
    *code = (PythonCode){
        .name = object_text(python, word_at(header, QUALIFIED_NAME)),
        .file = object_text(python, word_at(header, FILE_NAME)),
        .first_line = (int)field_at(header, layout->code.first_line, sizeof(int)),
        .lines = object_bytes(python, word_at(header, LINE_TABLE), MAX_LINE_TABLE),
        .instructions = {start, start + UNIT * word_at(header, OBJECT_SIZE)},
        .started = start + UNIT * field_at(header, layout->code.first_traceable, sizeof(int)),
        .names = word_at(header, NAMES),
        .frame_bytes = layout->code.frame_words
                           ? sizeof start * field_at(header, layout->code.frame_words, sizeof(int))
                           : 0};
    uint8_t again[MAX_HEADER];
    if (code->name && code->file && *code->name &&
        space_read(python->host->space, address, again, layout->code.instructions) &&
        word_at(again, OBJECT_REFERENCES) - 1 < UINT32_MAX &&
        memcmp(header + FILE_NAME, again + FILE_NAME, LINE_TABLE + sizeof start - FILE_NAME) == 0)
        return code;
    code_free(code);
    return nullptr;
}

/* By contents, since the allocator hands the same addresses out for the strings too. */
static bool is_same(const PythonCode *a, const PythonCode *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->file, b->file) == 0 &&
           a->first_line == b->first_line && a->instructions.end == b->instructions.end &&
           (a->lines && b->lines ? g_bytes_equal(a->lines, b->lines) : a->lines == b->lines);
}

PythonCode *codes_find(Codes *codes, uint64_t address, int64_t taken_ns)
{
    if (codes->bytes > MAX_CACHED_BYTES) {
        g_hash_table_remove_all(codes->by_address);
        codes->bytes = 0;
    }
    PythonCode *known = g_hash_table_lookup(codes->by_address, GSIZE_TO_POINTER(address));
    if (known && known->checked_ns >= taken_ns)
        return known;
    int64_t now_ns = clock_now_ns();
    PythonCode *code = read_code(codes, address);
    if (!code)
        return nullptr;
    if (known && is_same(known, code)) {
        known->checked_ns = now_ns;
        known->names = code->names;
        code_free(code);
        return known;
    }
    code->checked_ns = now_ns;
    code->replaced_ns = known ? now_ns : 0;
    code->doubted_until_ns =
        code->replaced_ns + (known && now_ns < known->replaced_ns + CHURN_NS ? CHURN_NS : 0);
    code->is_library = is_library_file(code->file);
    code->sites = g_hash_table_new(nullptr, nullptr);
    codes->bytes += ENTRY_BYTES + (code->lines ? g_bytes_get_size(code->lines) : 0);
    g_hash_table_insert(codes->by_address, GSIZE_TO_POINTER(address), code);
    return code;
}

Site *code_site(const Codes *codes, PythonCode *code, uint64_t instruction)
{
    Site *site = g_hash_table_lookup(code->sites, GSIZE_TO_POINTER(instruction));
    if (site)
        return site;
    size_t size = 0;
    const uint8_t *table =
        code->lines && instruction ? g_bytes_get_data(code->lines, &size) : nullptr;
    int line = line_table_find(table, size, code->first_line,
                               (instruction - code->instructions.start) / UNIT);
    site = host_frame(codes->python->host, code->is_library ? "[python library]" : "[python]",
                      &(Location){code->name, code->file, line}, 1);
    g_hash_table_insert(code->sites, GSIZE_TO_POINTER(instruction), site);
    return site;
}

bool code_is_in_library(const PythonCode *code, const char *pattern)
{
    return code->is_library && g_pattern_match_simple(pattern, code->file);
}
