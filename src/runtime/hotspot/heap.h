/* The few objects of the Java heap that dwell reads. The collector may move one at any moment. */
#pragma once

#include "runtime/hotspot/classes.h"

typedef enum {
    FIELD_THREAD_NAME,
    FIELD_THREAD_NATIVE,
    FIELD_PARK_BLOCKER,
    FIELD_LOCK_OWNER,
    FIELD_STRING_VALUE,
    FIELD_STRING_CODER,
    HEAP_FIELD_COUNT
} HeapField;

/* Zero but for `classes` is new. */
typedef struct {
    Classes *classes;
    bool has_flags, has_short_references, has_short_classes, has_compact_headers;
    uint32_t offsets[HEAP_FIELD_COUNT];
} Heap;

/* nullptr if it is no object. */
const JavaClass *heap_class_of(Heap *heap, uint64_t object);

/* The field's address; 0 unless the object is of the class that has it. */
uint64_t heap_field(Heap *heap, uint64_t object, HeapField field);

/* The object that a field at this address refers to. */
uint64_t heap_reference(Heap *heap, uint64_t address);
/* The same for a field of the JVM's own, which in newer ones refers to it through a handle. */
uint64_t heap_root(Heap *heap, uint64_t holder, JvmField field);

/* A new string with as much of a java.lang.String as a name can need; nullptr if it is none. */
char *heap_string(Heap *heap, uint64_t object);
