/* Where this JVM keeps things, by the tables that it exports for debuggers. */
#pragma once

#include "runtime/host.h"

/* A name for each, and what JVMs of different ages call it. Those after a ? need not be there. */
#define JVM_FIELDS(ROW)                                                                            \
    ROW(MAJOR_VERSION, "Abstract_VM_Version::_vm_major_version")                                   \
    ROW(CODE_HEAP, "?CodeCache::_heap")                                                            \
    ROW(CODE_HEAPS, "?CodeCache::_heaps")                                                          \
    ROW(ARRAY_LENGTH, "GrowableArrayBase::_len GenericGrowableArray::_len")                        \
    ROW(ARRAY_DATA, "GrowableArray<int>::_data")                                                   \
    ROW(HEAP_MEMORY, "CodeHeap::_memory")                                                          \
    ROW(HEAP_SEGMENTS, "CodeHeap::_segmap")                                                        \
    ROW(HEAP_SEGMENT_BITS, "CodeHeap::_log2_segment_size")                                         \
    ROW(SPACE_START, "VirtualSpace::_low_boundary")                                                \
    ROW(SPACE_END, "VirtualSpace::_high_boundary")                                                 \
    ROW(BLOCK_IS_USED, "HeapBlock::Header::_used")                                                 \
    ROW(BLOB_NAME, "CodeBlob::_name")                                                              \
    ROW(BLOB_SIZE, "CodeBlob::_size")                                                              \
    ROW(BLOB_CODE, "CodeBlob::_code_begin CodeBlob::_code_offset")                                 \
    ROW(BLOB_FRAME_WORDS, "CodeBlob::_frame_size")                                                 \
    ROW(BLOB_FRAME_COMPLETE, "CodeBlob::_frame_complete_offset")                                   \
    ROW(BLOB_MUTABLE_DATA, "?CodeBlob::_mutable_data")                                             \
    ROW(BLOB_RELOCATION_SIZE, "?CodeBlob::_relocation_size")                                       \
    ROW(COMPILED_METHOD, "CompiledMethod::_method nmethod::_method")                               \
    ROW(COMPILED_ID, "nmethod::_compile_id")                                                       \
    ROW(COMPILED_ENTRY, "nmethod::_verified_entry_point nmethod::_verified_entry_offset")          \
    ROW(COMPILED_DEOPT, "CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_offset "     \
                        "nmethod::_deoptimize_offset")                                             \
    ROW(COMPILED_HANDLE_DEOPT, "CompiledMethod::_deopt_mh_handler_begin "                          \
                               "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset") \
    ROW(COMPILED_ORIGINAL_PC, "nmethod::_orig_pc_offset")                                          \
    ROW(COMPILED_IMMUTABLE_DATA, "?nmethod::_immutable_data")                                      \
    ROW(COMPILED_METADATA, "?nmethod::_metadata_offset")                                           \
    ROW(COMPILED_POINTS, "nmethod::_scopes_pcs_offset")                                            \
    ROW(COMPILED_POINTS_END, "nmethod::_dependencies_offset nmethod::_scopes_data_offset")         \
    ROW(COMPILED_SCOPES, "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset")        \
    ROW(POINT_PC, "PcDesc::_pc_offset")                                                            \
    ROW(POINT_SCOPE, "PcDesc::_scope_decode_offset")                                               \
    ROW(INTERPRETER, "AbstractInterpreter::_code")                                                 \
    ROW(QUEUE_START, "StubQueue::_stub_buffer")                                                    \
    ROW(QUEUE_SIZE, "StubQueue::_buffer_limit")                                                    \
    ROW(CALL_STUB_RETURN, "StubRoutines::_call_stub_return_address")                               \
    ROW(METHOD_CONSTANT_PART, "Method::_constMethod")                                              \
    ROW(METHOD_POOL, "ConstMethod::_constants")                                                    \
    ROW(METHOD_NAME, "ConstMethod::_name_index")                                                   \
    ROW(METHOD_FLAGS, "ConstMethod::_flags ConstMethod::_flags._flags")                            \
    ROW(METHOD_CODE_SIZE, "ConstMethod::_code_size")                                               \
    ROW(METHOD_WORDS, "ConstMethod::_constMethod_size")                                            \
    ROW(POOL_CLASS, "ConstantPool::_pool_holder")                                                  \
    ROW(POOL_SOURCE, "?ConstantPool::_source_file_name_index")                                     \
    ROW(CLASS_SOURCE, "?InstanceKlass::_source_file_name_index")                                   \
    ROW(CLASS_NAME, "Klass::_name")                                                                \
    ROW(CLASS_SUPER, "Klass::_super")                                                              \
    ROW(CLASS_POOL, "InstanceKlass::_constants")                                                   \
    ROW(CLASS_FIELD_ARRAY, "?InstanceKlass::_fields")                                              \
    ROW(CLASS_FIELD_COUNT, "?InstanceKlass::_java_fields_count")                                   \
    ROW(CLASS_FIELD_STREAM, "?InstanceKlass::_fieldinfo_stream")                                   \
    ROW(SYMBOL_LENGTH, "Symbol::_length")                                                          \
    ROW(SYMBOL_BODY, "Symbol::_body")                                                              \
    ROW(HEAP, "Universe::_collectedHeap")                                                          \
    ROW(HEAP_COLLECTIONS, "CollectedHeap::_total_collections")                                     \
    ROW(COUNTERS_START, "?PerfMemory::_start")                                                     \
    ROW(COUNTERS_END, "?PerfMemory::_top")                                                         \
    ROW(OBJECT_BASE,                                                                               \
        "CompressedOops::_base CompressedOops::_narrow_oop._base Universe::_narrow_oop._base")     \
    ROW(OBJECT_SHIFT,                                                                              \
        "CompressedOops::_shift CompressedOops::_narrow_oop._shift Universe::_narrow_oop._shift")  \
    ROW(CLASS_BASE, "CompressedKlassPointers::_base CompressedKlassPointers::_narrow_klass._base " \
                    "Universe::_narrow_klass._base")                                               \
    ROW(CLASS_SHIFT,                                                                               \
        "CompressedKlassPointers::_shift CompressedKlassPointers::_narrow_klass._shift "           \
        "Universe::_narrow_klass._shift")                                                          \
    ROW(FLAGS, "JVMFlag::flags Flag::flags")                                                       \
    ROW(FLAG_COUNT, "JVMFlag::numFlags Flag::numFlags")                                            \
    ROW(FLAG_NAME, "JVMFlag::_name Flag::_name")                                                   \
    ROW(FLAG_VALUE, "JVMFlag::_addr Flag::_addr")                                                  \
    ROW(FIRST_THREAD, "?Threads::_thread_list")                                                    \
    ROW(NEXT_THREAD, "?JavaThread::_next")                                                         \
    ROW(THREADS, "?ThreadsSMRSupport::_java_thread_list")                                          \
    ROW(THREADS_LENGTH, "?ThreadsList::_length")                                                   \
    ROW(THREADS_DATA, "?ThreadsList::_threads")                                                    \
    ROW(THREAD_SYSTEM_PART, "JavaThread::_osthread Thread::_osthread")                             \
    ROW(THREAD_TID, "OSThread::_thread_id")                                                        \
    ROW(THREAD_OBJECT, "JavaThread::_threadObj")                                                   \
    ROW(THREAD_ANCHOR, "JavaThread::_anchor")                                                      \
    ROW(THREAD_STACK_END, "JavaThread::_stack_base")                                               \
    ROW(THREAD_STACK_SIZE, "JavaThread::_stack_size")                                              \
    ROW(THREAD_ENTERS, "JavaThread::_current_pending_monitor Thread::_current_pending_monitor")    \
    ROW(THREAD_AWAITS, "JavaThread::_current_waiting_monitor Thread::_current_waiting_monitor")    \
    ROW(THREAD_OWNER_ID, "?JavaThread::_monitor_owner_id")                                         \
    ROW(THREAD_LOCKS, "?JavaThread::_lock_stack")                                                  \
    ROW(LOCKS_END, "?LockStack::_top")                                                             \
    ROW(LOCKS_START, "?LockStack::_base[0]")                                                       \
    ROW(ANCHOR_SP, "JavaFrameAnchor::_last_Java_sp")                                               \
    ROW(ANCHOR_FP, "JavaFrameAnchor::_last_Java_fp")                                               \
    ROW(HANDLE_OBJECT, "?OopHandle::_obj")                                                         \
    ROW(MONITOR_OBJECT, "ObjectMonitor::_object")                                                  \
    ROW(MONITOR_OWNER, "ObjectMonitor::_owner")                                                    \
    ROW(MONITOR_STACK_LOCK, "?ObjectMonitor::_stack_locker")                                       \
    ROW(SIZE_OF_BLOCK, "HeapBlock")                                                                \
    ROW(SIZE_OF_COMPILED, "nmethod")                                                               \
    ROW(SIZE_OF_POINT, "PcDesc")                                                                   \
    ROW(SIZE_OF_METHOD, "ConstMethod")                                                             \
    ROW(SIZE_OF_POOL, "ConstantPool")                                                              \
    ROW(SIZE_OF_FLAG, "JVMFlag Flag")

