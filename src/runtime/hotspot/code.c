#include "runtime/hotspot/code.h"

#include "base/clock.h"
#include "base/hash.h"

#include <string.h>

/* Code is freed only well after its last frame has gone, and a caller's has just been seen. */
constexpr int64_t CALLER_TRUST_NS = 50 * NS_PER_MS;

enum {
    MAX_SPOTS = 200000,
    MAX_INLINED = 64,
    FREE_SEGMENT = 255,
    MAX_HOPS = 100000,
    MAX_PROLOGUE = 256,
    CODE_AROUND = 64,
    WORD = 8
};

typedef struct {
    uint64_t address, code;
    uint8_t header[MAX_JVM_TYPE_SIZE];
} Blob;

void code_cache_init(CodeCache *cache, Classes *classes)
{
    *cache = (CodeCache){classes,
                         .spots = g_hash_table_new_full(hash_wide_key, nullptr, nullptr, g_free)};
}

void code_cache_clear(CodeCache *cache)
{
    g_hash_table_unref(cache->spots);
}

void code_cache_forget(CodeCache *cache)
{
    g_hash_table_remove_all(cache->spots);
}

Site *java_frame(const RuntimeHost *host, const Location *locations, size_t count)
{
    return host_frame(host, "[java]", locations, count);
}

Site *stub_frame(const RuntimeHost *host, const char *name)
{
    return host_frame(host, "[jvm]", &(Location){(char *)name}, 1);
}

/* These stay where they are once the interpreter has been generated. */
static void read_bounds(CodeCache *cache)
{
    const JvmLayout *layout = cache->classes->layout;
    uint64_t heaps = jvm_read(layout, 0, JVM_CODE_HEAPS),
             queue = jvm_read(layout, 0, JVM_INTERPRETER);
    uint64_t count = heaps ? jvm_read(layout, heaps, JVM_ARRAY_LENGTH) : 1;
    for (uint64_t i = 0; i < MIN(count, MAX_CODE_HEAPS); i++) {
        uint64_t heap =
            heaps ? host_pointer(layout->host, jvm_read(layout, heaps, JVM_ARRAY_DATA) + i * WORD)
                  : jvm_read(layout, 0, JVM_CODE_HEAP);
        uint64_t memory = jvm_at(layout, heap, JVM_HEAP_MEMORY);
        cache->heaps[i].memory = (Range){jvm_read(layout, memory, JVM_SPACE_START),
                                         jvm_read(layout, memory, JVM_SPACE_END)};
        cache->heaps[i].segments =
            jvm_read(layout, jvm_at(layout, heap, JVM_HEAP_SEGMENTS), JVM_SPACE_START);
        cache->heaps[i].segment_bits = jvm_read(layout, heap, JVM_HEAP_SEGMENT_BITS) & 31;
    }
    cache->call_stub_return = jvm_read(layout, 0, JVM_CALL_STUB_RETURN);
    cache->interpreter.start = jvm_read(layout, queue, JVM_QUEUE_START);
    cache->interpreter.end = cache->interpreter.start + jvm_read(layout, queue, JVM_QUEUE_SIZE);
}

static int heap_of(const CodeCache *cache, uint64_t pc)
{
    int index = 0;
    while (index < MAX_CODE_HEAPS && !range_contains(cache->heaps[index].memory, pc))
        index++;
    return index;
}

bool code_cache_contains(CodeCache *cache, uint64_t pc)
{
    /* Until Java code has run, the interpreter may still be cut down to its size. */
    if (!cache->interpreter.start || !g_hash_table_size(cache->spots))
        read_bounds(cache);
    return heap_of(cache, pc) < MAX_CODE_HEAPS;
}

/* The JVM keeps some of a blob's places as addresses, and some as distances from its start. */
static uint64_t place_in(const JvmLayout *layout, const Blob *blob, JvmField field, uint64_t base)
{
    return (uint64_t)jvm_take(layout, blob->header, field) +
           (jvm_size(layout, field) == WORD ? 0 : base);
}

