#include "import/import.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/path.h"
#include "import/infer.h"
#include "import/log.h"
#include "store/block.h"
#include "store/file.h"
#include "store/output_file.h"

#include <errno.h>
#include <string.h>

/* Within what a reader accepts: nearly nine years. */
constexpr int64_t MAX_TIME_US = INT64_C(1) << 48;

typedef struct {
    Writer *writer;
    int64_t given_us, sample_us;
    GHashTable *modules, *frames, *threads, *waits; /* ids, by a text that describes each */
    GHashTable *stacks;                             /* ids, by parent and frame */
    GHashTable *first_threads;                      /* ids, by tid */
    GHashTable *swept;                              /* the tids of the sweep in hand */
    GString *key;
    GArray *spans;
    int64_t sweep_us, end_us;
    bool has_inferred;
} Importer;

/* Gives the id for the importer's `key`, and tells whether its row is still to be written. */
static bool is_new(Importer *importer, GHashTable *table, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(table, importer->key->str));
    if (*id)
        return false;
    *id = g_hash_table_size(table) + 1;
    g_hash_table_insert(table, g_strdup(importer->key->str), GUINT_TO_POINTER(*id));
    return true;
}

static uint32_t put_module(Importer *importer, const char *path)
{
    uint32_t id = 0;
    g_string_assign(importer->key, path ?: "");
    if (path && is_new(importer, importer->modules, &id))
        WRITE(importer->writer, PUT_MODULE, NUMBER(id), TEXT(path), TEXT(""));
    return id;
}

static uint32_t put_frame(Importer *importer, const LogFrame *frame)
{
    Writer *writer = importer->writer;
    uint32_t id = 0, module = put_module(importer, frame->module);
    /* A reader tells a function's places apart by address, and gdb gives none for some. */
    uint64_t address = frame->address ?: (uint64_t)frame->line;
    g_string_assign(importer->key, frame->name);
    if (address || module)
        g_string_append_printf(importer->key, "\n%x %lx", module, address);
    if (is_new(importer, importer->frames, &id)) {
        WRITE(writer, PUT_FRAME, NUMBER(id), NUMBER(module), NUMBER(address), NUMBER(address));
        WRITE(writer, PUT_LOCATION, NUMBER(id), NUMBER(0), NUMBER(writer_name(writer, frame->name)),
              NUMBER(writer_name(writer, frame->file)), NUMBER(frame->line));
    }
    return id;
}

static uint32_t put_stack(Importer *importer, const LogFrame *frames, guint count)
{
    uint32_t id = 0;
    while (count--) {
        uint32_t parent = id, frame = put_frame(importer, &frames[count]);
        id = GPOINTER_TO_UINT(g_hash_table_lookup(importer->stacks, hash_pair_key(parent, frame)));
        if (id)
            continue;
        id = g_hash_table_size(importer->stacks) + 1;
        g_hash_table_insert(importer->stacks, hash_pair_key(parent, frame), GUINT_TO_POINTER(id));
        WRITE(importer->writer, PUT_STACK, NUMBER(id), NUMBER(id), NUMBER(parent), NUMBER(frame));
    }
    return id;
}

static uint32_t put_thread(Importer *importer, const LogStack *stack)
{
    uint32_t id = 0;
    g_string_printf(importer->key, "%d %s", stack->tid, stack->thread);
    if (is_new(importer, importer->threads, &id)) {
        gpointer tid = GINT_TO_POINTER(stack->tid);
        gpointer first = g_hash_table_lookup(importer->first_threads, tid) ?: GUINT_TO_POINTER(id);
        g_hash_table_insert(importer->first_threads, tid, first);
        WRITE(importer->writer, PUT_THREAD, NUMBER(id), NUMBER(id), NUMBER(1), NUMBER(stack->tid),
              TEXT(*stack->thread ? stack->thread : "[unknown]"), NUMBER(GPOINTER_TO_UINT(first)));
    }
    return id;
}

static uint32_t put_wait(Importer *importer, Inference wait)
{
    uint32_t id = 0;
    g_string_printf(importer->key, "%d %s", wait.kind, wait.syscall);
    if (is_new(importer, importer->waits, &id))
        WRITE(importer->writer, PUT_WAIT, NUMBER(id), NUMBER(id), TEXT(wait.syscall),
              TEXT(wait_kind_name(wait.kind)), NUMBER(0), NUMBER(0), TEXT(""), NUMBER(0), NUMBER(0),
              NUMBER(0), NUMBER(0));
    return id;
}

/* The state of a leaf such as `export folded --states` adds; STATE_COUNT for any other. */
static ThreadState stated_by(const LogFrame *leaf)
{
    for (ThreadState state = 0; *leaf->name == '[' && state < STATE_COUNT; state++) {
        g_autofree char *label = g_strdup_printf("[%s]", state_names[state]);
        if (strcmp(leaf->name, label) == 0)
            return state;
    }
    return STATE_COUNT;
}

