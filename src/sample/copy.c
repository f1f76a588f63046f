#include "sample/copy.h"

#include "base/clock.h"

enum { PAGE = 4096, OUTER_MARGIN = 16 << 10, MAPS_SHARE = 200 };

/* Nothing outside the stack's own mapping is read: that could fault pages into the target. */
static Range extent(Watched *thread, uint64_t sp, uint64_t below)
{
    Process *process = thread->process;
    bool current = process->maps_generation == process->memory.generation;
    const Mapping *mapping = current ? maps_find(process->maps, sp) : nullptr;
    Range range = {sp - MIN(below, sp % PAGE), sp + thread->subject->far_bytes};
    if (mapping && mapping->writable) {
        range.start = sp - MIN(below, sp - mapping->range.start);
        if (mapping->range.end - range.start <= MAX_STACK_COPY || mapping->range.end < range.end)
            range.end = mapping->range.end;
    } else {
        process->maps_lacking = true;
    }
    uint64_t top = thread->subject->stack_top;
    if (top > sp)
        range.end = MIN(range.end, top);
    return range;
}

static StackPart read_part(Watched *thread, Range range, uint8_t *bytes)
{
    size_t size = range.end > range.start ? MIN(range.end - range.start, MAX_STACK_COPY) : 0;
    size = memory_read(&thread->process->memory, thread->files.tid, range.start, bytes, size);
    return (StackPart){.address = range.start, .size = size};
}

/* Follows a deeper stack at once, and a shallower one slowly. */
static void note_usual(Watched *thread, Range needed)
{
    Range *usual = &thread->usual_stack;
    if (usual->end == needed.end && usual->start < needed.start)
        needed.start = usual->start + (needed.start - usual->start) / 16;
    *usual = needed.end - needed.start <= USUAL_STACK_COPY ? needed : (Range){};
}

void copy_stack_ahead(Watched *thread, CaptureRecord *capture)
{
    capture->parts[0] = read_part(thread, thread->usual_stack, capture->bytes);
}

void copy_stack(Watched *thread, uint64_t sp, CaptureRecord *capture)
{
    Range own = extent(thread, sp, capture->abi->red_zone);
    StackPart *part = &capture->parts[0];
    if (part->address > own.start || part->address + part->size < own.end)
        *part = read_part(thread, own, capture->bytes);
    if (capture->kind == CAPTURE_STOPPED)
        note_usual(thread, own);
    const Subject *subject = thread->subject;
    uint64_t outer_sp = subject->outer_sp;
    /* A copy that reaches the thread's first frame is not of an alternate stack alone. */
    if (outer_sp && outer_sp - part->address >= part->size &&
        subject->stack_top - part->address > part->size)
        capture->parts[1] =
            read_part(thread, extent(thread, outer_sp, OUTER_MARGIN), capture->bytes + part->size);
    for (int i = 0; i < EXTRA_PART_COUNT; i++) {
        uint64_t start = subject->extra_starts[i];
        if (start)
            capture->parts[STACK_PART_COUNT + i] =
                read_part(thread, (Range){start, start + subject->extra_sizes[i]},
                          capture->bytes + capture_size(capture));
    }
}

void copy_refresh_maps(Watched *thread, int64_t now_ns)
{
    Process *process = thread->process;
    if (!process->maps_lacking || now_ns < process->maps_due_ns)
        return;
    maps_free(process->maps);
    process->maps = maps_read(thread->files.tid);
    process->maps_generation = process->memory.generation;
    process->maps_lacking = false;
    process->maps_due_ns = now_ns + (clock_now_ns() - now_ns) * MAPS_SHARE;
}