/* Each segment has a byte that says how far to go back, until the one where the block starts. */
static bool read_blob(const CodeCache *cache, uint64_t pc, Blob *blob)
{
    const JvmLayout *layout = cache->classes->layout;
    auto heap = &cache->heaps[heap_of(cache, pc)];
    uint64_t segment = (pc - heap->memory.start) >> heap->segment_bits;
    uint8_t back = 1;
    for (int hops = 0; back; hops++, segment -= back)
        if (hops == MAX_HOPS ||
            !space_read(layout->host->space, heap->segments + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            return false;
    uint64_t block = heap->memory.start + (segment << heap->segment_bits);
    *blob = (Blob){block + jvm_size(layout, JVM_SIZE_OF_BLOCK)};
    space_read_some(layout->host->space, blob->address, blob->header,
                    jvm_size(layout, JVM_SIZE_OF_COMPILED));
    blob->code = place_in(layout, blob, JVM_BLOB_CODE, blob->address);
    return jvm_read(layout, block, JVM_BLOCK_IS_USED) && pc >= blob->code &&
           pc - blob->address < (uint64_t)jvm_take(layout, blob->header, JVM_BLOB_SIZE);
}

/*
 * The scope of the first point at or after the pc, of those that the compiler has described; or 0.
 */
static uint32_t find_scope(const JvmLayout *layout, const Blob *blob, uint64_t data, uint64_t pc)
{
    uint64_t points = place_in(layout, blob, JVM_COMPILED_POINTS, data),
             size = jvm_size(layout, JVM_SIZE_OF_POINT);
    uint64_t count =
                 (uint32_t)(place_in(layout, blob, JVM_COMPILED_POINTS_END, data) - points) / size,
             low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if ((int32_t)jvm_read(layout, points + middle * size, JVM_POINT_PC) <
            (int64_t)(pc - blob->code))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? (uint32_t)jvm_read(layout, points + low * size, JVM_POINT_SCOPE) : 0;
}

/* A scope is the scope that it is inlined in, its method and its bytecode index plus one. */
static Site *name_compiled(CodeCache *cache, const Blob *blob, uint64_t pc)
{
    const JvmLayout *layout = cache->classes->layout;
    uint64_t data =
        (uint64_t)jvm_take(layout, blob->header, JVM_COMPILED_IMMUTABLE_DATA) ?: blob->address;
    uint64_t scopes = place_in(layout, blob, JVM_COMPILED_SCOPES, data);
    uint64_t methods =
        jvm_size(layout, JVM_BLOB_MUTABLE_DATA)
            ? place_in(layout, blob, JVM_BLOB_RELOCATION_SIZE,
                       (uint64_t)jvm_take(layout, blob->header, JVM_BLOB_MUTABLE_DATA))
            : place_in(layout, blob, JVM_COMPILED_METADATA, blob->address);
    const JavaMethod *outermost = classes_find_method(
        cache->classes, (uint64_t)jvm_take(layout, blob->header, JVM_COMPILED_METHOD));
    if (!outermost)
        return nullptr;

    Location locations[MAX_INLINED], *first = locations + MAX_INLINED;
    const JavaMethod *method = nullptr;
    uint32_t scope = find_scope(layout, blob, data, pc);
    for (uint8_t bytes[15]; scope && first > locations;) {
        Packed packed = {bytes, bytes + space_read_some(layout->host->space, scopes + scope, bytes,
                                                        sizeof bytes)};
        scope = packed_take(layout, &packed);
        uint64_t number = packed_take(layout, &packed);
        if (!(method = classes_find_method(
                  cache->classes, host_pointer(layout->host, methods + (number - 1) * WORD))))
            break;
        *--first =
            (Location){method->function, method->file,
                       method_line(layout, method, (int64_t)packed_take(layout, &packed) - 1)};
    }
    /* Scopes that do not lead to the blob's own method have been misread, and none is believed. */
    if (scope || method != outermost)
        return java_frame(layout->host, &(Location){outermost->function, outermost->file}, 1);
    return java_frame(layout->host, first, (size_t)(locations + MAX_INLINED - first));
}

static Code read_code(const JvmLayout *layout, uint64_t address, uint8_t *bytes, size_t size)
{
    return (Code){bytes, address, space_read_some(layout->host->space, address, bytes, size)};
}

/* Outside its first and last few instructions, a compiled method's frame has the one size. */
static void shape_interrupted(const JvmLayout *layout, const Blob *blob, uint64_t pc, Spot *spot)
{
    uint8_t bytes[MAX_PROLOGUE];
    FrameShape shape;
    uint64_t entry = place_in(layout, blob, JVM_COMPILED_ENTRY, blob->code);
    bool is_compiled = spot->kind == SPOT_COMPILED;
    if (is_compiled && pc <= entry)
        spot->shape = (FrameShape){.sp_depth = WORD};
    else if (is_compiled && pc < place_in(layout, blob, JVM_BLOB_FRAME_COMPLETE, blob->code)
                 ? code_frame_shape(&abi_native, read_code(layout, entry, bytes, sizeof bytes), pc,
                                    &shape)
                 : code_shape_before_return(&abi_native, read_code(layout, pc, bytes, CODE_AROUND),
                                            pc, &shape))
        spot->shape = shape;
    else if (!is_compiled)
        spot->shape = (FrameShape){};
}

static Spot read_spot(CodeCache *cache, uint64_t pc, bool is_caller)
{
    const JvmLayout *layout = cache->classes->layout;
    Blob blob;
    char name[100];
    if (!read_blob(cache, pc, &blob) ||
        !*host_string(layout->host, (uint64_t)jvm_take(layout, blob.header, JVM_BLOB_NAME), name,
                      sizeof name))
        return (Spot){};
    int64_t words = jvm_take(layout, blob.header, JVM_BLOB_FRAME_WORDS);
    Spot spot = {g_str_has_suffix(name, "nmethod") ? SPOT_COMPILED : SPOT_STUB,
                 .blob = {blob.address,
                          blob.address + (uint64_t)jvm_take(layout, blob.header, JVM_BLOB_SIZE)},
                 .is_interruption = strcmp(name, "SafepointBlob") == 0,
                 .rebuilds_frames = strcmp(name, "DeoptimizationBlob") == 0 ||
                                    strcmp(name, "UncommonTrapBlob") == 0,
                 .original_pc_offset = jvm_take(layout, blob.header, JVM_COMPILED_ORIGINAL_PC),
                 .compile_id = (uint32_t)jvm_take(layout, blob.header, JVM_COMPILED_ID)};
    if (words >= 2 && words < 1 << 20)
        spot.shape = (FrameShape){.sp_depth = (int32_t)words * WORD, .fp_saved_at = 2 * WORD};
    if (spot.kind == SPOT_COMPILED &&
        (pc == place_in(layout, &blob, JVM_COMPILED_DEOPT, blob.address) ||
         pc == place_in(layout, &blob, JVM_COMPILED_HANDLE_DEOPT, blob.address))) {
        spot.kind = SPOT_DEOPTIMIZED;
        return spot;
    }
    uint8_t bytes[CODE_AROUND];
    if (!is_caller)
        shape_interrupted(layout, &blob, pc, &spot);
    else if (!code_call_in_generated(read_code(layout, pc - sizeof bytes, bytes, sizeof bytes), pc,
                                     &spot.call_target))
        return (Spot){};
    spot.site = spot.kind == SPOT_COMPILED
                    ? name_compiled(cache, &blob, pc)
                    : stub_frame(layout->host, pc == cache->call_stub_return ? "call_stub" : name);
    return spot.site ? spot : (Spot){};
}

/* Each compilation has a number of its own, and stubs are never freed. */
static bool is_still_there(const JvmLayout *layout, Spot *spot, bool is_caller, int64_t now_ns)
{
    if (spot->kind == SPOT_STUB || (is_caller && now_ns - spot->checked_ns < CALLER_TRUST_NS))
        return true;
    spot->checked_ns = now_ns;
    return jvm_read(layout, spot->blob.start, JVM_COMPILED_ID) == spot->compile_id &&
           jvm_read(layout, spot->blob.start - jvm_size(layout, JVM_SIZE_OF_BLOCK),
                    JVM_BLOCK_IS_USED);
}

Spot code_cache_find(CodeCache *cache, uint64_t pc, bool is_caller, int64_t now_ns)
{
    gpointer key = GSIZE_TO_POINTER(pc << 1 | is_caller);
    Spot *known = g_hash_table_lookup(cache->spots, key);
    if (known && is_still_there(cache->classes->layout, known, is_caller, now_ns))
        return *known;
    Spot spot = read_spot(cache, pc, is_caller);
    spot.checked_ns = now_ns;
    if (g_hash_table_size(cache->spots) >= MAX_SPOTS)
        code_cache_forget(cache);
    if (spot.kind)
        g_hash_table_insert(cache->spots, key, g_memdup2(&spot, sizeof spot));
    else
        g_hash_table_remove(cache->spots, key);
    return spot;
}
