#include "image/space.h"

#include "base/clock.h"

#include <string.h>

/* Reading the maps takes a lock of the target's, so on average it may take 1/50 of the time. */
enum { RELOAD_SHARE = 50 };
constexpr int64_t RELOAD_BURST_NS = 500 * NS_PER_MS;
/* Where files take turns, another may have come and gone in a longer time than this. */
constexpr int64_t SHORTEST_TURN_NS = 10 * NS_PER_MS;

typedef struct {
    Region region; /* the image is opened on first use */
    const Mapping *mapping;
    int64_t checked_before_ns, checked_ns; /* the last two times that it was seen to be there */
} Entry;

typedef struct {
    Maps *maps;
    GArray *entries;
    unsigned generation;
    int64_t read_ns;
} Layout;

struct Space {
    Library *library;
    Memory memory;
    pid_t tid;
    int64_t taken_ns;
    Layout current, previous;
    Entry *last_found; /* in this sample */
    bool was_unsure;   /* likewise */
    int64_t reload_debt_ns;
    Range contested; /* has held different files since the last exec */
};

Space *space_new(Library *library)
{
    Space *space = g_new0(Space, 1);
    space->library = library;
    space->memory = MEMORY_INIT;
    return space;
}

static void layout_clear(Layout *layout)
{
    g_clear_pointer(&layout->maps, maps_free);
    g_clear_pointer(&layout->entries, g_array_unref);
}

void space_free(Space *space)
{
    layout_clear(&space->current);
    layout_clear(&space->previous);
    memory_close(&space->memory);
    g_free(space);
}

static Entry *layout_find(const Layout *layout, uint64_t address)
{
    return layout->entries ? ranges_find(layout->entries, address) : nullptr;
}

static bool maps_same_code(const Mapping *a, const Mapping *b)
{
    return a->inode == b->inode && a->device == b->device &&
           (!a->inode || a->range.start - a->offset == b->range.start - b->offset);
}

static void compare_with_last(Space *space, Entry *entry)
{
    const Entry *old = layout_find(&space->current, entry->region.range.start);
    Range *contested = &space->contested, range = entry->region.range;
    if (old && maps_same_code(old->mapping, entry->mapping))
        entry->checked_before_ns = old->checked_ns;
    else if (old && old->mapping->inode && entry->mapping->inode)
        *contested = (Range){MIN(contested->start ?: range.start, range.start),
                             MAX(contested->end, range.end)};
}

/* True if the layout is now at least as new as the sample, or as new as it will ever be. */
static bool refresh(Space *space)
{
    int64_t start_ns = clock_now_ns();
    if (space->current.read_ns >= space->taken_ns)
        return true;
    if (space->reload_debt_ns > start_ns + RELOAD_BURST_NS) {
        space->was_unsure = true;
        return false;
    }
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    Maps *maps = maps_read(space->tid);
    if (!maps)
        return true;
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    space->reload_debt_ns = MAX(space->reload_debt_ns, start_ns) + cpu_ns * RELOAD_SHARE;

    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    for (guint i = 0; i < maps->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        Entry entry = {{.range = mapping->range}, mapping, 0, start_ns};
        if (!mapping->executable)
            continue;
        compare_with_last(space, &entry);
        g_array_append_val(entries, entry);
    }
    char byte = 0; /* any read shows an exec */
    if (maps->mappings->len)
        space_read(space, g_array_index(maps->mappings, Mapping, 0).range.start, &byte, 1);
    if (space->memory.generation != space->current.generation)
        space->contested = (Range){};
    layout_clear(&space->previous);
    space->previous = space->current;
    space->current = (Layout){maps, entries, space->memory.generation, start_ns};
    space->last_found = nullptr;
    return true;
}

static void open_entry(Space *space, const Layout *layout, Entry *entry)
{
    ProcessView view = {space->tid, &space->memory, layout->maps};
    if (!entry->region.image)
        entry->region.image =
            library_image_for(space->library, &view, entry->mapping, &entry->region.bias);
}