#define JVM_FIELD_NAME(name, spellings) JVM_##name,
typedef enum { JVM_FIELDS(JVM_FIELD_NAME) JVM_FIELD_COUNT } JvmField;

/* No type that dwell reads whole is larger. */
enum { MAX_JVM_TYPE_SIZE = 1024 };

typedef struct {
    const RuntimeHost *host;
    int release; /* 8, 11, 17 and so on */
    struct {
        uint64_t offset; /* for a static field, its address */
        size_t size;     /* 0 if this JVM has no such field */
    } fields[JVM_FIELD_COUNT];
} JvmLayout;

/* False with no refusal if the JVM has only begun to start. */
bool layout_read(JvmLayout *layout, const RuntimeHost *host, const Region *library, char **refusal);

static inline size_t jvm_size(const JvmLayout *layout, JvmField field)
{
    return layout->fields[field].size;
}

/* An `object` of 0 goes with a static field. */
static inline uint64_t jvm_at(const JvmLayout *layout, uint64_t object, JvmField field)
{
    return object + layout->fields[field].offset;
}

/* 0 if there is no such field, or it cannot be read. */
static inline uint64_t jvm_read(const JvmLayout *layout, uint64_t object, JvmField field)
{
    return jvm_size(layout, field)
               ? host_number(layout->host, jvm_at(layout, object, field), jvm_size(layout, field))
               : 0;
}

/* The same from a copy of MAX_JVM_TYPE_SIZE bytes, and with a sign. */
int64_t jvm_take(const JvmLayout *layout, const uint8_t *copy, JvmField field);

/* The JVM's packed numbers. */
typedef struct {
    const uint8_t *next, *end; /* `next` becomes nullptr on running out */
} Packed;

uint32_t packed_take(const JvmLayout *layout, Packed *packed);
