#include "runtime/hotspot/classes.h"

#include "base/hash.h"

#include <string.h>

enum { MAX_SYMBOL = 1000, MAX_REMEMBERED = 100000, MAX_TABLE_BYTES = 1 << 18, HAS_LINES = 1 };

static void class_free(gpointer class)
{
    g_free(((JavaClass *)class)->name);
    g_free(class);
}

static void method_free(gpointer data)
{
    JavaMethod *method = data;
    g_free(method->function);
    g_free(method->file);
    g_clear_pointer(&method->lines, g_bytes_unref);
    g_hash_table_unref(method->frames);
    g_free(method);
}

void classes_init(Classes *classes, const JvmLayout *layout)
{
    *classes = (Classes){layout, g_hash_table_new_full(hash_wide_key, nullptr, nullptr, class_free),
                         g_hash_table_new_full(hash_wide_key, nullptr, nullptr, method_free),
                         g_array_new(FALSE, FALSE, sizeof(gpointer))};
}

void classes_clear(Classes *classes)
{
    g_hash_table_unref(classes->classes);
    g_hash_table_unref(classes->methods);
    g_array_unref(classes->doubtful);
}

void classes_forget(Classes *classes)
{
    g_hash_table_remove_all(classes->classes);
    g_hash_table_remove_all(classes->methods);
}

void classes_refresh(Classes *classes)
{
    for (guint i = 0; i < classes->doubtful->len; i++) {
        g_hash_table_remove(classes->classes, g_array_index(classes->doubtful, gpointer, i));
        g_hash_table_remove(classes->methods, g_array_index(classes->doubtful, gpointer, i));
    }
    g_array_set_size(classes->doubtful, 0);
    const JvmLayout *layout = classes->layout;
    uint64_t collections = jvm_read(layout, jvm_read(layout, 0, JVM_HEAP), JVM_HEAP_COLLECTIONS);
    if (collections == classes->collections &&
        g_hash_table_size(classes->methods) + g_hash_table_size(classes->classes) < MAX_REMEMBERED)
        return;
    classes->collections = collections;
    classes_forget(classes);
}

/* nullptr unless it reads as a name. */
static char *read_symbol(const JvmLayout *layout, uint64_t symbol)
{
    char text[MAX_SYMBOL];
    size_t length = jvm_read(layout, symbol, JVM_SYMBOL_LENGTH);
    length = MIN(length, sizeof text);
    if (!length ||
        !space_read(layout->host->space, jvm_at(layout, symbol, JVM_SYMBOL_BODY), text, length) ||
        memchr(text, 0, length))
        return nullptr;
    return g_strndup(text, length);
}

static char *read_constant(const JvmLayout *layout, uint64_t pool, uint64_t index)
{
    /* The lowest bit is a tag. */
    uint64_t symbol = host_pointer(layout->host, pool + jvm_size(layout, JVM_SIZE_OF_POOL) +
                                                     index * sizeof symbol);
    return index ? read_symbol(layout, symbol & ~UINT64_C(1)) : nullptr;
}

/* A lambda's class has its address in its name, which would differ from run to run. */
static void drop_address(char *name)
{
    char *address = g_strrstr(name, "+0x") ?: strrchr(name, '/');
    if (address && g_ascii_isdigit(address[1]))
        *address = '\0';
}

const JavaClass *classes_find(Classes *classes, uint64_t address)
{
    JavaClass *class = g_hash_table_lookup(classes->classes, GSIZE_TO_POINTER(address));
    char *name =
        class ? nullptr
              : read_symbol(classes->layout, jvm_read(classes->layout, address, JVM_CLASS_NAME));
    if (!name)
        return class;
    drop_address(name);
    class = g_new(JavaClass, 1);
    *class = (JavaClass){g_strdelimit(name, "/", '.'),
                         jvm_read(classes->layout, address, JVM_CLASS_SUPER)};
    g_hash_table_insert(classes->classes, GSIZE_TO_POINTER(address), class);
    return class;
}

static GBytes *read_bytes(const JvmLayout *layout, uint64_t address, uint64_t size)
{
    size = MIN(size, MAX_TABLE_BYTES);
    void *bytes = g_malloc(size);
    return g_bytes_new_take(bytes, space_read_some(layout->host->space, address, bytes, size));
}

/* "java/util/Map.java", as it lies in a source tree. */
static char *source_path(const JvmLayout *layout, uint64_t pool, uint64_t class,
                         const char *class_name)
{
    g_autofree char *file = read_constant(layout, pool,
                                          jvm_read(layout, pool, JVM_POOL_SOURCE)
                                              ?: jvm_read(layout, class, JVM_CLASS_SOURCE));
    const char *dot = strrchr(class_name, '.');
    g_autofree char *folder = g_strndup(class_name, dot ? (gsize)(dot + 1 - class_name) : 0);
    return file ? g_strconcat(g_strdelimit(folder, ".", '/'), file, nullptr) : nullptr;
}

