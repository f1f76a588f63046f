#include "query/reader.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/identity.h"
#include "base/signals.h"
#include "query/reading.h"
#include "query/system.h"
#include "store/file.h"

#include <string.h>

/* Ids are dense, but for those that an experiment skips or that a flight recorder has dropped. */
enum {
    MAX_ID_GAP = 1 << 20,
    MAX_IDS = 1 << 26,
    MAX_NODES = 1 << 28,
    CHECK_INTERRUPT_EVERY = 1 << 8
};

void interned_init(Interned *interned)
{
    GHashTable **by_text[] = {&interned->modules, &interned->functions, &interned->places};
    for (size_t i = 0; i < G_N_ELEMENTS(by_text); i++)
        *by_text[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    interned->nodes = g_hash_table_new(hash_wide_key, nullptr);
}

void interned_clear(Interned *interned)
{
    g_hash_table_unref(interned->modules);
    g_hash_table_unref(interned->functions);
    g_hash_table_unref(interned->places);
    g_hash_table_unref(interned->nodes);
}

/*
 * The index of the element under `key`, which is taken over; `element` is added if there is none.
 */
static uint32_t intern(GHashTable *table, char *key, GArray *array, const void *element)
{
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
    if (index) {
        g_free(key);
        return index;
    }
    g_hash_table_insert(table, key, GUINT_TO_POINTER(array->len));
    return g_array_append_vals(array, element, 1)->len - 1;
}

static const char *text(Reader *reader, sqlite3_stmt *row, int column)
{
    return g_string_chunk_insert_const(reader->profile->strings,
                                       (const char *)sqlite3_column_text(row, column) ?: "");
}

/*
 * Bounds the memory that a damaged id can claim. A flight recorder may have dropped any number of
 * rows, but never gives a row an id above its serial, which is the last column.
 */
static bool has_plausible_id(const Reader *reader, sqlite3_stmt *row)
{
    int64_t id = number(row, 0), serial = number(row, sqlite3_column_count(row) - 1);
    return id >= 1 && id <= MAX_IDS && (id <= reader->row_number + MAX_ID_GAP || id <= serial);
}

/* Makes room for the row whose id is in column 0. Rows come in order, so each id is new. */
static void *new_slot(const Reader *reader, GArray *map, sqlite3_stmt *row)
{
    int64_t id = number(row, 0);
    if (id < map->len || !has_plausible_id(reader, row))
        return nullptr;
    g_array_set_size(map, (guint)id + 1);
    return map->data + (size_t)id * g_array_get_element_size(map);
}

/* For the tables whose ids come in any order. */
static bool define(const Reader *reader, GArray *map, sqlite3_stmt *row, uint32_t index)
{
    int64_t id = number(row, 0);
    if (!has_plausible_id(reader, row) || (id < map->len && g_array_index(map, uint32_t, id)))
        return false;
    g_array_set_size(map, MAX(map->len, (guint)id + 1));
    g_array_index(map, uint32_t, id) = index;
    return true;
}

static bool read_fact(Reader *reader, sqlite3_stmt *row)
{
    g_hash_table_insert(reader->recording->facts, (gpointer)text(reader, row, 0),
                        (gpointer)text(reader, row, 1));
    return true;
}

static bool read_period(Reader *reader, sqlite3_stmt *row)
{
    Interval period = {number(row, 0), number(row, 1)};
    bool in_order = period.start_us >= recording_extent(reader->recording).end_us &&
                    period.end_us >= period.start_us;
    g_array_append_val(reader->recording->periods, period);
    return in_order && is_time(period.end_us);
}

static bool read_mark(Reader *reader, sqlite3_stmt *row)
{
    Mark mark = {number(row, 0), text(reader, row, 1)};
    g_array_append_val(reader->recording->marks, mark);
    return is_time(mark.at_us);
}

static bool read_process(Reader *reader, sqlite3_stmt *row)
{
    ProcessInfo process = {(pid_t)number(row, 1), text(reader, row, 2), text(reader, row, 3)};
    return define(reader, reader->processes, row,
                  g_array_append_val(reader->profile->processes, process)->len - 1);
}

static int64_t amount_at(sqlite3_stmt *row, int column)
{
    int64_t amount = number(row, column);
    return CLAMP(amount, 0, MAX_TOTAL_US / 64);
}

static bool read_metric(Reader *reader, sqlite3_stmt *row)
{
    MetricInfo metric = {0,
                         text(reader, row, 2),
                         text(reader, row, 8),
                         amount_at(row, 3),
                         amount_at(row, 4),
                         number(row, 5),
                         amount_at(row, 6),
                         count_at(row, 7)};
    while (metric.kind < METRIC_KINDS &&
           strcmp(metric_kind_names[metric.kind], text(reader, row, 1)) != 0)
        metric.kind++;
    return metric.kind < METRIC_KINDS &&
           define(reader, reader->metrics, row,
                  g_array_append_val(reader->profile->metrics, metric)->len - 1);
}

static bool read_thread(Reader *reader, sqlite3_stmt *row)
{
    Thread thread = {.tid = (pid_t)number(row, 2), .name = text(reader, row, 3)};
    thread.role = role_from_name(text(reader, row, 5));
    bool valid = define(reader, reader->threads, row, reader->profile->threads->len) &&
                 resolve(reader->processes, number(row, 1), &thread.process) &&
                 resolve(reader->threads, number(row, 4), &thread.first);
    g_array_append_val(reader->profile->threads, thread);
    return valid && thread.first;
}

static bool read_module(Reader *reader, sqlite3_stmt *row)
{
    Module module = {.path = text(reader, row, 1), .identity = text(reader, row, 2)};
    module.build_id = identity_build_id(module.identity);
    module.name = strrchr(module.path, '/') ? strrchr(module.path, '/') + 1 : module.path;
    module.quality = (NameQuality)CLAMP(number(row, 3), NAMES_NONE, NAMES_DEBUG);
    char *key = g_strconcat(module.identity, " ", module.path, nullptr);
    return define(reader, reader->modules, row,
                  intern(reader->interned->modules, key, reader->profile->modules, &module));
}

static bool read_name(Reader *reader, sqlite3_stmt *row)
{
    const char **slot = new_slot(reader, reader->names, row);
    if (slot)
        *slot = text(reader, row, 1);
    return slot != nullptr;
}

static bool read_frame(Reader *reader, sqlite3_stmt *row)
{
    FrameRow *frame = new_slot(reader, reader->frames, row);
    if (!frame)
        return false;
    *frame =
        (FrameRow){.address = (uint64_t)number(row, 2), .function_start = (uint64_t)number(row, 3)};
    return resolve(reader->modules, number(row, 1), &frame->module);
}

static void add_place(Reader *reader, FrameRow *frame, const char *name, const char *file, int line)
{
    Profile *profile = reader->profile;
    const Module *module = profile_module(profile, frame->module);
    CodeOwner owner = frame->module && !is_standard_template(name ?: "", file ?: "")
                          ? code_owner(module->name, name ?: "")
                          : CODE_SYSTEM;
    Function function = {name, frame->module, owner == CODE_OWN, owner == CODE_RUNTIME,
                         name == nullptr};
    if (!name) {
        g_autofree char *made = g_strdup_printf("%s+0x%lx", module->name, frame->function_start);
        function.name =
            frame->address ? g_string_chunk_insert_const(profile->strings, made) : module->name;
    }
    /* By the module's name, so that two builds of a program have the same functions. */
    uint32_t index =
        intern(reader->interned->functions, g_strconcat(module->name, "/", function.name, nullptr),
               profile->functions, &function);
    Place place = {index, file ?: "", line, frame->address, frame->place_count > 0};
    char *key = g_strdup_printf("%x %x %lx %x %x %p", index, frame->module, frame->address,
                                frame->place_count, line, (const void *)file);
    index = intern(reader->interned->places, key, profile->places, &place);
    if (frame->place_count++ == 0)
        frame->first_place = reader->chains->len;
    g_array_append_val(reader->chains, index);
}

static FrameRow *frame_at(const Reader *reader, int64_t id)
{
    return id > 0 && id < reader->frames->len ? &g_array_index(reader->frames, FrameRow, id)
                                              : nullptr;
}

static const char *name_at(const Reader *reader, int64_t id)
{
    return id > 0 && id < reader->names->len ? g_array_index(reader->names, const char *, id)
                                             : nullptr;
}

static bool read_location(Reader *reader, sqlite3_stmt *row)
{
    FrameRow *frame = frame_at(reader, number(row, 0));
    if (!frame ||
        (frame->place_count && frame->first_place + frame->place_count != reader->chains->len))
        return false;
    add_place(reader, frame, name_at(reader, number(row, 1)), name_at(reader, number(row, 2)),
              (int)number(row, 3));
    return true;
}

static uint32_t intern_node(Reader *reader, uint32_t parent, uint32_t place)
{
    Profile *profile = reader->profile;
    gpointer key = hash_pair_key(parent, place);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(reader->interned->nodes, key));
    if (index)
        return index;
    const Function *function = profile_function(profile, profile_place(profile, place)->function);
    const Node *above = profile_node(profile, parent);
    Node node = {parent, place, function->is_own ? profile->nodes->len : above->own,
                 function->is_runtime ? profile->nodes->len : above->runtime,
                 parent ? above->is_incomplete : strcmp(function->name, INCOMPLETE_NAME) == 0};
    g_hash_table_insert(reader->interned->nodes, key, GUINT_TO_POINTER(profile->nodes->len));
    return g_array_append_val(profile->nodes, node)->len - 1;
}