static StoredSpan describe_stack(Importer *importer, const LogStack *stack)
{
    const LogFrame *frames = (const LogFrame *)stack->frames->data;
    guint count = stack->frames->len;
    StoredSpan span = {put_thread(importer, stack), .state = stated_by(frames)};
    if (span.state != STATE_COUNT && count > 1) {
        span.stack = put_stack(importer, frames + 1, count - 1);
        return span;
    }
    Inference wait = infer_wait(frames, count);
    span.stack = put_stack(importer, frames, count);
    span.state = wait.syscall ? wait_kind_state(wait.kind) : STATE_RUNNING;
    span.wait = wait.syscall ? put_wait(importer, wait) : 0;
    importer->has_inferred = true;
    return span;
}

static void end_sweep(Importer *importer)
{
    g_hash_table_remove_all(importer->swept);
    importer->sweep_us = importer->end_us;
}

static void flush_spans(Importer *importer)
{
    if (importer->spans->len)
        block_write(importer->writer, importer->spans);
    g_array_set_size(importer->spans, 0);
}

/* A sweep ends when a thread comes again. Counted stacks are all one thread's, end to end. */
static bool add_stack(const LogStack *stack, void *data, GError **error)
{
    Importer *importer = data;
    int64_t sample_us = importer->given_us ?: stack->kind == LOG_FOLDED ? 1 : US_PER_S;
    if (importer->sample_us && importer->sample_us != sample_us)
        return fail(error, "folded stacks count microseconds and the other logs count samples; if "
                           "all count samples, say what one weighs with --sample");
    importer->sample_us = sample_us;
    if (g_hash_table_contains(importer->swept, GINT_TO_POINTER(stack->tid)))
        end_sweep(importer);
    g_hash_table_add(importer->swept, GINT_TO_POINTER(stack->tid));
    if (stack->count > (MAX_TIME_US - importer->sweep_us) / sample_us)
        return fail(error, "the counts add up to more than the limit of %ld",
                    MAX_TIME_US / sample_us);
    StoredSpan span = describe_stack(importer, stack);
    span.start_us = importer->sweep_us;
    span.length_us = stack->count * sample_us;
    importer->end_us = MAX(importer->end_us, span.start_us + span.length_us);
    if (g_array_append_val(importer->spans, span)->len == BLOCK_SPANS)
        flush_spans(importer);
    return true;
}

static bool add_log(Importer *importer, const char *path, GError **error)
{
    end_sweep(importer);
    if (strcmp(path, "-") == 0) {
        clearerr(stdin);
        return output_check_input(fileno(stdin), error) &&
               log_read(stdin, "standard input", add_stack, importer, error);
    }
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && experiment_is_at(path))
        return fail(error, "%s is an experiment, not a log; give it with -e, or `open` it", path);
    FILE *in = fopen(path, "re");
    if (!in)
        return fail(error, "cannot open %s: %s", path, g_strerror(errno));
    bool done =
        output_check_input(fileno(in), error) && log_read(in, path, add_stack, importer, error);
    fclose(in);
    return done;
}

static void put_facts(Importer *importer, char *const *logs)
{
    Writer *writer = importer->writer;
    g_autofree char *all = g_strjoinv(" ", (char **)logs), *name = g_path_get_basename(*logs);
    WRITE(writer, PUT_PROCESS, NUMBER(1), NUMBER(1), NUMBER(0),
          TEXT(g_str_equal(name, "-") ? "standard input" : name), TEXT(all));
    WRITE(writer, PUT_PERIOD, NUMBER(0), NUMBER(importer->end_us));
    WRITE(writer, PUT_FACT, TEXT("version"), TEXT(DWELL_VERSION));
    WRITE(writer, PUT_FACT, TEXT("imported_sample_us"), NUMBER(importer->sample_us));
    WRITE(writer, PUT_FACT, TEXT("states_inferred"), NUMBER(importer->has_inferred));
    WRITE(writer, PUT_FACT, TEXT("ticks"), NUMBER(importer->end_us / MAX(importer->sample_us, 1)));
    WRITE(writer, PUT_FACT, TEXT("sampled_ns"), NUMBER(importer->end_us * NS_PER_US));
}

static GHashTable *new_table_by_text()
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

bool import_logs(char *const *logs, const char *path, int64_t sample_us, GError **error)
{
    Writer *writer = writer_open(path, error);
    if (!writer)
        return false;
    g_autoptr(GHashTable) modules = new_table_by_text(), frames = new_table_by_text(),
                          threads = new_table_by_text(), waits = new_table_by_text(),
                          stacks = g_hash_table_new(hash_wide_key, nullptr),
                          first_threads = g_hash_table_new(nullptr, nullptr),
                          swept = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GString) key = g_string_new(nullptr);
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(StoredSpan));
    Importer importer = {writer, sample_us,     0,     modules, frames, threads, waits,
                         stacks, first_threads, swept, key,     spans};
    bool done = true;
    g_auto(GStrv) unique_logs = path_remove_duplicates(logs);
    for (char *const *log = unique_logs; done && *log; log++)
        done = add_log(&importer, *log, error);
    flush_spans(&importer);
    put_facts(&importer, logs);
    done = done && (writer_commit(writer) || fail(error, "cannot write %s: %s", path,
                                                  writer_failure(writer) ?: "it is locked"));
    writer_close(writer);
    return done;
}
