#include "runtime/hotspot/unloading.h"

#include "base/clock.h"
#include "runtime/hotspot/counters.h"

enum { COUNT_BYTES = sizeof(uint32_t) };

static uint64_t find_class_counter(const JvmLayout *layout)
{
    uint64_t start = jvm_read(layout, 0, JVM_COUNTERS_START);
    size_t size = jvm_read(layout, 0, JVM_COUNTERS_END) - start;
    if (!size || size > MAX_COUNTERS_BYTES)
        return 0;
    g_autofree char *counters = g_malloc(size);
    size = space_read_some(layout->host->space, start, counters, size);
    size_t offset = jvm_counter_offset(counters, size, "java.cls.unloadedClasses");
    return offset ? start + offset : 0;
}

void unloading_init(Unloading *unloading, const JvmLayout *layout)
{
    *unloading = (Unloading){layout};
}

/* The counters are set up before the heap is, and may have been switched off. */
static uint64_t find_counter(const JvmLayout *layout)
{
    uint64_t heap = jvm_read(layout, 0, JVM_HEAP);
    return heap ? find_class_counter(layout) ?: jvm_at(layout, heap, JVM_HEAP_COLLECTIONS) : 0;
}

static bool is_late(const Unloading *unloading, const RuntimeThread *thread, uint64_t now)
{
    uint64_t then = 0;
    StackCopy stack = *thread->stack;
    return stack_copy_read(&stack, unloading->counter, COUNT_BYTES, &then)
               ? then != now
               : now != unloading->count || thread->taken_ns <= unloading->unchanged_since_ns;
}

bool unloading_outdates_names(Unloading *unloading, const RuntimeThread *thread)
{
    unloading->counter = unloading->counter ?: find_counter(unloading->layout);
    uint64_t count = host_number(unloading->layout->host, unloading->counter, COUNT_BYTES);
    if (count != unloading->count) {
        unloading->count = count;
        unloading->unchanged_since_ns = clock_now_ns();
    } else if (!unloading->has_read_the_dead || is_late(unloading, thread, count))
        return false;
    unloading->has_read_the_dead = false;
    return true;
}

bool unloading_spoils(Unloading *unloading, RuntimeThread *thread)
{
    if (!is_late(unloading, thread,
                 host_number(unloading->layout->host, unloading->counter, COUNT_BYTES)))
        return false;
    thread->extras[0] = (Range){unloading->counter, unloading->counter + COUNT_BYTES};
    thread->wants_copy = unloading->has_read_the_dead = true;
    return true;
}