static bool read_stack(Reader *reader, sqlite3_stmt *row)
{
    uint32_t node = 0;
    FrameRow *frame = frame_at(reader, number(row, 2));
    if (!frame || !resolve(reader->nodes, number(row, 1), &node) ||
        reader->profile->nodes->len > MAX_NODES)
        return false;
    if (!frame->place_count)
        add_place(reader, frame, nullptr, nullptr, 0);
    for (uint32_t i = 0; i < frame->place_count; i++)
        node = intern_node(reader, node,
                           g_array_index(reader->chains, uint32_t, frame->first_place + i));
    return define(reader, reader->nodes, row, node);
}

static const char *variable_name(Reader *reader, FrameRow *frame)
{
    if (!frame || !frame->place_count)
        return "";
    const Place *place =
        profile_place(reader->profile, g_array_index(reader->chains, uint32_t, frame->first_place));
    return profile_function(reader->profile, place->function)->name;
}

static bool read_wait(Reader *reader, sqlite3_stmt *row)
{
    Wait wait = {.syscall = text(reader, row, 1),
                 .kind = wait_kind_from_name(text(reader, row, 2)),
                 .address = (uint64_t)number(row, 3),
                 .variable = variable_name(reader, frame_at(reader, number(row, 4))),
                 .object = text(reader, row, 5),
                 .is_timed = number(row, 6),
                 .other = (pid_t)number(row, 8),
                 .other_is_gone = number(row, 9)};
    return resolve(reader->threads, number(row, 7), &wait.holder) &&
           define(reader, reader->waits, row,
                  g_array_append_val(reader->profile->waits, wait)->len - 1);
}

