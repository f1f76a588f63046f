#include "runtime/perf_map/frames.h"

#include "base/clock.h"
#include "base/hash.h"

enum {
    PLACE_SLOTS = 4096,
    AROUND = 16,
    WINDOW_SIZE = 512,
    MAX_FUNCTION_SIZE = 1 << 16,
    MAX_SCANNED_FRAME = 4096,
    WORD = 8,
};

/* What has been worked out about one address. It holds while the bytes around it stay the same. */
typedef struct {
    uint64_t pc;
    int64_t checked_ns;
    uint8_t bytes[2 * AROUND];
    bool follows_call, is_wiped;
    bool exit_sought, entry_sought, has_entry_shape;
    Outlook outlook;
    FrameShape exit_shape, entry_shape;
} Place;

struct JitFrames {
    Space *space;
    const RuntimeThread *thread; /* of the step in hand */
    bool is_v8;                  /* likewise */
    Place places[PLACE_SLOTS];
    uint8_t window[WINDOW_SIZE];
};

JitFrames *jit_frames_new(Space *space)
{
    JitFrames *frames = g_new0(JitFrames, 1);
    frames->space = space;
    return frames;
}

void jit_frames_free(JitFrames *frames)
{
    g_free(frames);
}

static Code fetch_code(void *data, uint64_t address)
{
    JitFrames *frames = data;
    return (Code){frames->window, address,
                  space_read_some(frames->space, address, frames->window, WINDOW_SIZE)};
}

/* Valid until the next call. What was known stands if the process has gone. */
static Place *find_place(JitFrames *frames, uint64_t pc)
{
    Place *place = &frames->places[hash_mix(pc) % PLACE_SLOTS];
    if (place->pc == pc && place->checked_ns >= frames->thread->taken_ns)
        return place;
    Place now = {pc, clock_now_ns()};
    /* Either side may lie in a page that is not mapped. */
    bool is_read = space_read(frames->space, pc - AROUND, now.bytes, sizeof now.bytes) ||
                   space_read_some(frames->space, pc, now.bytes + AROUND, AROUND);
    if (place->pc != pc || (is_read && memcmp(place->bytes, now.bytes, sizeof now.bytes) != 0)) {
        Code code = {now.bytes, pc - AROUND, sizeof now.bytes};
        now.follows_call = code_call_in_generated(code, pc, &(uint64_t){});
        now.is_wiped = code_is_wiped_before(code, pc);
        *place = now;
    }
    place->checked_ns = now.checked_ns;
    return place;
}

/* V8 fills code that it has deoptimised with traps, even while its frames are on the stack. */
static bool is_return_address(JitFrames *frames, uint64_t address)
{
    const Place *place = find_place(frames, address);
    if (!place->follows_call && !(frames->is_v8 && place->is_wiped))
        return false;
    const Region *region = space_find(frames->space, address, true);
    return region && (place->follows_call || !region->image->elf);
}

static bool step_by_shape(JitFrames *frames, const FrameShape *shape, ForeignStep *step)
{
    const Abi *abi = &abi_native;
    Registers caller = *step->registers;
    Rule rule = {};
    if (!rule_from_shape(&rule, abi, shape) || rule.kind != RULE_SIMPLE ||
        rule.needs & ~caller.known || !rule_apply(&rule, abi, frames->thread->stack, &caller) ||
        caller.value[abi->sp] < step->registers->value[abi->sp] + (uint64_t)abi_call_depth(abi) ||
        !is_return_address(frames, caller.value[abi->pc]))
        return false;
    caller.known &= REGISTER_BIT(abi->sp) | REGISTER_BIT(abi->fp) | REGISTER_BIT(abi->pc);
    step->caller = caller;
    step->sp_is_bound = HAS_LINK_REGISTER;
    return true;
}

static bool step_by_exit(JitFrames *frames, ForeignStep *step)
{
    Place *place = find_place(frames, step->registers->value[abi_native.pc]);
    if (!place->exit_sought)
        place->outlook = code_shape_ahead(fetch_code, frames, place->pc, &place->exit_shape);
    place->exit_sought = true;
    Outlook outlook = place->outlook;
    FrameShape shape = place->exit_shape;
    step->is_guess = outlook == OUTLOOK_LIKELY;
    return outlook != OUTLOOK_NONE && step_by_shape(frames, &shape, step);
}

/* Only for code that builds a frame: other code may have been jumped to, with any stack. */
static bool step_by_entry(JitFrames *frames, Range function, ForeignStep *step)
{
    Place *place = find_place(frames, step->registers->value[abi_native.pc]);
    if (!place->entry_sought && function.end) {
        size_t size = MIN(function.end - function.start, MAX_FUNCTION_SIZE);
        g_autofree uint8_t *bytes = g_malloc(size);
        Code code = {bytes, function.start,
                     space_read_some(frames->space, function.start, bytes, size)};
        place->has_entry_shape =
            code_frame_shape(&abi_native, code, place->pc, &place->entry_shape);
        place->entry_sought = true;
    }
    FrameShape shape = place->entry_shape;
    if (!place->has_entry_shape || !shape.fp_depth)
        return false;
    /* A blocked thread's frame pointer follows from the frame's size. */
    step->is_guess = !registers_know(step->registers, abi_native.fp);
    shape.fp_depth = step->is_guess ? 0 : shape.fp_depth;
    if (HAS_LINK_REGISTER && shape.fp_depth)
        shape.sp_slack = SLACK_UNBOUNDED; /* the callee's step has given only a bound */
    return step_by_shape(frames, &shape, step);
}

/* If no return address lies below the frame pointer, the frame that it points to is this one. */
static bool owns_frame_pointer(JitFrames *frames, const Registers *registers)
{
    uint64_t sp = registers->value[abi_native.sp], fp = registers->value[abi_native.fp], word = 0;
    if (fp - sp > MAX_SCANNED_FRAME)
        return false;
    for (uint64_t at = sp; at <= fp; at += WORD)
        if (!stack_copy_read(frames->thread->stack, at, WORD, &word) ||
            is_return_address(frames, plain_code_address(word)))
            return false;
    return true;
}

static bool step_by_frame_pointer(JitFrames *frames, ForeignStep *step)
{
    static const FrameShape usual = {.sp_slack = SLACK_UNBOUNDED,
                                     .fp_depth = 2 * WORD,
                                     .fp_saved_at = 2 * WORD,
                                     .link_saved_at = WORD};
    /* V8 calls from no code without a frame, and compiles none but for prologues and epilogues. */
    bool is_ruled = frames->is_v8 && (step->is_caller || !step->native);
    step->is_guess = true;
    step->lacks_fp = !registers_know(step->registers, abi_native.fp);
    return !step->lacks_fp && (is_ruled || owns_frame_pointer(frames, step->registers)) &&
           step_by_shape(frames, &usual, step);
}

void jit_frames_step(JitFrames *frames, const RuntimeThread *thread, Range function, bool is_v8,
                     ForeignStep *step)
{
    frames->thread = thread;
    frames->is_v8 = is_v8;
    if (!step_by_exit(frames, step) && !step_by_entry(frames, function, step))
        step_by_frame_pointer(frames, step);
}
