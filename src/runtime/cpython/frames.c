#include "runtime/cpython/frames.h"

enum { OWNED_BY_GENERATOR = 1, OWNED_BY_C_STACK = 3, WORD = sizeof(uint64_t) };

typedef struct {
    uint64_t code, previous, instruction;
    uint8_t owner;
    bool is_entry, is_late; /* it was not in the copy, and has been read since */
} PythonFrame;

/* A Python frame, and the native one that runs it. */
typedef struct {
    Site *site;
    size_t native;
} Placed;

typedef struct {
    Codes *codes;
    const PythonLayout *layout;
    const RuntimeThread *thread;
    const PythonState *state;
    const Walk *walk;
    Site *gap;
    StackCopy copy;
    bool may_look_late, has_looked_late;
    uint64_t floor; /* callers in the first chunk lie below this */
    GArray *placed; /* of Placed, the innermost first */
    guint settled;  /* how many of those have their native frame */
    size_t next_native;
    uint64_t evaluator_bytes; /* the size of its native frame, by which its cold parts are known */
    FramesFound found;
} Reading;

static const uint8_t *copied(const StackCopy *copy, uint64_t address, size_t size)
{
    for (int i = 0; i < PART_COUNT; i++) {
        const StackPart *part = &copy->parts[i];
        if (address - part->address < part->size && part->size - (address - part->address) >= size)
            return part->bytes + (address - part->address);
    }
    return nullptr;
}

static uint64_t copied_word(const Reading *reading, uint64_t address)
{
    const uint8_t *bytes = copied(&reading->copy, address, WORD);
    return bytes ? word_at(bytes, 0) : 0;
}

static bool is_evaluator(const Python *python, const Frame *frame)
{
    return frame->site->image == python->image &&
           range_contains(python->evaluator, frame->site->address + frame->bias);
}

bool walk_has_evaluator(const Python *python, const Walk *walk)
{
    for (size_t depth = 0; depth < walk->depth; depth++)
        if (is_evaluator(python, &walk->frames[depth]))
            return true;
    return false;
}

bool sample_has_state(const Python *python, const RuntimeThread *thread, const PythonState *state)
{
    const uint8_t *bytes = copied(thread->stack, state->address, STATE_BYTES);
    return bytes && copied(thread->stack, state->chunk.start, CHUNK_DATA) &&
           word_at(bytes, python->layout->state.native_id) == (uint64_t)thread->inner_id;
}

bool elsewhere_extend(Range *range, Range more)
{
    Range both =
        range->end ? (Range){MIN(range->start, more.start), MAX(range->end, more.end)} : more;
    if (both.end - both.start > MAX_ELSEWHERE)
        return false;
    *range = both;
    return true;
}

static bool is_on_c_stack(const Reading *reading, uint64_t address)
{
    const StackPart *part = &reading->copy.parts[0];
    return address - part->address < part->size;
}

static bool is_elsewhere(const Reading *reading, uint64_t address)
{
    return address && !is_on_c_stack(reading, address) &&
           !range_contains(reading->state->chunk, address);
}

static bool read_frame(Reading *reading, uint64_t address, PythonFrame *frame)
{
    const PythonLayout *layout = reading->layout;
    if (is_elsewhere(reading, address))
        elsewhere_extend(&reading->found.elsewhere, (Range){address, address + FRAME_BYTES});
    uint8_t late[FRAME_BYTES];
    const uint8_t *bytes = copied(&reading->copy, address, FRAME_BYTES);
    if (!bytes && reading->may_look_late &&
        space_read(reading->codes->python->host->space, address, late, sizeof late)) {
        bytes = late;
        reading->has_looked_late = true;
    }
    if (!bytes)
        return false;
    *frame = (PythonFrame){word_at(bytes, layout->frame.code),
                           word_at(bytes, layout->frame.previous),
                           word_at(bytes, FRAME_INSTRUCTION),
                           bytes[layout->frame.owner],
                           layout->frame.is_entry && bytes[layout->frame.is_entry],
                           bytes == late};
    /* A generator that has yielded has no caller. */
    return !frame->is_late || (frame->owner == OWNED_BY_GENERATOR ? frame->previous != 0
                                                                  : reading->thread->is_blocked);
}

