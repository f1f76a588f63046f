#include "record/stacks.h"

#include "base/hash.h"
#include "store/schema.h"

struct Stacks {
    Writer *writer;
    Namer *namer;
    unsigned experiment;
    GHashTable *modules;   /* Image -> 1 + the NameQuality written for it */
    GArray *frames;        /* Site id -> row */
    GHashTable *labels;    /* literal -> row */
    GHashTable *stacks;    /* (parent, frame) -> row */
    GHashTable *variables; /* (image, address) -> row */
    Rows rows;
    uint32_t frame_count;
};

Stacks *stacks_new(Writer *writer, Namer *namer, unsigned experiment)
{
    Stacks *stacks = g_new(Stacks, 1);
    *stacks = (Stacks){.writer = writer,
                       .namer = namer,
                       .experiment = experiment,
                       .modules = g_hash_table_new(nullptr, nullptr),
                       .frames = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                       .labels = g_hash_table_new(g_str_hash, g_str_equal),
                       .variables = g_hash_table_new(hash_wide_key, nullptr),
                       .stacks = g_hash_table_new(hash_wide_key, nullptr)};
    rows_init(&stacks->rows, DROP_STACK, nullptr);
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    g_hash_table_unref(stacks->modules);
    g_array_unref(stacks->frames);
    g_hash_table_unref(stacks->labels);
    g_hash_table_unref(stacks->stacks);
    g_hash_table_unref(stacks->variables);
    rows_clear(&stacks->rows);
    g_free(stacks);
}

static uint32_t label_frame(Stacks *stacks, const char *label)
{
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->labels, label));
    if (row)
        return row;
    row = ++stacks->frame_count;
    g_hash_table_insert(stacks->labels, (gpointer)label, GUINT_TO_POINTER(row));
    WRITE(stacks->writer, PUT_FRAME, NUMBER(row), NUMBER(0), NUMBER(0), NUMBER(0));
    int64_t name = writer_name(stacks->writer, label);
    WRITE(stacks->writer, PUT_LOCATION, NUMBER(row), NUMBER(0), NUMBER(name), NUMBER(0), NUMBER(0));
    return row;
}

static uint32_t add_address(Stacks *stacks, const Image *image, uint64_t address, uint64_t start)
{
    if (!g_hash_table_contains(stacks->modules, image)) {
        g_hash_table_insert(stacks->modules, (gpointer)image, nullptr);
        WRITE(stacks->writer, PUT_MODULE, NUMBER(image->id), TEXT(image->path),
              TEXT(image->identity));
    }
    uint32_t row = ++stacks->frame_count;
    WRITE(stacks->writer, PUT_FRAME, NUMBER(row), NUMBER(image->id), NUMBER(address),
          NUMBER(start));
    if (image->elf)
        namer_ask(stacks->namer, &(NameJob){.image = image,
                                            .address = address,
                                            .function_start = start,
                                            .row = row,
                                            .experiment = stacks->experiment});
    return row;
}

static uint32_t add_frame(Stacks *stacks, const Site *site)
{
    if (site->is_signal_return)
        return label_frame(stacks, SIGNAL_HANDLER_NAME);
    uint32_t row = add_address(stacks, site->image, site->address, site->function.range.start);
    if (site->names)
        write_locations(stacks->writer, row, site->names);
    return row;
}

uint32_t stacks_add_variable(Stacks *stacks, const Image *image, uint64_t address)
{
    gpointer key = GSIZE_TO_POINTER(address ^ (uint64_t)image->id << 40);
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->variables, key));
    if (!row) {
        row = add_address(stacks, image, address, NOT_CODE);
        g_hash_table_insert(stacks->variables, key, GUINT_TO_POINTER(row));
    }
    return row;
}

static uint32_t *frame_slot(Stacks *stacks, const Site *site)
{
    if (site->id >= stacks->frames->len)
        g_array_set_size(stacks->frames, site->id + 1);
    return &g_array_index(stacks->frames, uint32_t, site->id);
}

static uint32_t find_child(const Stacks *stacks, uint32_t parent, uint32_t frame)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(stacks->stacks, hash_pair_key(parent, frame)));
}

