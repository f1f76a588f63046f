/*
 * pprof's gzipped protocol buffer. Messages that follow one another read as one, so each sample,
 * location and string is written by itself as soon as it is known.
 */
#include "export/export.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "pprof.pb-c.h"
#include "report/describe.h"

#include <zlib.h>

enum { CHUNK_BYTES = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS, ZLIB_MEMORY_LEVEL = 8 };
enum { LABEL_THREAD, LABEL_TID, LABEL_STATE, LABEL_LOCK, LABEL_SYSCALL, LABEL_COUNT };

static const char *const label_keys[LABEL_COUNT] = {"thread", "tid", "state", "lock", "syscall"};

typedef struct {
    char *texts[LABEL_COUNT]; /* "" for one that does not apply */
    bool is_on_cpu;
} Labels;

typedef struct {
    uint32_t node, labels;
    int64_t weight;
} Sum;

/* Threads of one name share their samples, of which cells would have one for each thread. */
typedef struct {
    bool with_tids;
    GArray *labels, *sums;
    /* Each gives 1 + an index. */
    GHashTable *labels_by_context, *labels_by_text, *sums_by_key;
} Tally;

typedef struct {
    const Profile *profile;
    FILE *out;
    z_stream zip;
    GByteArray *pending;
    GHashTable *strings, *functions; /* that have been written, with their numbers */
    bool *is_written;                /* by place */
    uint64_t *module_ends;           /* 0 for a module that has no location */
} Encoder;

static void labels_clear(gpointer labels)
{
    for (int i = 0; i < LABEL_COUNT; i++)
        g_free(((Labels *)labels)->texts[i]);
}

static gpointer intern_labels(Tally *tally, const Profile *profile, const Context *context)
{
    const Thread *thread = profile_thread(profile, context->thread);
    const Wait *wait = profile_wait(profile, context->wait);
    Labels labels = {{g_strdup(thread->name),
                      tally->with_tids ? g_strdup_printf("%d", thread->tid) : g_strdup(""),
                      g_strdup(state_names[context->state]),
                      wait->kind ? describe_wait(profile, context) : g_strdup(""),
                      g_strdup(wait->syscall)},
                     context->state == STATE_RUNNING};
    g_autoptr(GString) key = g_string_new(nullptr);
    for (int i = 0; i < LABEL_COUNT; i++)
        g_string_append_printf(key, "%zu %s", strlen(labels.texts[i]), labels.texts[i]);
    gpointer number = g_hash_table_lookup(tally->labels_by_text, key->str);
    if (number) {
        labels_clear(&labels);
        return number;
    }
    number = GUINT_TO_POINTER(g_array_append_val(tally->labels, labels)->len);
    g_hash_table_insert(tally->labels_by_text, g_strdup(key->str), number);
    return number;
}

static void add_span(const Profile *profile, const Span *span, void *data)
{
    Tally *tally = data;
    const Context *context = &span->context;
    gpointer key = hash_pair_key(context->wait, context->thread * STATE_COUNT + context->state);
    gpointer labels = g_hash_table_lookup(tally->labels_by_context, key);
    if (!labels)
        g_hash_table_insert(tally->labels_by_context, key,
                            labels = intern_labels(tally, profile, context));
    Sum sum = {context->node, GPOINTER_TO_UINT(labels) - 1};
    key = hash_pair_key(sum.labels, sum.node);
    gpointer number = g_hash_table_lookup(tally->sums_by_key, key);
    if (!number)
        g_hash_table_insert(tally->sums_by_key, key,
                            number = GUINT_TO_POINTER(g_array_append_val(tally->sums, sum)->len));
    g_array_index(tally->sums, Sum, GPOINTER_TO_UINT(number) - 1).weight += span->length_us;
}

static void compress_pending(Encoder *encoder, int flush)
{
    uint8_t chunk[CHUNK_BYTES];
    encoder->zip.next_in = encoder->pending->data;
    encoder->zip.avail_in = encoder->pending->len;
    do {
        encoder->zip.next_out = chunk;
        encoder->zip.avail_out = sizeof chunk;
        deflate(&encoder->zip, flush);
        fwrite(chunk, 1, sizeof chunk - encoder->zip.avail_out, encoder->out);
    } while (!encoder->zip.avail_out);
    g_byte_array_set_size(encoder->pending, 0);
}

