#include "unwind/calls.h"

#include "base/hash.h"

enum { MAX_HOPS = 5, MAX_VISITS = 200, MAX_GUESSED_SIZE = 1 << 14, REMEMBERED = 512 };

typedef struct {
    GArray *targets; /* of uint64_t */
    bool indirect;
} Exits;

typedef struct {
    Frame frames[2];
    Between between;
} Remembered;

struct CallGraph {
    Sites *sites;
    GHashTable *exits; /* the Site at a function's entry -> Exits */
    Remembered remembered[REMEMBERED];
};

static void exits_free(gpointer data)
{
    g_array_unref(((Exits *)data)->targets);
    g_free(data);
}

CallGraph *call_graph_new(Sites *sites)
{
    CallGraph *graph = g_new(CallGraph, 1);
    *graph = (CallGraph){sites, g_hash_table_new_full(nullptr, nullptr, nullptr, exits_free)};
    return graph;
}

void call_graph_free(CallGraph *graph)
{
    g_hash_table_unref(graph->exits);
    g_free(graph);
}

static void add_exit(uint64_t target, void *targets)
{
    GArray *list = targets;
    if (!list->len || g_array_index(list, uint64_t, list->len - 1) != target)
        g_array_append_val(list, target);
}

static const Exits *exits_of(CallGraph *graph, const Site *entry)
{
    Exits *exits = g_hash_table_lookup(graph->exits, entry);
    if (exits)
        return exits;
    exits = g_new(Exits, 1);
    exits->targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    Code code = image_code_range(entry->image, entry->function.range);
    /* Code of unknown extent could go anywhere. */
    exits->indirect =
        !code.size || code_each_exit(entry->image->abi, code, add_exit, exits->targets);
    g_hash_table_insert(graph->exits, (gpointer)entry, exits);
    return exits;
}

typedef struct {
    CallGraph *graph;
    Space *space;
    const Abi *abi;
    uint64_t goal;
    int visits;
} Search;

static Reach follow(Search *search, uint64_t address, int hops);

static Reach follow_slot(Search *search, uint64_t slot, int hops)
{
    uint64_t address = 0;
    return space_read(search->space, slot, &address, search->abi->word_size)
               ? follow(search, address, hops)
               : REACH_MAYBE;
}

static Reach follow(Search *search, uint64_t address, int hops)
{
    if (address == search->goal)
        return REACH_YES;
    const Region *region = space_find(search->space, address, false);
    if (!region || !region->image->elf || search->visits++ > MAX_VISITS)
        return REACH_MAYBE;
    if (hops == MAX_HOPS)
        return REACH_NO;
    Image *image = region->image;
    uint64_t bias = region->bias, slot = 0;
    if (code_is_stub(image->abi, image_code(image, address - bias), address - bias, &slot))
        return follow_slot(search, slot + bias, hops + 1);

    const Site *entry = sites_find(search->graph->sites, image, address - bias, false);
    if (entry->function.range.start + bias == search->goal)
        return REACH_YES;
    const Exits *exits = exits_of(search->graph, entry);
    Reach best = exits->indirect ? REACH_MAYBE : REACH_NO;
    for (guint i = 0; i < exits->targets->len && best != REACH_YES; i++) {
        Reach reach = follow(search, g_array_index(exits->targets, uint64_t, i) + bias, hops + 1);
        best = MAX(best, reach);
    }
    return best;
}

Reach call_graph_reaches(CallGraph *graph, Space *space, Frame caller, Frame callee)
{
    Search search = {graph, space, caller.site->image->abi,
                     callee.site->function.range.start + callee.bias, 0};
    uint64_t target = caller.site->call_target + caller.bias;
    switch (caller.site->call) {
    case CALL_DIRECT:
        return follow(&search, target, 0);
    case CALL_SLOT: {
        /* The slot may be a variable that has changed since. */
        Reach reach = follow_slot(&search, target, 0);
        return MAX(reach, REACH_MAYBE);
    }
    case CALL_INDIRECT:
        return REACH_MAYBE;
    default:
        return REACH_NO;
    }
}

typedef struct {
    CallGraph *graph;
    Space *space;
    Frame callee, entry;
    Between best;
    bool is_torn; /* between two functions */
    int visits;
} Middle;

static void consider_call(uint64_t return_address, void *data)
{
    Middle *middle = data;
    const Site *entry = middle->entry.site;
    Frame frame = {sites_find(middle->graph->sites, entry->image, return_address, true),
                   middle->entry.bias};
    Reach reach = call_graph_reaches(middle->graph, middle->space, frame, middle->callee);
    if (reach > middle->best.reach) {
        middle->best = (Between){reach, frame};
        middle->is_torn = false;
    } else if (reach && reach == middle->best.reach) {
        const Site *best = middle->best.frame.site;
        middle->best.has_twin = true;
        middle->is_torn |= best->image != entry->image ||
                           best->function.range.start != frame.site->function.range.start;
    }
}

/* With no table, a function is taken to end where the next one seems to begin. */
static Range guess_extent(CallGraph *graph, const Site *entry)
{
    FunctionIndex *index = sites_functions(graph->sites, entry->image);
    Range range = {entry->pc, entry->pc};
    while (range.end - range.start < MAX_GUESSED_SIZE &&
           function_index_guess_entry(index, range.end) <= range.start)
        range.end++;
    return range;
}

static void search_middle(Middle *middle, uint64_t address, int hops)
{
    const Region *region = space_find(middle->space, address, false);
    if (!region || !region->image->elf || hops == MAX_HOPS || middle->visits++ > MAX_VISITS)
        return;
    Image *image = region->image;
    uint64_t bias = region->bias, slot = 0, next = 0;
    if (code_is_stub(image->abi, image_code(image, address - bias), address - bias, &slot)) {
        if (space_read(middle->space, slot + bias, &next, image->abi->word_size))
            search_middle(middle, next, hops + 1);
        return;
    }
    Site *entry = sites_find(middle->graph->sites, image, address - bias, false);
    Range range = entry->function.range;
    Code code =
        image_code_range(image, range.end > entry->pc ? range : guess_extent(middle->graph, entry));
    middle->entry = (Frame){entry, bias};
    code_each_call(image->abi, code, consider_call, middle);
    g_autoptr(GArray) exits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    code_each_exit(image->abi, code, add_exit, exits);
    for (guint i = 0; i < exits->len && middle->best.reach != REACH_YES; i++)
        search_middle(middle, g_array_index(exits, uint64_t, i) + bias, hops + 1);
}

Between call_graph_between(CallGraph *graph, Space *space, Frame outer, Frame callee)
{
    if (outer.site->call != CALL_DIRECT)
        return (Between){};
    const Frame frames[] = {outer, callee};
    Remembered *known =
        &graph->remembered[hash_mix(outer.site->id ^ (uint64_t)callee.site->id << 32) % REMEMBERED];
    if (memcmp(known->frames, frames, sizeof frames) != 0) {
        Middle middle = {graph, space, callee};
        search_middle(&middle, outer.site->call_target + outer.bias, 0);
        *known = (Remembered){{outer, callee}, middle.is_torn ? (Between){} : middle.best};
    }
    return known->between;
}
