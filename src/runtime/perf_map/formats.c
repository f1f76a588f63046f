#include "runtime/perf_map/formats.h"

#include "base/clock.h"
#include "base/text.h"

void jit_reader_init(JitReader *reader)
{
    *reader = (JitReader){};
    jit_table_init(&reader->table);
}

void jit_reader_clear(JitReader *reader)
{
    jit_table_clear(&reader->table);
    jit_lines_free(reader->lines);
}

static bool take_hex(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");
    *number = g_ascii_strtoull(start, text, 16);
    return g_ascii_isxdigit(*start) && g_ascii_isspace(**text);
}

/* START SIZE NAME */
static void parse_line(JitReader *reader, const char *bytes, size_t size)
{
    g_autofree char *line = g_strndup(bytes, size);
    char *rest = line + text_mark_length(line);
    uint64_t start = 0, length = 0;
    if (!take_hex(&rest, &start) || !take_hex(&rest, &length))
        return;
    g_strstrip(rest);
    jit_table_add(&reader->table, (Range){start, start + length}, rest, strlen(rest), nullptr,
                  reader->moment);
}

uint64_t perf_map_parse(JitReader *reader, const char *bytes, size_t size)
{
    const char *at = bytes;
    for (const char *end; (end = memchr(at, '\n', size - (size_t)(at - bytes))); at = end + 1) {
        if (!reader->is_in_long_line)
            parse_line(reader, at, (size_t)(end - at));
        reader->is_in_long_line = false;
    }
    if (at > bytes || size < JIT_CHUNK_SIZE)
        return (uint64_t)(at - bytes);
    if (!reader->is_in_long_line)
        parse_line(reader, bytes, size);
    reader->is_in_long_line = true;
    return size;
}

enum { DUMP_MAGIC = 0x4a695444, DUMP_COUNTS_CYCLES = 1 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

typedef struct {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
} DumpHeader;

/* The longest fixed part of any record. */
typedef struct {
    uint32_t kind, size;
    int64_t time_ns;
    union {
        struct {
            uint64_t ids, mapped_at, address, size, index;
        } load;
        struct {
            uint64_t ids, mapped_at, from, to, size;
        } move;
        struct {
            uint64_t address, count;
        } lines;
    };
} DumpRecord;

typedef struct {
    uint64_t address;
    int32_t line, column;
} DumpLine;

static void parse_lines(JitReader *reader, const DumpRecord *record, const char *at,
                        const char *end)
{
    jit_lines_free(reader->lines);
    JitLines *lines = reader->lines = jit_lines_new();
    reader->lines_address = record->lines.address;
    const char *file = "";
    for (uint64_t i = 0; i < record->lines.count && end - at > (ptrdiff_t)sizeof(DumpLine); i++) {
        DumpLine entry;
        memcpy(&entry, at, sizeof entry);
        const char *name = at + sizeof entry, *name_end = memchr(name, 0, (size_t)(end - name));
        if (!name_end)
            break;
        if (strcmp(name, "\xff") != 0 && strcmp(name, file) != 0) {
            file = g_string_chunk_insert(lines->files, name);
            lines->bytes += 2 * strlen(name);
        }
        JitLine line = {{entry.address - record->lines.address}, MAX(entry.line, 0), file};
        g_array_append_val(lines->lines, line);
        lines->bytes += 2 * sizeof line;
        at = name_end + 1;
    }
    ranges_sort(lines->lines);
}

static void parse_record(JitReader *reader, const DumpRecord *record, const char *bytes,
                         size_t size, int64_t now_ns)
{
    enum { LINES_START = offsetof(DumpRecord, lines) + sizeof record->lines };
    /* A time that has not come yet is on another clock. */
    Moment moment = reader->has_clock && record->time_ns > 0 && record->time_ns <= now_ns
                        ? (Moment){record->time_ns, record->time_ns}
                        : reader->moment;
    if (record->kind == RECORD_LOAD && size > sizeof *record) {
        uint64_t start = record->load.address;
        const char *name = bytes + sizeof *record;
        jit_table_add(&reader->table, (Range){start, start + record->load.size}, name,
                      strnlen(name, size - sizeof *record),
                      reader->lines_address == start ? g_steal_pointer(&reader->lines) : nullptr,
                      moment);
    } else if (record->kind == RECORD_MOVE && size >= sizeof *record) {
        jit_table_move(&reader->table, record->move.from,
                       (Range){record->move.to, record->move.to + record->move.size}, moment);
    } else if (record->kind == RECORD_LINES && size >= LINES_START && size == record->size) {
        parse_lines(reader, record, bytes + LINES_START, bytes + size);
    }
}

static uint64_t parse_header(JitReader *reader, const char *bytes, size_t size)
{
    DumpHeader header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    reader->has_header = true;
    reader->has_clock = !(header.flags & DUMP_COUNTS_CYCLES);
    reader->is_broken = header.magic != DUMP_MAGIC || header.size < sizeof header;
    return header.size;
}

uint64_t jitdump_parse(JitReader *reader, const char *bytes, size_t size)
{
    enum { PREFIX_SIZE = offsetof(DumpRecord, load) };
    int64_t now_ns = clock_now_ns();
    uint64_t at = reader->has_header ? 0 : parse_header(reader, bytes, size);
    while (reader->has_header && !reader->is_broken && at + PREFIX_SIZE <= size) {
        DumpRecord record = {};
        memcpy(&record, bytes + at, MIN(sizeof record, size - at));
        reader->is_broken = record.size < PREFIX_SIZE;
        if (size - at < MIN(record.size, JIT_CHUNK_SIZE))
            break;
        parse_record(reader, &record, bytes + at, MIN(record.size, size - at), now_ns);
        at += record.size;
    }
    return at;
}
