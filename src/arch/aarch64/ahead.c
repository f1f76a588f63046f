/*
 * Whether the link register still holds the return address, from what the code does with it next.
 */
#include "arch/aarch64/instruction.h"
#include "arch/flow.h"

enum { MAX_STEPS = 3000, START_DEPTH = 1 << 20 };

typedef enum { LINK_UNDECIDED, LINK_PASSED_ON, LINK_LIVE, LINK_DEAD } LinkState;

typedef struct {
    CodeSource source;
    void *data;
    Code code;
    GHashTable *seen;
    GArray *paths; /* of Point */
} Search;

static LinkState follow(Search *search, Point point)
{
    for (uint32_t word = 0; g_hash_table_size(search->seen) < MAX_STEPS &&
                            g_hash_table_add(search->seen, GSIZE_TO_POINTER(point.address));) {
        if (!code_bytes_at(search->code, point.address, INSTRUCTION_SIZE))
            search->code = search->source(search->data, point.address);
        bool after_sum = (word & 0xff000000) == 0x8b000000; /* as a jump table's code has */
        word = instruction_at(search->code, point.address);
        uint64_t target = 0;
        Move move = flow_step(&abi_native, search->code, &point, &target);
        if (point.shape.link_lost)
            return LINK_DEAD;
        /* Until the frame pointer is set, the register has it too. */
        if (point.shape.link_saved_at || point.shape.fp_depth || is_return(word))
            return LINK_LIVE;
        if (move == MOVE_JUMP || move == MOVE_BRANCH) {
            Point taken = point;
            taken.address = target;
            g_array_append_val(search->paths, taken);
        }
        if (move != MOVE_ON && move != MOVE_PADDING && move != MOVE_BRANCH)
            return move == MOVE_INDIRECT_JUMP && !after_sum ? LINK_PASSED_ON : LINK_UNDECIDED;
    }
    return LINK_UNDECIDED;
}

/* How far sp has moved is left open, so the shape is never more than likely. */
Outlook code_shape_ahead(CodeSource source, void *data, uint64_t pc, FrameShape *shape)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(Point));
    Search search = {source, data, .seen = seen, .paths = paths};
    LinkState state = follow(&search, (Point){pc, .shape.sp_depth = START_DEPTH});
    for (guint next = 0; state < LINK_LIVE && next < paths->len; next++) {
        LinkState found = follow(&search, g_array_index(paths, Point, next));
        state = MAX(state, found);
    }
    *shape = (FrameShape){};
    return state == LINK_LIVE || state == LINK_PASSED_ON ? OUTLOOK_LIKELY : OUTLOOK_NONE;
}

/* Only HotSpot's frames ask this, and they are not read here. */
bool code_shape_before_return(const Abi *abi, Code code, uint64_t pc, FrameShape *shape)
{
    return false;
}