/* For a file with no build id: the kernel names a link after the mapping's exact range. */
static bool has_same_link(const Space *space, const Mapping *mapping)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%lx-%lx", space->tid,
                                            mapping->range.start, mapping->range.end);
    g_autofree char *path = g_file_read_link(link, nullptr);
    return path && g_str_has_prefix(path, mapping->path) &&
           (path[strlen(mapping->path)] != '\0') == mapping->deleted;
}

static bool is_still_mapped(Space *space, Entry *entry)
{
    if (entry->checked_ns >= space->taken_ns)
        return true;
    int64_t now_ns = clock_now_ns();
    ProcessView view = {space->tid, &space->memory, space->current.maps};
    open_entry(space, &space->current, entry);
    MappedImage mapped = image_check_mapped(entry->region.image, &view, entry->region.bias);
    if (space->memory.generation != space->current.generation || mapped == MAPPED_OTHER ||
        (mapped == MAPPED_UNKNOWN && entry->mapping->inode &&
         !has_same_link(space, entry->mapping)))
        return false;
    entry->checked_before_ns = entry->checked_ns;
    entry->checked_ns = now_ns;
    return true;
}

/* For a sample that was taken between two readings of the maps. */
static Entry *choose_between_layouts(Space *space, uint64_t address)
{
    Entry *now = layout_find(&space->current, address);
    Entry *before = layout_find(&space->previous, address);
    if (!now && before && space->previous.generation != space->current.generation) {
        open_entry(space, &space->previous, before);
        return before;
    }
    if (!before || (now && maps_same_code(now->mapping, before->mapping)))
        return now;
    space->was_unsure = true;
    return nullptr;
}

void space_begin_sample(Space *space, pid_t tid, int64_t taken_ns)
{
    space->tid = tid;
    space->taken_ns = taken_ns;
    space->was_unsure = false;
    space->last_found = nullptr;
}

const Region *space_find(Space *space, uint64_t address, bool certain)
{
    if (space->last_found && range_contains(space->last_found->region.range, address))
        return &space->last_found->region;
    Entry *entry = layout_find(&space->current, address);
    if (entry ? !is_still_mapped(space, entry) : certain) {
        if (!refresh(space))
            return nullptr;
        entry = layout_find(&space->current, address);
    }
    if (space->current.read_ns >= space->taken_ns)
        entry = choose_between_layouts(space, address);
    if (!entry)
        return nullptr;
    if (range_contains(space->contested, address) &&
        entry->checked_ns - space->taken_ns > SHORTEST_TURN_NS / 4 &&
        entry->checked_ns - entry->checked_before_ns > SHORTEST_TURN_NS) {
        space->was_unsure = true;
        return nullptr;
    }
    open_entry(space, &space->current, entry);
    space->last_found = entry;
    return &entry->region;
}

const Region *space_find_data(Space *space, uint64_t address)
{
    /* An image's data follows its code. */
    Entry *entry = space->current.entries ? ranges_floor(space->current.entries, address) : nullptr;
    if (!entry)
        return nullptr;
    open_entry(space, &space->current, entry);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(entry->region.image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD &&
            address - entry->region.bias - segment.p_vaddr < segment.p_memsz)
            return &entry->region;
    return nullptr;
}

bool space_read(Space *space, uint64_t address, void *buffer, size_t size)
{
    return space_read_some(space, address, buffer, size) == size;
}

size_t space_read_some(Space *space, uint64_t address, void *buffer, size_t size)
{
    return memory_read(&space->memory, space->tid, address, buffer, size);
}

const Maps *space_maps(const Space *space, int64_t *read_ns)
{
    *read_ns = space->current.read_ns;
    return space->current.generation == space->memory.generation ? space->current.maps : nullptr;
}

const Region *space_region_of(Space *space, const Mapping *mapping)
{
    Entry *entry = layout_find(&space->current, mapping->range.start);
    if (entry)
        open_entry(space, &space->current, entry);
    return entry ? &entry->region : nullptr;
}

unsigned space_generation(const Space *space)
{
    return space->memory.generation;
}

bool space_was_unsure(const Space *space)
{
    return space->was_unsure;
}