JavaMethod *classes_find_method(Classes *classes, uint64_t address)
{
    const JvmLayout *layout = classes->layout;
    JavaMethod *method = g_hash_table_lookup(classes->methods, GSIZE_TO_POINTER(address));
    if (method)
        return method;
    uint64_t constant = jvm_read(layout, address, JVM_METHOD_CONSTANT_PART),
             start = constant + jvm_size(layout, JVM_SIZE_OF_METHOD);
    uint8_t header[MAX_JVM_TYPE_SIZE] = {};
    if (!constant || !space_read(layout->host->space, constant, header, start - constant))
        return nullptr;
    uint64_t pool = (uint64_t)jvm_take(layout, header, JVM_METHOD_POOL),
             holder = jvm_read(layout, pool, JVM_POOL_CLASS);
    /* The class has a pool of its own only if all these really are what they seem. */
    const JavaClass *class =
        jvm_read(layout, jvm_read(layout, holder, JVM_CLASS_POOL), JVM_POOL_CLASS) == holder
            ? classes_find(classes, holder)
            : nullptr;
    g_autofree char *name =
        class ? read_constant(layout, pool, (uint16_t)jvm_take(layout, header, JVM_METHOD_NAME))
              : nullptr;
    if (!name)
        return nullptr;

    method = g_new(JavaMethod, 1);
    *method =
        (JavaMethod){g_strconcat(class->name, ".", name, nullptr),
                     source_path(layout, pool, holder, class->name),
                     {start, start + (uint16_t)jvm_take(layout, header, JVM_METHOD_CODE_SIZE)},
                     .holder = holder,
                     .frames = g_hash_table_new(nullptr, nullptr)};
    uint64_t end =
        constant + (uint64_t)jvm_take(layout, header, JVM_METHOD_WORDS) * sizeof(uint64_t);
    if ((jvm_take(layout, header, JVM_METHOD_FLAGS) & HAS_LINES) && end > method->code.end)
        method->lines = read_bytes(layout, method->code.end, end - method->code.end);
    g_hash_table_insert(classes->methods, GSIZE_TO_POINTER(address), method);
    return method;
}

JavaMethod *classes_try_method(Classes *classes, uint64_t address)
{
    bool is_known = g_hash_table_contains(classes->methods, GSIZE_TO_POINTER(address));
    JavaMethod *method = classes_find_method(classes, address);
    if (method && !is_known)
        g_array_append_vals(
            classes->doubtful,
            (gpointer[]){GSIZE_TO_POINTER(address), GSIZE_TO_POINTER(method->holder)}, 2);
    return method;
}

static Packed unpack(GBytes *bytes)
{
    gsize size = 0;
    const uint8_t *start = bytes ? g_bytes_get_data(bytes, &size) : nullptr;
    return (Packed){start, start ? start + size : nullptr};
}

static int64_t take_signed(const JvmLayout *layout, Packed *packed)
{
    uint32_t number = packed_take(layout, packed);
    return number & 1 ? -(int64_t)(number >> 1) - 1 : number >> 1;
}

/* A byte has both steps, or is 255 and two numbers follow. They need not be in order. */
int method_line(const JvmLayout *layout, const JavaMethod *method, int64_t bytecode_index)
{
    int64_t index = 0, line = 0, best_index = -1, best_line = 0;
    for (Packed packed = unpack(method->lines);
         packed.next && packed.next < packed.end && *packed.next;) {
        uint8_t steps = *packed.next++;
        index += steps == 255 ? take_signed(layout, &packed) : steps >> 3;
        line += steps == 255 ? take_signed(layout, &packed) : steps & 7;
        if (index <= MAX(bytecode_index, 0) &&
            (index > best_index || (index == best_index && index != bytecode_index))) {
            best_index = index;
            best_line = line;
        }
    }
    return (int)CLAMP(best_line, 0, UINT16_MAX);
}

static bool is_called(const JvmLayout *layout, uint64_t pool, uint64_t index, const char *name)
{
    g_autofree char *found = read_constant(layout, pool, index);
    return g_strcmp0(found, name) == 0;
}

/* Up to Java 20: six 16-bit numbers a field, after the array's length. */
static uint32_t search_field_array(const JvmLayout *layout, uint64_t class, uint64_t pool,
                                   const char *name)
{
    enum { NAME = 1, OFFSET_LOW = 4, OFFSET_HIGH, SLOTS, TAG_BITS = 2 };
    uint16_t field[SLOTS];
    uint64_t at = jvm_read(layout, class, JVM_CLASS_FIELD_ARRAY) + sizeof(int32_t);
    for (uint64_t left = (uint16_t)jvm_read(layout, class, JVM_CLASS_FIELD_COUNT);
         left-- && space_read(layout->host->space, at, field, sizeof field); at += sizeof field)
        if (is_called(layout, pool, field[NAME], name))
            return ((uint32_t)field[OFFSET_HIGH] << 16 | field[OFFSET_LOW]) >> TAG_BITS;
    return 0;
}

/*
 * Two counts, and then five packed numbers a field. Some bits of the fifth each announce one more.
 */
static uint32_t search_field_stream(const JvmLayout *layout, uint64_t class, uint64_t pool,
                                    const char *name)
{
    enum { NAME, OFFSET = 2, FLAGS = 4, FIXED, ANNOUNCING_FLAGS = 0x15 };
    uint64_t array = jvm_read(layout, class, JVM_CLASS_FIELD_STREAM);
    g_autoptr(GBytes) bytes = read_bytes(layout, array + sizeof(int32_t),
                                         host_number(layout->host, array, sizeof(int32_t)));
    Packed packed = unpack(bytes);
    uint32_t left = packed_take(layout, &packed), field[FIXED];
    for (packed_take(layout, &packed); left-- && packed.next;) {
        for (int i = 0; i < FIXED; i++)
            field[i] = packed_take(layout, &packed);
        for (int more = __builtin_popcount(field[FLAGS] & ANNOUNCING_FLAGS); more--;)
            packed_take(layout, &packed);
        if (is_called(layout, pool, field[NAME], name))
            return field[OFFSET];
    }
    return 0;
}

uint32_t classes_field_offset(Classes *classes, uint64_t class, const char *name)
{
    const JvmLayout *layout = classes->layout;
    return (jvm_size(layout, JVM_CLASS_FIELD_STREAM) ? search_field_stream : search_field_array)(
        layout, class, jvm_read(layout, class, JVM_CLASS_POOL), name);
}