static void put_part(Encoder *encoder, Pprof__Profile part)
{
    guint at = encoder->pending->len;
    g_byte_array_set_size(encoder->pending, at + (guint)pprof__profile__get_packed_size(&part));
    pprof__profile__pack(&part, encoder->pending->data + at);
    if (encoder->pending->len >= CHUNK_BYTES)
        compress_pending(encoder, Z_NO_FLUSH);
}

#define MESSAGE(Type, type, ...)                                                                   \
    ((Pprof__##Type){PROTOBUF_C_MESSAGE_INIT(&pprof__##type##__descriptor), __VA_ARGS__})
#define PUT(encoder, field, item)                                                                  \
    put_part(encoder, MESSAGE(Profile, profile, .n_##field = 1, .field = (typeof(item)[]){item}))

/* `text` has to outlast the encoder. */
static int64_t put_string(Encoder *encoder, const char *text)
{
    gpointer index = nullptr;
    if (!g_hash_table_lookup_extended(encoder->strings, text, nullptr, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(encoder->strings));
        g_hash_table_insert(encoder->strings, (gpointer)text, index);
        g_autofree char *safe = text_printable(text);
        PUT(encoder, strings, (char *)safe);
    }
    return GPOINTER_TO_UINT(index);
}

/* pprof's lines have no file of their own, so a function is written once for each of its files. */
static uint64_t put_function(Encoder *encoder, const Place *place)
{
    int64_t file = put_string(encoder, place->file);
    gpointer key = hash_pair_key(place->function, (uint32_t)file);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->functions, key));
    if (!id) {
        id = g_hash_table_size(encoder->functions) + 1;
        g_hash_table_insert(encoder->functions, key, GUINT_TO_POINTER(id));
        int64_t name =
            put_string(encoder, profile_function(encoder->profile, place->function)->name);
        PUT(encoder, functions, &MESSAGE(Function, function, .id = id, .name = name, .file = file));
    }
    return id;
}

/* The node that called the compiled function which this one is, or is inlined in. */
static uint32_t real_caller(const Profile *profile, uint32_t node)
{
    while (node_place(profile, node)->is_inlined)
        node = node_parent(profile, node);
    return node_parent(profile, node);
}

static void put_location(Encoder *encoder, uint32_t leaf)
{
    const Profile *profile = encoder->profile;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t node = leaf, end = real_caller(profile, leaf); node != end;
         node = node_parent(profile, node)) {
        const Place *place = node_place(profile, node);
        Pprof__Line line =
            MESSAGE(Line, line, .function = put_function(encoder, place), .number = place->line);
        g_ptr_array_add(lines, g_memdup2(&line, sizeof line));
    }
    Pprof__Location location =
        MESSAGE(Location, location, .id = profile_node(profile, leaf)->place,
                .mapping = node_function(profile, leaf)->module,
                .address = node_place(profile, leaf)->address, .n_lines = lines->len,
                .lines = (Pprof__Line **)lines->pdata);
    PUT(encoder, locations, &location);
    uint64_t *end = &encoder->module_ends[location.mapping];
    *end = MAX(*end, MIN(location.address, UINT64_MAX - 1) + 1);
    encoder->is_written[location.id] = true;
}

static void put_sample(Encoder *encoder, const Sum *sum, const Labels *labels, uint64_t *locations)
{
    const Profile *profile = encoder->profile;
    Pprof__Label all[LABEL_COUNT], *given[LABEL_COUNT];
    int64_t values[] = {sum->weight, labels->is_on_cpu ? sum->weight : 0};
    Pprof__Sample sample =
        MESSAGE(Sample, sample, .locations = locations, .labels = given,
                .n_values = profile->metric ? 1 : G_N_ELEMENTS(values), .values = values);
    for (uint32_t node = sum->node; node; node = real_caller(profile, node)) {
        uint32_t place = profile_node(profile, node)->place;
        if (!encoder->is_written[place])
            put_location(encoder, node);
        locations[sample.n_locations++] = place;
    }
    for (int i = 0; i < LABEL_COUNT; i++) {
        if (!*labels->texts[i])
            continue;
        all[i] = MESSAGE(Label, label, .key = put_string(encoder, label_keys[i]));
        all[i].text = put_string(encoder, labels->texts[i]);
        given[sample.n_labels++] = &all[i];
    }
    PUT(encoder, samples, &sample);
}

/* Each claims to be fully named, or pprof would open the path on the reader's machine. */
static void put_mappings(Encoder *encoder)
{
    for (uint32_t i = 1; i < encoder->profile->modules->len; i++) {
        if (!encoder->module_ends[i])
            continue;
        const Module *module = profile_module(encoder->profile, i);
        Pprof__Mapping mapping = MESSAGE(Mapping, mapping, .id = i, .end = encoder->module_ends[i],
                                         .has_functions = true, .has_files = true,
                                         .has_lines = true, .has_inlines = true);
        mapping.path = put_string(encoder, module->path);
        mapping.build_id = put_string(encoder, module->build_id);
        PUT(encoder, mappings, &mapping);
    }
}

static int64_t as_ns(int64_t us)
{
    return us < INT64_MAX / NS_PER_US ? us * NS_PER_US : 0;
}

static void put_heading(Encoder *encoder)
{
    put_string(encoder, "");
    const char *metric = encoder->profile->metric;
    int64_t unit = put_string(encoder, metric ? "count" : "microseconds"),
            first = put_string(encoder, metric ?: "wall");
    PUT(encoder, measures, &MESSAGE(Measure, measure, .name = first, .unit = unit));
    if (!metric) {
        int64_t cpu = put_string(encoder, "cpu");
        PUT(encoder, measures, &MESSAGE(Measure, measure, .name = cpu, .unit = unit));
    }
    int64_t start_us = recording_number(profile_recording(encoder->profile, 0), "started_unix_us");
    put_part(encoder,
             MESSAGE(Profile, profile, .start_unix_ns = as_ns(start_us),
                     .length_ns = as_ns(encoder->profile->elapsed_us), .default_measure = first));
}

static bool encode(const Profile *profile, const Tally *tally, FILE *out, GError **error)
{
    g_autoptr(GByteArray) pending = g_byte_array_new();
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(hash_wide_key, nullptr);
    g_autofree bool *is_written = g_new0(bool, profile->places->len);
    g_autofree uint64_t *module_ends = g_new0(uint64_t, profile->modules->len);
    g_autofree uint64_t *locations = g_new(uint64_t, profile->nodes->len);
    Encoder encoder = {profile, out, {0}, pending, strings, functions, is_written, module_ends};
    if (deflateInit2(&encoder.zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(error, "cannot compress: out of memory");
    put_heading(&encoder);
    for (guint i = 0; i < tally->sums->len; i++) {
        const Sum *sum = &g_array_index(tally->sums, Sum, i);
        put_sample(&encoder, sum, &g_array_index(tally->labels, Labels, sum->labels), locations);
    }
    put_mappings(&encoder);
    compress_pending(&encoder, Z_FINISH);
    deflateEnd(&encoder.zip);
    return true;
}

static Profile *write_pprof(const ExportJob *job, FILE *out, GError **error)
{
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Labels));
    g_array_set_clear_func(labels, labels_clear);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(Sum));
    g_autoptr(GHashTable) by_context = g_hash_table_new(hash_wide_key, nullptr);
    g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) by_key = g_hash_table_new(hash_wide_key, nullptr);
    Tally tally = {job->with_threads, labels, sums, by_context, by_text, by_key};
    g_autoptr(Profile) profile = query_run_reading(job->paths, job->filter, QUERY_STACKS,
                                                   &(SpanReader){nullptr, add_span, &tally}, error);
    return profile && encode(profile, &tally, out, error) ? g_steal_pointer(&profile) : nullptr;
}

const ExportFormat export_pprof = {"pprof", LIST(".pb.gz", ".pprof"), true, write_pprof,
                                   LIST("threads")};