static void add_gap(Reading *reading)
{
    GArray *placed = reading->placed;
    if (placed->len == reading->settled ||
        g_array_index(placed, Placed, placed->len - 1).site != reading->gap)
        g_array_append_vals(placed, &(Placed){reading->gap}, 1);
    reading->found.has_gap = true;
}

static void add_frame(Reading *reading, const PythonFrame *frame)
{
    const RuntimeThread *thread = reading->thread;
    PythonCode *code = codes_find(reading->codes, frame->code, thread->taken_ns);
    bool is_doubted = code && thread->taken_ns < code->doubted_until_ns;
    /* Before its first instruction, a frame points at the one before that. */
    if (!code || frame->instruction + 2 < code->instructions.start ||
        frame->instruction >= code->instructions.end ||
        (is_doubted && !(reading->may_look_late && thread->is_blocked))) {
        add_gap(reading);
        return;
    }
    reading->has_looked_late |= is_doubted;
    /*
     * Python itself shows no frame that is still being set up, and 3.13 has some that always are.
     */
    if (frame->instruction < code->started && frame->owner != OWNED_BY_GENERATOR)
        return;
    bool is_leaf = !reading->placed->len;
    if (is_leaf) {
        reading->found.code = frame->code;
        reading->found.instruction = frame->instruction;
    }
    bool has_run_on = is_leaf && frame->is_late && !thread->is_blocked;
    Site *site = code_site(reading->codes, code, has_run_on ? 0 : frame->instruction);
    g_array_append_vals(reading->placed, &(Placed){site}, 1);
}

static void settle(Reading *reading, size_t native)
{
    for (; reading->settled < reading->placed->len; reading->settled++)
        g_array_index(reading->placed, Placed, reading->settled).native = native;
}

/* Gives the frames in hand to the native one that holds `mark`. An evaluator that is passed over
 * has frames that were not found, unless it has only just been entered. */
static void end_run(Reading *reading, uint64_t mark)
{
    const Walk *walk = reading->walk;
    size_t native = reading->next_native;
    for (; native < walk->depth && (native + 1 == walk->depth || walk->sps[native + 1] <= mark);
         native++) {
        if ((!native && reading->found.top) ||
            !is_evaluator(reading->codes->python, &walk->frames[native]))
            continue;
        g_array_insert_vals(reading->placed, reading->settled++, &(Placed){reading->gap, native},
                            1);
        reading->found.has_gap = true;
    }
    settle(reading, native);
    reading->next_native = MIN(native + 1, walk->depth);
}

/* 3.11: each run has a _PyCFrame, and a generator is always the first frame of a run. */
static void follow_cframes(Reading *reading, uint64_t cframe)
{
    const PythonLayout *layout = reading->layout;
    for (int left = MAX_STACK_DEPTH; left > 0 && is_on_c_stack(reading, cframe); left--) {
        uint64_t outer = copied_word(reading, cframe + layout->cframe.previous);
        PythonFrame frame = {.previous = copied_word(reading, cframe + layout->cframe.frame)};
        guint before = reading->placed->len;
        while (left-- > 0 && !frame.is_entry && read_frame(reading, frame.previous, &frame))
            add_frame(reading, &frame);
        /* For a few instructions, a new _PyCFrame holds whatever was on the stack before it. */
        if (frame.is_entry && is_on_c_stack(reading, outer) &&
            frame.previous != copied_word(reading, outer + layout->cframe.frame)) {
            g_array_set_size(reading->placed, before);
            frame.is_entry = false;
        }
        if (!frame.is_entry)
            add_gap(reading);
        end_run(reading, cframe);
        cframe = outer;
    }
}

