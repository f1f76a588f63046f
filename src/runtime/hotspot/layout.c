#include "runtime/hotspot/layout.h"

#include <string.h>

enum { OLDEST_RELEASE = 8, NEWEST_RELEASE = 25, MAX_ENTRIES = 10000, MAX_NAME = 128 };

/* Each is a variable of the JVM's, which says where a table is or how its entries are laid out. */
enum {
    FIELDS,
    FIELD_STRIDE,
    FIELD_OWNER,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    EXPORT_COUNT
};
static const char *const exports[EXPORT_COUNT + 1] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryTypeStringOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
};

#define SPELLINGS(name, spellings) spellings,
static const char *const spellings[] = {JVM_FIELDS(SPELLINGS)};

/* Both are from a name: to a size, and to the address of an entry. */
static void read_tables(const RuntimeHost *host, const uint64_t *values, GHashTable *types,
                        GHashTable *fields)
{
    char owner[MAX_NAME], name[MAX_NAME];
    for (uint64_t i = 0, entry = values[TYPES];
         i < MAX_ENTRIES &&
         *host_string(host, host_pointer(host, entry + values[TYPE_NAME]), name, sizeof name);
         i++, entry += values[TYPE_STRIDE])
        g_hash_table_insert(types, g_strdup(name),
                            GSIZE_TO_POINTER(host_pointer(host, entry + values[TYPE_SIZE])));
    for (uint64_t i = 0, entry = values[FIELDS];
         i < MAX_ENTRIES &&
         *host_string(host, host_pointer(host, entry + values[FIELD_OWNER]), owner, sizeof owner);
         i++, entry += values[FIELD_STRIDE])
        g_hash_table_insert(
            fields,
            g_strconcat(owner, "::",
                        host_string(host, host_pointer(host, entry + values[FIELD_NAME]), name,
                                    sizeof name),
                        nullptr),
            GSIZE_TO_POINTER(entry));
}

static void resolve(JvmLayout *layout, JvmField field, const char *name, const uint64_t *values,
                    GHashTable *types, GHashTable *fields)
{
    const RuntimeHost *host = layout->host;
    uint64_t entry = GPOINTER_TO_SIZE(g_hash_table_lookup(fields, name));
    size_t size = GPOINTER_TO_SIZE(g_hash_table_lookup(types, name));
    if (entry) {
        char type[MAX_NAME];
        host_string(host, host_pointer(host, entry + values[FIELD_TYPE]), type, sizeof type);
        size = GPOINTER_TO_SIZE(g_hash_table_lookup(types, type));
        size = size && size < sizeof(uint64_t)   ? size
               : g_str_has_suffix(type, " uint") ? sizeof(uint32_t)
                                                 : sizeof(uint64_t);
        bool is_static = host_number(host, entry + values[FIELD_IS_STATIC], sizeof(int32_t));
        layout->fields[field].offset =
            host_pointer(host, entry + values[is_static ? FIELD_ADDRESS : FIELD_OFFSET]);
    }
    layout->fields[field].size = size <= MAX_JVM_TYPE_SIZE ? size : 0;
}

static char *refuse(const char *reason)
{
    return g_strdup_printf("the JVM's frames are shown as native code only: %s; dwell reads "
                           "HotSpot %d to %d on x86-64",
                           reason, OLDEST_RELEASE, NEWEST_RELEASE);
}

bool layout_read(JvmLayout *layout, const RuntimeHost *host, const Region *library, char **refusal)
{
    Range symbols[EXPORT_COUNT];
    uint64_t values[EXPORT_COUNT];
    if (!READS_HOTSPOT) {
        *refusal = refuse("this processor's are laid out otherwise");
        return false;
    }
    host_find_symbols(library, exports, symbols);
    for (int i = 0; i < EXPORT_COUNT; i++) {
        values[i] = host_pointer(host, symbols[i].start);
        if (!symbols[i].start || library->image->abi != &abi_native) {
            *refusal = refuse("this one does not describe itself in the way that dwell knows");
            return false;
        }
    }
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    read_tables(host, values, types, fields);

    *layout = (JvmLayout){host};
    g_autofree char *reason = nullptr;
    for (JvmField field = 0; field < JVM_FIELD_COUNT; field++) {
        bool is_optional = *spellings[field] == '?';
        g_auto(GStrv) names = g_strsplit(spellings[field] + is_optional, " ", -1);
        for (char **name = names; *name && !jvm_size(layout, field); name++)
            resolve(layout, field, *name, values, types, fields);
        if (!jvm_size(layout, field) && !is_optional && !reason)
            reason = g_strconcat("this one has no ", *names, nullptr);
    }
    /* Up to Java 8, HotSpot had version numbers of its own. */
    int version = (int)jvm_read(layout, 0, JVM_MAJOR_VERSION);
    layout->release = jvm_size(layout, JVM_CODE_HEAP) ? version - 17 : version;
    /* The tables are filled in while the library is loaded, and the version only after that. */
    if (!version)
        return false;
    if (!reason && (layout->release < OLDEST_RELEASE || layout->release > NEWEST_RELEASE))
        reason = g_strdup_printf("this one is Java %d", layout->release);
    *refusal = reason ? refuse(reason) : nullptr;
    return !reason;
}

int64_t jvm_take(const JvmLayout *layout, const uint8_t *copy, JvmField field)
{
    size_t size = MIN(jvm_size(layout, field), sizeof(uint64_t));
    uint64_t offset = layout->fields[field].offset, number = 0;
    if (!size || offset > MAX_JVM_TYPE_SIZE - sizeof number)
        return 0;
    memcpy(&number, copy + offset, size);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((number ^ sign) - sign);
}

/*
 * Six bits a byte, until one below 192. From Java 20 on, every byte is one more, so that none is 0.
 */
uint32_t packed_take(const JvmLayout *layout, Packed *packed)
{
    uint32_t number = 0;
    for (int i = 0; packed->next && packed->next < packed->end; i++) {
        uint8_t byte = *packed->next++;
        number += (byte - (uint32_t)(layout->release >= 20)) << 6 * i;
        if (byte < 192 || i == 4)
            return number;
    }
    packed->next = nullptr;
    return 0;
}
