/* What reader.c, which reads the tables, shares with spans.c. */
#pragma once

#include "query/reader.h"

/* Above any real recording, and low enough that sums cannot overflow. */
constexpr int64_t MAX_TIME_US = INT64_C(1) << 49;
constexpr int64_t MAX_TOTAL_US = INT64_C(1) << 62;

typedef struct {
    uint32_t module;
    uint64_t address, function_start;
    uint32_t first_place, place_count; /* in the reader's `chains` */
} FrameRow;

struct Reader {
    const char *path;
    sqlite3 *db;
    Profile *profile;
    Interned *interned;
    Recording *recording;
    /* From the file's ids to the profile's indexes. */
    GArray *modules, *processes, *threads, *nodes, *waits, *metrics;
    GArray *names;      /* of const char * */
    GArray *frames;     /* of FrameRow */
    GArray *chains;     /* of places: each frame's, the outermost first */
    int64_t row_number; /* within the table being read, from 1 */
    int64_t total_us;
    Interval kept; /* what lies outside does not count */
    const char *metric_name;
    uint32_t metric; /* of the spans in hand; 0 for time */
    double fraction; /* of a count, that scaling has left over */
    SpanVisitor visit;
    void *visit_data;
    bool wants_only_waits;
    const Sieve *sieve;
    double pressure_us[PRESSURE_COUNT], pressure_length_us;
};

static inline int64_t number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

/* Bounded, so that no sum overflows. */
static inline int64_t count_at(sqlite3_stmt *row, int column)
{
    int64_t count = number(row, column);
    return CLAMP(count, 0, INT32_MAX);
}

/* An id of 0 resolves to "none"; any other must have been defined. */
static inline bool resolve(const GArray *map, int64_t id, uint32_t *index)
{
    *index = id > 0 && id < map->len ? g_array_index(map, uint32_t, id) : 0;
    return id == 0 || *index;
}

static inline bool is_time(int64_t us)
{
    return us >= 0 && us < MAX_TIME_US;
}

/* `read` returns false for a row that makes no sense. */
bool reader_each_row(Reader *reader, const char *table, const char *sql,
                     bool (*read)(Reader *, sqlite3_stmt *), GError **error);
