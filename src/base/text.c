#include "base/text.h"

#include "base/error.h"

#include <fnmatch.h>
#include <string.h>

char *text_printable(const char *text)
{
    GString *safe = g_string_new(nullptr);
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(safe, *text++);
            continue;
        }
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(c) && g_unichar_isprint(c) && c != 0x2028 && c != 0x2029) {
            g_string_append_unichar(safe, c);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (guchar)*text++);
        }
    }
    return g_string_free(safe, FALSE);
}

char *text_cut(const char *text, gint64 length)
{
    char *safe = text_printable(text);
    if (g_utf8_strlen(safe, -1) <= length)
        return safe;
    g_autofree char *start = safe;
    *g_utf8_offset_to_pointer(start, MAX(length - 1, 0)) = '\0';
    return g_strconcat(start, "…", nullptr);
}

int text_width(const char *printable)
{
    int width = 0;
    for (; *printable; printable = g_utf8_next_char(printable)) {
        gunichar c = g_utf8_get_char(printable);
        width += c < 0x80 ? 1 : !g_unichar_iszerowidth(c) + g_unichar_iswide(c);
    }
    return width;
}

bool text_choose(const char *word, const char *const *choices, const char *what, int *index,
                 GError **error)
{
    for (int i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(word, choices[i]) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    return fail_usage(error, "unknown %s '%s': use one of %s", what, word, list);
}

const char *const on_off_words[] = {"on", "off", nullptr};

bool on_off_parse(const char *word, bool *is_on, GError **error)
{
    int index = 0;
    bool understood = text_choose(word, on_off_words, "value", &index, error);
    *is_on = index == 0;
    return understood;
}

char *format_safely(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    bool opens = *format == '\n', closes = g_str_has_suffix(format + opens, "\n");
    text[strlen(text) - closes] = '\0';
    g_autofree char *safe = text_printable(text + opens);
    return g_strconcat(opens ? "\n" : "", safe, closes ? "\n" : "", nullptr);
}

bool module_name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, 0) == 0 ||
           (g_str_has_prefix(name, pattern) && strchr(".-", name[strlen(pattern)]));
}
