/* Adding rows to an experiment. A Writer belongs to one thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Writer Writer;

/* What can be written. writer.c has the columns of each. */
typedef enum {
    PUT_FACT,
    PUT_PERIOD,
    PUT_MARK,
    PUT_PROCESS,
    PUT_THREAD,
    PUT_MODULE,
    SET_MODULE_NAMES,
    PUT_FRAME,
    PUT_NAME,
    PUT_LOCATION,
    DROP_LOCATIONS,
    PUT_STACK,
    PUT_WAIT,
    PUT_BLOCK,
    PUT_METRIC,
    PUT_COUNT_BLOCK,
    PUT_OPEN_SPAN,
    DROP_OPEN_SPAN,
    PUT_USAGE,
    PUT_PRESSURE,
    PUT_PHASE,
    PUT_SWEEP,
    DROP_SWEEPS_FROM,
    DROP_PROCESS,
    DROP_THREAD,
    DROP_STACK,
    DROP_WAIT,
    PUT_SOURCE,
    PUT_CODE,
    PUT_CODE_NOTE,
    STATEMENT_COUNT
} Statement;

typedef struct {
    const char *text; /* nullptr for a number */
    int64_t number;   /* with text: 0, or else it is that many bytes of anything */
} Value;

#define NUMBER(n) ((Value){nullptr, (int64_t)(n)})
#define BYTES(bytes, size) ((Value){(const char *)(bytes), (int64_t)(size)})
#define TEXT(t) value_of_text(t)

static inline Value value_of_text(const char *text)
{
    return (Value){text ? text : "", 0};
}

/* The file exists already. If it is empty, it is given the schema. */
Writer *writer_open(const char *path, GError **error);

/* The same for a recording, which others may read meanwhile. writer_commit never waits for them. */
Writer *writer_open_live(const char *path, GError **error);

/* Before PUT_SOURCE, PUT_CODE and PUT_CODE_NOTE. */
void writer_begin_archive(Writer *writer);

/* Commits, and closes. */
void writer_close(Writer *writer);

/* After a failure this does nothing, so that the file stays as it was at the last commit. */
void writer_run(Writer *writer, Statement statement, const Value *values, size_t count);
#define WRITE(writer, statement, ...)                                                              \
    writer_run(writer, statement, (Value[]){__VA_ARGS__},                                          \
               sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))

/* The id of a function's or a file's name, which is added if it is new; 0 for nullptr. */
int64_t writer_name(Writer *writer, const char *text);

/* Drops the time before `at_us`, but not the stacks, waits and threads that it refers to. */
void writer_drop_before(Writer *writer, int64_t at_us);

/* The bytes of the file that are in use. */
int64_t writer_size(Writer *writer);
/* A write that would grow the file past this fails. 0 lifts the limit. */
void writer_set_limit(Writer *writer, int64_t bytes);
/* Commits, and rewrites the file so that nothing is left of what has been dropped. */
bool writer_compact(Writer *writer);

/* False if it failed, or if a reader was in the way; then the rows are kept for the next try. */
bool writer_commit(Writer *writer);

/* Why nothing more is written; nullptr while all is well. */
const char *writer_failure(const Writer *writer);
