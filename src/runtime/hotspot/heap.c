#include "runtime/hotspot/heap.h"

#include "base/state.h"

#include <string.h>

enum { MAX_FLAGS = 5000, MAX_ANCESTORS = 64, MARK_SIZE = 8, COMPACT_CLASS_SHIFT = 42 };

/* Objects exist only once the flags are final, so it is not before the first that they are read. */
static void read_flags(Heap *heap)
{
    const JvmLayout *layout = heap->classes->layout;
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {{"UseCompressedOops", &heap->has_short_references},
                  {"UseCompressedClassPointers", &heap->has_short_classes},
                  {"UseCompactObjectHeaders", &heap->has_compact_headers}};
    uint64_t flag = jvm_read(layout, 0, JVM_FLAGS), count = jvm_read(layout, 0, JVM_FLAG_COUNT);
    for (uint64_t n = 0; n < MIN(count, MAX_FLAGS);
         n++, flag += jvm_size(layout, JVM_SIZE_OF_FLAG)) {
        char name[32];
        host_string(layout->host, jvm_read(layout, flag, JVM_FLAG_NAME), name, sizeof name);
        for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
            if (strcmp(name, wanted[i].name) == 0)
                *wanted[i].value =
                    host_number(layout->host, jvm_read(layout, flag, JVM_FLAG_VALUE), 1);
    }
    heap->has_flags = true;
}

static uint64_t widen(const JvmLayout *layout, uint64_t narrow, JvmField base, JvmField shift)
{
    return narrow ? jvm_read(layout, 0, base) + (narrow << (jvm_read(layout, 0, shift) & 31)) : 0;
}

static uint64_t class_address(Heap *heap, uint64_t object)
{
    const JvmLayout *layout = heap->classes->layout;
    if (!object)
        return 0;
    if (!heap->has_flags)
        read_flags(heap);
    if (!heap->has_short_classes)
        return host_pointer(layout->host, object + MARK_SIZE);
    uint64_t narrow = heap->has_compact_headers
                          ? host_pointer(layout->host, object) >> COMPACT_CLASS_SHIFT
                          : host_number(layout->host, object + MARK_SIZE, sizeof(uint32_t));
    return widen(layout, narrow, JVM_CLASS_BASE, JVM_CLASS_SHIFT);
}

const JavaClass *heap_class_of(Heap *heap, uint64_t object)
{
    return classes_find(heap->classes, class_address(heap, object));
}

uint64_t heap_field(Heap *heap, uint64_t object, HeapField field)
{
    static const char *const fields[HEAP_FIELD_COUNT][2] = {
        {"java.lang.Thread", "name"},
        {"java.lang.Thread", "eetop"},
        {"java.lang.Thread", "parkBlocker"},
        {"java.util.concurrent.locks.AbstractOwnableSynchronizer", "exclusiveOwnerThread"},
        {"java.lang.String", "value"},
        {"java.lang.String", "coder"}};
    uint64_t address = class_address(heap, object);
    const JavaClass *class = nullptr;
    for (int i = 0; i < MAX_ANCESTORS && (class = classes_find(heap->classes, address));
         i++, address = class->super) {
        if (strcmp(class->name, fields[field][0]) != 0)
            continue;
        heap->offsets[field] =
            heap->offsets[field] ?: classes_field_offset(heap->classes, address, fields[field][1]);
        return heap->offsets[field] ? object + heap->offsets[field] : 0;
    }
    return 0;
}

uint64_t heap_reference(Heap *heap, uint64_t address)
{
    const JvmLayout *layout = heap->classes->layout;
    return heap->has_short_references
               ? widen(layout, host_number(layout->host, address, sizeof(uint32_t)),
                       JVM_OBJECT_BASE, JVM_OBJECT_SHIFT)
               : host_pointer(layout->host, address);
}

uint64_t heap_root(Heap *heap, uint64_t holder, JvmField field)
{
    const JvmLayout *layout = heap->classes->layout;
    uint64_t value = jvm_read(layout, holder, field);
    return jvm_size(layout, JVM_HANDLE_OBJECT) ? jvm_read(layout, value, JVM_HANDLE_OBJECT) : value;
}

char *heap_string(Heap *heap, uint64_t object)
{
    const JvmLayout *layout = heap->classes->layout;
    uint64_t array = heap_reference(heap, heap_field(heap, object, FIELD_STRING_VALUE));
    const JavaClass *class = heap_class_of(heap, array);
    bool has_bytes = class && strcmp(class->name, "[B") == 0;
    if (!has_bytes && (!class || strcmp(class->name, "[C") != 0))
        return nullptr;
    uint64_t length_at = array + MARK_SIZE +
                         (heap->has_compact_headers ? 0
                          : heap->has_short_classes ? 4
                                                    : 8);
    uint64_t start =
        length_at + sizeof(uint32_t) + (layout->release < 23 && !heap->has_short_classes ? 4 : 0);
    gunichar2 text[THREAD_NAME_SIZE];
    size_t size = host_number(layout->host, length_at, sizeof(uint32_t)) * (has_bytes ? 1 : 2);
    size = space_read_some(layout->host->space, start, text, MIN(size, sizeof text));
    bool is_latin =
        has_bytes && !host_number(layout->host, heap_field(heap, object, FIELD_STRING_CODER), 1);
    gunichar wide[sizeof text];
    for (size_t i = 0; i < size; i++)
        wide[i] = ((const uint8_t *)text)[i];
    return is_latin ? g_ucs4_to_utf8(wide, (glong)size, nullptr, nullptr, nullptr)
                    : g_utf16_to_utf8(text, (glong)size / 2, &(glong){}, nullptr, nullptr);
}
