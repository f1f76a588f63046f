#include "runtime/cpython/objects.h"

enum { TYPE_NAME = 24, TYPE_FLAGS = 168, MAX_CHARACTERS = 1024, MAX_ITEMS = 1 << 14 };
enum {
    HAS_INLINE_VALUES = 1 << 2,
    HAS_MANAGED_DICT = 1 << 4,
    IS_TUPLE = 1 << 26,
    IS_BYTES = 1 << 27,
    IS_STR = 1 << 28,
    IS_DICT = 1 << 29,
};

bool type_is(const Python *python, uint64_t type, const char *name, uint64_t *known)
{
    char text[16];
    if (!*known &&
        strcmp(name, host_string(python->host, host_pointer(python->host, type + TYPE_NAME), text,
                                 sizeof text)) == 0)
        *known = type;
    return type && type == *known;
}

static bool has_flag(const Python *python, uint64_t object, uint64_t flag)
{
    uint64_t type = host_pointer(python->host, object + OBJECT_TYPE);
    return host_pointer(python->host, type + TYPE_FLAGS) & flag;
}

char *object_text(const Python *python, uint64_t object)
{
    enum { STATE = 32, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6 };
    uint8_t header[STATE + 1], units[MAX_CHARACTERS * sizeof(gunichar)];
    if (!space_read(python->host->space, object, header, sizeof header) ||
        !has_flag(python, object, IS_STR))
        return nullptr;
    unsigned width = header[STATE] >> 2 & 7;
    unsigned length = (unsigned)MIN(word_at(header, OBJECT_SIZE), MAX_CHARACTERS);
    const PythonLayout *layout = python->layout;
    uint64_t start = !(header[STATE] & IS_COMPACT)
                         ? host_pointer(python->host, object + layout->compact_text)
                     : header[STATE] & IS_ASCII ? object + layout->ascii_text
                                                : object + layout->compact_text;
    if ((width != 1 && width != 2 && width != 4) ||
        (length && !space_read(python->host->space, start, units, (size_t)length * width)))
        return nullptr;
    GString *text = g_string_sized_new(length);
    for (unsigned i = 0; i < length; i++) {
        gunichar character = (gunichar)field_at(units, i * width, width);
        g_string_append_unichar(text,
                                character && g_unichar_validate(character) ? character : 0xfffd);
    }
    return g_string_free(text, FALSE);
}

GBytes *object_bytes(const Python *python, uint64_t object, size_t limit)
{
    enum { CONTENTS = 32 };
    uint64_t size = host_pointer(python->host, object + OBJECT_SIZE);
    if (size > limit || !has_flag(python, object, IS_BYTES))
        return nullptr;
    void *contents = g_malloc(size + 1);
    return g_bytes_new_take(
        contents, space_read_some(python->host->space, object + CONTENTS, contents, size));
}

static bool is_text(const Python *python, uint64_t object, const char *text)
{
    g_autofree char *found = host_pointer(python->host, object + OBJECT_SIZE) == strlen(text)
                                 ? object_text(python, object)
                                 : nullptr;
    return g_strcmp0(found, text) == 0;
}

bool tuple_has_text(const Python *python, uint64_t tuple, const char *text)
{
    enum { ITEMS = 24, MAX_NAMES = 256 };
    uint64_t count =
        has_flag(python, tuple, IS_TUPLE) ? host_pointer(python->host, tuple + OBJECT_SIZE) : 0;
    for (uint64_t i = 0; i < MIN(count, MAX_NAMES); i++)
        if (is_text(python, host_pointer(python->host, tuple + ITEMS + i * sizeof i), text))
            return true;
    return false;
}

/* By `text`, or else by `hash`. Where instances share their keys, the `values` lie apart. */
static uint64_t find_in_keys(const Python *python, uint64_t keys, uint64_t values, const char *text,
                             uint64_t hash)
{
    enum { LOG_INDEX_BYTES = 9, KIND = 10, ENTRY_COUNT = 24, INDICES = 32, WITH_HASHES = 0 };
    uint8_t header[INDICES];
    if (!space_read(python->host->space, keys, header, sizeof header) ||
        header[LOG_INDEX_BYTES] >= 32)
        return 0;
    size_t width = header[KIND] == WITH_HASHES ? 3 : 2;
    size_t count = MIN(word_at(header, ENTRY_COUNT), MAX_ITEMS);
    g_autofree uint64_t *entries = g_new(uint64_t, count *width + 1);
    if (!space_read(python->host->space, keys + INDICES + (1U << header[LOG_INDEX_BYTES]), entries,
                    count * width * sizeof *entries))
        return 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *entry = entries + i * width;
        uint64_t key = entry[width - 2];
        if (key && (text ? is_text(python, key, text) : width == 3 && entry[0] == hash))
            return values ? host_pointer(python->host,
                                         values + python->layout->dict_values + i * sizeof key)
                          : entry[width - 1];
    }
    return 0;
}

static uint64_t find_in_dict(const Python *python, uint64_t dict, const char *text, uint64_t hash)
{
    enum { KEYS = 32, VALUES = 40 };
    return has_flag(python, dict, IS_DICT)
               ? find_in_keys(python, host_pointer(python->host, dict + KEYS),
                              host_pointer(python->host, dict + VALUES), text, hash)
               : 0;
}

uint64_t dict_find_text(const Python *python, uint64_t dict, const char *key)
{
    return find_in_dict(python, dict, key, 0);
}

/* An int below 2^61 is its own hash. */
uint64_t dict_find_number(const Python *python, uint64_t dict, uint64_t key)
{
    return find_in_dict(python, dict, nullptr, key);
}

uint64_t module_attribute(const Python *python, uint64_t module, const char *name)
{
    enum { DICT = 16 };
    return dict_find_text(python, host_pointer(python->host, module + DICT), name);
}

/* Until something asks for its __dict__, an instance has only values, and its type has the keys. */
uint64_t instance_attribute(const Python *python, uint64_t object, const char *name)
{
    enum { DICT_BEFORE = 24, VALUES_BEFORE = 32, INLINE_VALUES = 16 };
    const RuntimeHost *host = python->host;
    if (!has_flag(python, object, HAS_MANAGED_DICT))
        return 0;
    uint64_t dict = host_pointer(host, object - DICT_BEFORE), values = 0;
    if (python->layout->minor == 11)
        values = host_pointer(host, object - VALUES_BEFORE);
    else if (python->layout->minor == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (!dict && has_flag(python, object, HAS_INLINE_VALUES))
        values = object + INLINE_VALUES;
    if (!values)
        return dict_find_text(python, dict, name);
    uint64_t type = host_pointer(host, object + OBJECT_TYPE);
    return find_in_keys(python, host_pointer(host, type + python->layout->shared_keys), values,
                        name, 0);
}