static uint32_t add_child(Stacks *stacks, uint32_t parent, uint32_t frame)
{
    uint32_t row = find_child(stacks, parent, frame);
    if (row)
        return row;
    row = rows_add(&stacks->rows, parent, frame);
    g_hash_table_insert(stacks->stacks, hash_pair_key(parent, frame), GUINT_TO_POINTER(row));
    WRITE(stacks->writer, PUT_STACK, ROW_KEY(&stacks->rows, row), NUMBER(parent), NUMBER(frame));
    return row;
}

static uint32_t incomplete_root(Stacks *stacks)
{
    return add_child(stacks, 0, label_frame(stacks, INCOMPLETE_NAME));
}

static uint32_t add_site(Stacks *stacks, uint32_t parent, const Site *site)
{
    uint32_t *frame = frame_slot(stacks, site);
    if (!*frame)
        *frame = add_frame(stacks, site);
    return add_child(stacks, parent, *frame);
}

uint32_t stacks_add(Stacks *stacks, const Walk *walk, size_t depth)
{
    uint32_t row = walk->complete && depth == walk->depth ? 0 : incomplete_root(stacks);
    while (depth--)
        row = add_site(stacks, row, walk->frames[depth].site);
    return row;
}

uint32_t stacks_add_sites(Stacks *stacks, const Site *const *sites, size_t count)
{
    uint32_t row = incomplete_root(stacks);
    while (count--)
        row = add_site(stacks, row, sites[count]);
    return row;
}

uint32_t stacks_find(Stacks *stacks, const Walk *walk)
{
    uint32_t row = 0;
    for (size_t depth = walk->complete ? walk->depth : 0; depth--;)
        if (!(row = find_child(stacks, row, *frame_slot(stacks, walk->frames[depth].site))))
            break;
    return row;
}

uint32_t stacks_add_label(Stacks *stacks, const char *label)
{
    uint32_t root = incomplete_root(stacks);
    return add_child(stacks, root, label_frame(stacks, label));
}

uint32_t stacks_add_kernel_worker(Stacks *stacks)
{
    return add_child(stacks, 0, label_frame(stacks, "[kernel worker]"));
}

uint32_t stacks_add_kernel(Stacks *stacks, uint32_t row, const char *functions)
{
    g_auto(GStrv) names = g_strsplit(functions, "\n", -1);
    for (guint i = g_strv_length(names); i--;) {
        g_autofree char *name = g_strconcat(names[i], "_[k]", nullptr);
        row = add_child(stacks, row, label_frame(stacks, g_intern_string(name)));
    }
    return row;
}

void stacks_need(Stacks *stacks, uint32_t row, int64_t until_us)
{
    rows_need(&stacks->rows, row, until_us);
}

void stacks_drop_before(Stacks *stacks, int64_t at_us)
{
    rows_drop_before(&stacks->rows, at_us, stacks->writer, stacks->stacks);
}

void write_locations(Writer *writer, uint32_t frame, const GArray *locations)
{
    WRITE(writer, DROP_LOCATIONS, NUMBER(frame));
    for (guint depth = 0; depth < locations->len; depth++) {
        const Location *location = &g_array_index(locations, Location, depth);
        int64_t function = writer_name(writer, location->function);
        int64_t file = writer_name(writer, location->file);
        WRITE(writer, PUT_LOCATION, NUMBER(frame), NUMBER(depth), NUMBER(function), NUMBER(file),
              NUMBER(location->line));
    }
}

void stacks_collect_names(Stacks *stacks)
{
    for (NameJob *job; (job = namer_take(stacks->namer)); name_job_free(job)) {
        if (job->experiment != stacks->experiment)
            continue;
        write_locations(stacks->writer, job->row, job->locations);
        gpointer quality = GINT_TO_POINTER(1 + job->quality);
        if (g_hash_table_lookup(stacks->modules, job->image) != quality) {
            g_hash_table_insert(stacks->modules, (gpointer)job->image, quality);
            WRITE(stacks->writer, SET_MODULE_NAMES, NUMBER(job->image->id), NUMBER(job->quality));
        }
    }
}