bool reader_each_row(Reader *reader, const char *table, const char *sql,
                     bool (*read)(Reader *, sqlite3_stmt *), GError **error)
{
    g_autoptr(sqlite3_stmt) row = nullptr;
    int result = sqlite3_prepare_v2(reader->db, sql, -1, &row, nullptr);
    for (int64_t count = 1; row && (result = sqlite3_step(row)) == SQLITE_ROW; count++) {
        reader->row_number = count;
        if (!read(reader, row))
            return fail(error, "%s is damaged: row %ld of its table '%s' makes no sense",
                        reader->path, count, table);
        if (count % CHECK_INTERRUPT_EVERY == 0 && signals_pending())
            return fail(error, "interrupted");
    }
    return experiment_check_scan(reader->db, result, reader->path, error);
}

Reader *reader_open(const char *path, Profile *profile, Interned *interned, bool only_outline,
                    GError **error)
{
    enum { OUTLINE_TABLES = 5 };
    static const struct {
        const char *table, *columns, *order;
        bool (*read)(Reader *, sqlite3_stmt *);
    } tables[] = {
        {"fact", "key, value", "key", read_fact},
        {"period", "start_us, end_us", "start_us", read_period},
        {"mark", "at_us, name", "at_us", read_mark},
        {"process", "id, pid, name, command", "serial", read_process},
        {"metric", "id, kind, name, total, sampled, is_estimate, partial_us, cost_ns, note", "id",
         read_metric},
        {"thread", "id, process, tid, name, first, role", "serial", read_thread},
        {"module", "id, path, build_id, names", "id", read_module},
        {"name", "id, text", "id", read_name},
        {"frame", "id, module, address, function_start", "id", read_frame},
        {"location", "frame, function, file, line", "frame, depth", read_location},
        {"stack", "id, parent, frame", "serial", read_stack},
        {"wait",
         "id, syscall, kind, address, variable, object, is_timed, holder, other, other_is_gone",
         "serial", read_wait},
    };
    Recording recording = {
        g_string_chunk_insert(profile->strings, path), g_hash_table_new(g_str_hash, g_str_equal),
        g_array_new(FALSE, FALSE, sizeof(Interval)), g_array_new(FALSE, FALSE, sizeof(Mark))};
    g_array_append_val(profile->recordings, recording);

    g_autoptr(Reader) reader = g_new(Reader, 1);
    *reader = (Reader){
        .path = recording.path,
        .db = experiment_open(path, error),
        .profile = profile,
        .interned = interned,
        .recording = &g_array_index(profile->recordings, Recording, profile->recordings->len - 1),
        .names = g_array_new(FALSE, TRUE, sizeof(const char *)),
        .frames = g_array_new(FALSE, TRUE, sizeof(FrameRow)),
    };
    GArray **maps[] = {&reader->modules, &reader->processes, &reader->threads, &reader->nodes,
                       &reader->waits,   &reader->chains,    &reader->metrics};
    for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
        *maps[i] = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    for (size_t i = 0; i < (only_outline ? OUTLINE_TABLES : G_N_ELEMENTS(tables)); i++) {
        g_autofree char *sql =
            g_strdup_printf("SELECT %s, %s FROM %s ORDER BY %s", tables[i].columns,
                            g_str_equal(tables[i].order, "serial") ? "serial" : "0",
                            tables[i].table, tables[i].order);
        if (!reader->db || !reader_each_row(reader, tables[i].table, sql, tables[i].read, error))
            return nullptr;
    }
    return g_steal_pointer(&reader);
}

void reader_free(Reader *reader)
{
    GArray *arrays[] = {reader->modules, reader->processes, reader->threads,
                        reader->nodes,   reader->waits,     reader->names,
                        reader->frames,  reader->chains,    reader->metrics};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    sqlite3_close(reader->db);
    g_free(reader);
}