/* That of the next evaluator outwards, known by its last fields; 0 if it cannot be told. */
static uint64_t find_entry_frame(const Reading *reading)
{
    enum { LAST_FIELDS = 64 };
    const uint64_t mask = UINT64_C(0x00fffffffffffffe), expected = (uint64_t)OWNED_BY_C_STACK << 48;
    const Walk *walk = reading->walk;
    for (size_t native = reading->next_native; native + 1 < walk->depth; native++) {
        uint64_t entry = 0, count = 0;
        if (walk->frames[native].site->image != reading->codes->python->image ||
            !(is_evaluator(reading->codes->python, &walk->frames[native]) ||
              walk->sps[native + 1] - walk->sps[native] == reading->evaluator_bytes))
            continue;
        for (uint64_t at = walk->sps[native];
             at + FRAME_BYTES <= walk->sps[native + 1] && is_on_c_stack(reading, at); at += WORD) {
            if ((copied_word(reading, at + LAST_FIELDS) & mask) == expected) {
                entry = at;
                count++;
            }
        }
        if (count == 1)
            return entry;
    }
    return 0;
}

/* The frames in a chunk lie end to end, so the next caller in it can be found from its start. */
static uint64_t find_in_chunk(Reading *reading, uint64_t lost)
{
    uint64_t last = 0;
    PythonFrame frame;
    for (uint64_t at = reading->state->chunk.start + CHUNK_DATA + WORD; at < reading->floor;) {
        const PythonCode *code =
            copied(&reading->copy, at, FRAME_BYTES) && read_frame(reading, at, &frame)
                ? codes_find(reading->codes, frame.code, reading->thread->taken_ns)
                : nullptr;
        if (!code || code->frame_bytes < FRAME_BYTES)
            break;
        /* The last may be one that the lost frame is about to call, or that has just returned. */
        if (frame.previous != lost && frame.instruction >= code->started)
            last = at;
        at += code->frame_bytes;
    }
    return last;
}

/* Where the chain goes on beyond a frame that cannot be read: in the same run, or at its end. */
static uint64_t bridge_gap(Reading *reading, uint64_t lost)
{
    unsigned previous = reading->layout->frame.previous;
    uint64_t entry = find_entry_frame(reading), caller = find_in_chunk(reading, lost);
    uint64_t outer = entry ? copied_word(reading, entry + previous) : 0, first = caller;
    for (int i = 0; i < MAX_STACK_DEPTH && range_contains(reading->state->chunk, first); i++)
        first = copied_word(reading, first + previous);
    bool is_in_run = caller && caller != outer && (first == entry || !is_elsewhere(reading, outer));
    return is_in_run ? caller : entry;
}

/* From 3.12 on there is one chain, with an entry frame on the C stack at the end of each run. */
static void follow_chain(Reading *reading, uint64_t address)
{
    for (int i = 0; address && i < MAX_STACK_DEPTH; i++) {
        bool is_in_chunk = range_contains(reading->state->chunk, address);
        PythonFrame frame;
        if ((is_in_chunk && i && address >= reading->floor) ||
            !read_frame(reading, address, &frame) ||
            (frame.owner == OWNED_BY_C_STACK) != is_on_c_stack(reading, address)) {
            add_gap(reading);
            address = bridge_gap(reading, address);
            continue;
        }
        if (frame.owner == OWNED_BY_C_STACK)
            end_run(reading, address);
        else
            add_frame(reading, &frame);
        reading->floor = is_in_chunk ? address : reading->floor;
        address = frame.previous;
    }
}

static void read_frames(Reading *reading)
{
    const PythonLayout *layout = reading->layout;
    const PythonState *state = reading->state;
    reading->found = (FramesFound){};
    reading->settled = reading->next_native = 0;
    g_array_set_size(reading->placed, 0);
    if (copied(&reading->copy, state->address, STATE_BYTES)) {
        uint64_t current = copied_word(reading, state->address + layout->state.current);
        reading->floor = reading->found.top =
            copied_word(reading, state->address + layout->state.chunk) == state->chunk.start
                ? copied_word(reading, state->address + layout->state.top)
                : state->chunk.start + CHUNK_DATA +
                      WORD * copied_word(reading, state->chunk.start + CHUNK_TOP);
        if (layout->frame.is_entry)
            follow_cframes(reading, current);
        else
            follow_chain(reading, layout->cframe.previous
                                      ? copied_word(reading, current + layout->cframe.frame)
                                      : current);
    }
    if (reading->settled < reading->placed->len)
        add_gap(reading);
    end_run(reading, UINT64_MAX);
    /* The outermost native frame stays the root. */
    for (guint i = 0; reading->walk->complete && i < reading->placed->len; i++) {
        size_t *native = &g_array_index(reading->placed, Placed, i).native;
        *native = MIN(*native, reading->walk->depth - 1);
    }
}

