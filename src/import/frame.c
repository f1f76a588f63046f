#include "import/frame.h"

#include "symbol/demangle.h"

#include <string.h>

#define DIGITS "0123456789"

void log_frame_clear(gpointer data)
{
    LogFrame *frame = data;
    g_free(frame->name);
    g_free(frame->module);
    g_free(frame->file);
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool starts(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool frame_line_split(const char *line, int64_t *number, const char **rest)
{
    size_t digits = *line == '#' ? strspn(line + 1, DIGITS) : 0;
    if (!digits || !g_ascii_isspace(line[1 + digits]))
        return false;
    *number = g_ascii_strtoll(line + 1, nullptr, 10);
    *rest = skip_blanks(line + 1 + digits);
    return true;
}

/* The length of a C++ operator's name at `at`, or of an arrow: their brackets pair with nothing. */
static size_t unpaired_length(const char *start, const char *at)
{
    if (starts(at, "->"))
        return strlen("->");
    if (!starts(at, "operator") || (at > start && (g_ascii_isalnum(at[-1]) || at[-1] == '_')))
        return 0;
    const char *sign = at + strlen("operator");
    return (size_t)(sign - at) + (starts(sign, "()") ? strlen("()") : strspn(sign, "<>=-"));
}

/* Whether the name goes on after brackets, as in `f(int)::{lambda()#1}` and Go's `(*T).Method`. */
static bool name_goes_on(const char *after)
{
    return starts(after, "::") || starts(after, " const::") || *after == '.';
}

/* Drops the parameters and all after them, and the return type that a template's name has. */
static char *bare_name(const char *text)
{
    const char *at = text, *last_word = text, *group = nullptr;
    bool is_operator = false;
    for (int depth = 0; *at; at++) {
        size_t unpaired = unpaired_length(text, at);
        if (unpaired) {
            is_operator |= !depth && *at == 'o';
            at += unpaired - 1;
        } else if (strchr("(<[{", *at)) {
            if (depth++ || *at != '(' || starts(at, "(anonymous namespace)") ||
                starts(last_word, "decltype"))
                continue;
            group = at;
            if (at > text && at[-1] == ' ')
                break; /* gdb's arguments, which may hold anything */
        } else if (strchr(")>]}", *at)) {
            depth -= depth > 0;
            if (!depth && group && !name_goes_on(at + 1))
                break;
            group = depth ? group : nullptr;
        } else if (*at == ' ' && !depth && !is_operator && !starts(at, " const::") &&
                   (at[1] != '(' || starts(at, " (anonymous namespace)"))) {
            last_word = at + 1;
        }
    }
    const char *end = group && group > text ? group : at;
    while (end > text && g_ascii_isspace(end[-1]))
        end--;
    const char *start = end > last_word && end[-1] == '>' && *text != '<' ? last_word : text;
    g_autofree char *name = g_strndup(start, (size_t)(end - start));
    return demangle(name);
}

/* Where ":123" starts, if the text before `end` ends so. */
static const char *number_before(const char *text, const char *end)
{
    const char *at = end;
    while (at > text && g_ascii_isdigit(at[-1]))
        at--;
    return at < end && at > text + 1 && at[-1] == ':' ? at - 1 : nullptr;
}

bool frame_set_source(LogFrame *frame, const char *text)
{
    const char *colon = number_before(text, text + strlen(text));
    if (!colon || frame->file)
        return false;
    colon = number_before(text, colon) ?: colon;
    int64_t line = g_ascii_strtoll(colon + 1, nullptr, 10);
    frame->file = g_strndup(text, (size_t)(colon - text));
    frame->line = (int)MIN(line, INT32_MAX);
    return true;
}

/* "NAME (ARGUMENTS)", and then " at FILE:LINE", " from MODULE" or nothing. */
static void take_gdb_place(LogFrame *frame, const char *text)
{
    if (g_str_has_suffix(text, ")"))
        return;
    const char *source = g_strrstr(text, ") at ");
    if (source && frame_set_source(frame, source + strlen(") at ")))
        return;
    const char *module = g_strrstr(text, ") from ");
    frame->module = module ? g_strdup(module + strlen(") from ")) : nullptr;
}

/* "- 1" for a caller's address, a name, and " - MODULE": each may be missing. Returns the name. */
static char *take_eu_stack_place(LogFrame *frame, char *text)
{
    if (starts(text, " - 1") && (!text[4] || text[4] == ' '))
        text += strlen(" - 1");
    char *module = g_strrstr(text, " - ");
    if (module) {
        frame->module = g_strdup(module + strlen(" - "));
        *module = '\0';
    }
    return g_strstrip(text);
}

/* As pt-pmp has it. dwell's own `module+0xSTART` needs the function's start, which no log has. */
static char *name_for_unknown(const char *module)
{
    if (!module)
        return g_strdup("??");
    g_autofree char *base = g_path_get_basename(module);
    return g_strdup_printf("%.*s::??", (int)strcspn(base, "."), base);
}

LogFrame frame_from_backtrace(char *text)
{
    LogFrame frame = {};
    bool has_address = starts(text, "0x");
    if (has_address)
        frame.address = g_ascii_strtoull(text, &text, 16);
    const char *name = skip_blanks(text);
    if (has_address && !starts(name, "in ")) {
        name = take_eu_stack_place(&frame, text);
    } else {
        name = has_address ? skip_blanks(name + strlen("in ")) : name;
        take_gdb_place(&frame, name);
    }
    frame.name = *name && !starts(name, "??") ? bare_name(name) : name_for_unknown(frame.module);
    return frame;
}

/* pt-pmp's "(file.c:12)" is often an earlier frame's, so it is dropped. */
static void add_listed(GArray *frames, const char *start, const char *end)
{
    LogFrame frame = {g_strstrip(g_strndup(start, (size_t)(end - start)))};
    char *place = strrchr(frame.name, '(');
    if (place && place > frame.name && strchr(place, '.') && g_str_has_suffix(place, ")"))
        *place = '\0';
    g_array_append_val(frames, frame);
}

void frames_from_list(const char *list, guint most, GArray *frames)
{
    /* A comma is part of a name only within brackets that close: pt-pmp leaves some open. */
    g_autoptr(GPtrArray) commas = g_ptr_array_new(), open = g_ptr_array_new();
    const char *at = list;
    for (; *at; at++) {
        size_t unpaired = unpaired_length(list, at);
        if (unpaired) {
            at += unpaired - 1;
        } else if (*at == ',') {
            g_ptr_array_add(commas, (gpointer)at);
        } else if (strchr("(<[{", *at)) {
            g_ptr_array_add(open, GUINT_TO_POINTER(commas->len));
        } else if (strchr(")>]}", *at) && open->len) {
            g_ptr_array_set_size(commas,
                                 GPOINTER_TO_INT(g_ptr_array_remove_index(open, open->len - 1)));
        }
    }
    g_ptr_array_add(commas, (gpointer)at);
    for (guint i = 0; i < MIN(commas->len, most); i++)
        add_listed(frames, i ? (char *)commas->pdata[i - 1] + 1 : list, commas->pdata[i]);
}
