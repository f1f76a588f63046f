/* The parts of arch/code.h that follow a function's instructions. For one thread only. */
#include "arch/flow.h"

/* The target writes the code, so the work spent on it is bounded. */
enum { MAX_STEPS = 200000 };

bool code_each_exit(const Abi *abi, Code function, CodeVisitor visit, void *data)
{
    bool indirect = false;
    uint64_t address = function.address, target = 0;
    for (int step = 0; address - function.address < function.size; step++) {
        Point point = {address};
        Move move = flow_step(abi, function, &point, &target);
        if (move == MOVE_UNREADABLE || step == MAX_STEPS)
            return true; /* what cannot be read may do anything */
        address = point.address;
        indirect |= move == MOVE_INDIRECT_JUMP;
        if ((move == MOVE_JUMP || move == MOVE_BRANCH) &&
            target - function.address >= function.size)
            visit(target, data);
    }
    return indirect;
}

void code_each_call(const Abi *abi, Code function, CodeVisitor visit, void *data)
{
    Point point = {function.address};
    Move move = MOVE_ON;
    for (int step = 0; step < MAX_STEPS && move != MOVE_UNREADABLE; step++)
        if ((move = flow_step(abi, function, &point, &(uint64_t){})) == MOVE_CALL)
            visit(point.address, data);
}

typedef struct {
    const Abi *abi;
    Code code;
    GHashTable *seen; /* address -> FrameShape */
    GArray *work;     /* of Point; calls' returns wait in `later` until jumps have been followed */
    GArray *later;
    bool has_table_jump;
    Point table_jump; /* the deepest indirect jump */
    int steps;
} Flow;

/* Records the point, and says whether it brings anything new. Paths that disagree are merged. */
static bool arrive(Flow *flow, Point *point)
{
    gpointer key = GSIZE_TO_POINTER(point->address);
    FrameShape *known = g_hash_table_lookup(flow->seen, key), *shape = &point->shape;
    if (!known) {
        g_hash_table_insert(flow->seen, key, g_memdup2(shape, sizeof *shape));
        return true;
    }
    bool agrees = known->sp_depth == shape->sp_depth && known->sp_slack == shape->sp_slack;
    bool covered = known->sp_slack == SLACK_UNBOUNDED && known->sp_depth <= shape->sp_depth;
    /*
     * A call that does not return seems to run on into whatever follows it. That may be another
     * function, which jumps to this one's entry.
     */
    if (agrees || covered || point->address == flow->code.address ||
        (point->after_call && !shape->sp_slack && !known->sp_slack))
        return false;
    known->sp_depth = MAX(MIN(known->sp_depth, shape->sp_depth), 0);
    known->sp_slack = SLACK_UNBOUNDED;
    *shape = *known;
    return true;
}

static void run_block(Flow *flow, Point point)
{
    while (flow->steps++ < MAX_STEPS && arrive(flow, &point)) {
        uint64_t target = 0;
        Move move = flow_step(flow->abi, flow->code, &point, &target);
        point.after_call = move == MOVE_CALL || (point.after_call && move == MOVE_PADDING);
        if (move == MOVE_CALL) {
            g_array_append_val(flow->later, point);
        } else if (move == MOVE_JUMP || move == MOVE_BRANCH) {
            Point taken = point;
            taken.address = target;
            g_array_append_val(flow->work, taken);
        } else if (move == MOVE_INDIRECT_JUMP &&
                   (!flow->has_table_jump ||
                    point.shape.sp_depth > flow->table_jump.shape.sp_depth)) {
            flow->has_table_jump = true;
            flow->table_jump = point;
        }
        if (move != MOVE_ON && move != MOVE_PADDING && move != MOVE_BRANCH)
            return;
    }
}

static void run_all(Flow *flow, Point start)
{
    g_array_append_val(flow->work, start);
    while (flow->work->len || flow->later->len) {
        GArray *list = flow->work->len ? flow->work : flow->later;
        Point point = g_array_index(list, Point, list->len - 1);
        g_array_set_size(list, list->len - 1);
        run_block(flow, point);
    }
}

/* Code that no direct jump leads to is taken for the cases of a jump table. */
static void run_table_cases(Flow *flow, uint64_t pc)
{
    uint64_t address = flow->code.address;
    while (address <= pc && flow->steps++ < MAX_STEPS) {
        Point next = {address};
        Move move = flow_step(flow->abi, flow->code, &next, &(uint64_t){});
        if (move == MOVE_UNREADABLE)
            return;
        Point start = flow->table_jump;
        start.address = address;
        start.after_call = true;
        address = next.address;
        if (move != MOVE_PADDING &&
            !g_hash_table_contains(flow->seen, GSIZE_TO_POINTER(start.address)))
            run_all(flow, start);
    }
}

bool code_frame_shape(const Abi *abi, Code function, uint64_t pc, FrameShape *shape)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(Point));
    g_autoptr(GArray) later = g_array_new(FALSE, FALSE, sizeof(Point));
    Flow flow = {.abi = abi, .code = function, .seen = seen, .work = work, .later = later};
    run_all(&flow, (Point){.address = function.address, .shape.sp_depth = abi_call_depth(abi)});
    /* An indirect jump from a function with no frame is more likely a tail call. */
    if (flow.has_table_jump && flow.table_jump.shape.sp_depth > abi_call_depth(abi) &&
        !g_hash_table_contains(seen, GSIZE_TO_POINTER(pc)))
        run_table_cases(&flow, pc);

    const FrameShape *found = g_hash_table_lookup(seen, GSIZE_TO_POINTER(pc));
    if (found)
        *shape = *found;
    return found && flow.steps < MAX_STEPS;
}