static bool is_unchanged(const Reading *reading, uint64_t start, uint64_t end)
{
    const uint8_t *then =
        end > start ? copied(reading->thread->stack, start, end - start) : nullptr;
    g_autofree uint8_t *now = then ? g_malloc(end - start) : nullptr;
    return then && space_read(reading->codes->python->host->space, start, now, end - start) &&
           memcmp(then, now, end - start) == 0;
}

/* Whether all that the sample shows of its Python frames, locals included, is as it was. */
static bool has_stayed(const Reading *reading, bool has_state)
{
    const PythonLayout *layout = reading->layout;
    const PythonState *state = reading->state;
    const Walk *walk = reading->walk;
    if (!has_state || !copied(reading->thread->stack, reading->found.top - 1, 1))
        return reading->thread->is_blocked &&
               is_unchanged(reading, walk->sps[0], walk->sps[walk->depth - 1]);
    uint64_t current = state->address + layout->state.current;
    uint64_t in_cframe = copied_word(reading, current) + layout->cframe.frame;
    return is_unchanged(reading, current, current + WORD) &&
           (!layout->cframe.previous || is_unchanged(reading, in_cframe, in_cframe + WORD)) &&
           is_unchanged(reading, state->chunk.start, reading->found.top);
}

static uint8_t *copy_late(Reading *reading, int extra, Range range)
{
    size_t size = MIN(range.end - range.start, MAX_EXTRA_COPY);
    uint8_t *bytes = g_malloc(size + 1);
    size = space_read_some(reading->codes->python->host->space, range.start, bytes, size);
    reading->copy.parts[STACK_PART_COUNT + extra] = (StackPart){range.start, size, bytes};
    reading->has_looked_late = true;
    return bytes;
}

FramesFound frames_insert(Codes *codes, const RuntimeThread *thread, const PythonState *state,
                          Walk *walk)
{
    const Python *python = codes->python;
    g_autoptr(GArray) placed = g_array_new(FALSE, FALSE, sizeof(Placed));
    Site *gap = host_frame(python->host, "[python]", &(Location){"[python frames not read]"}, 1);
    Reading reading = {codes,          python->layout,        thread,          state, walk, gap,
                       *thread->stack, .may_look_late = true, .placed = placed};
    for (size_t native = 1; native + 1 < walk->depth; native++)
        if (is_evaluator(python, &walk->frames[native]))
            reading.evaluator_bytes = walk->sps[native + 1] - walk->sps[native];
    bool has_state = sample_has_state(python, thread, state);
    [[maybe_unused]] g_autofree uint8_t *late_state =
        has_state ? nullptr
                  : copy_late(&reading, EXTRA_STATE,
                              (Range){state->address, state->address + STATE_BYTES});
    [[maybe_unused]] g_autofree uint8_t *late_chunk =
        has_state ? nullptr : copy_late(&reading, EXTRA_CHUNK, state->chunk);
    read_frames(&reading);
    if (reading.has_looked_late && !has_stayed(&reading, has_state)) {
        FramesFound wanted = reading.found;
        reading.may_look_late = false;
        reading.copy = has_state ? *thread->stack : (StackCopy){};
        read_frames(&reading);
        reading.found.top = wanted.top;
        elsewhere_extend(&reading.found.elsewhere, wanted.elsewhere);
    }
    g_autofree Site **sites = g_new(Site *, placed->len + 1);
    for (guint end = placed->len, start = end; end; end = start) {
        size_t native = g_array_index(placed, Placed, end - 1).native;
        for (; start && g_array_index(placed, Placed, start - 1).native == native; start--)
            sites[start - 1] = g_array_index(placed, Placed, start - 1).site;
        walk_insert(walk, native, sites + start, end - start);
    }
    return reading.found;
}
