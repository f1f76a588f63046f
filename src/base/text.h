/* Text that came from the target or from a stranger's file, made safe to show. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* A copy in which control characters, direction overrides and bad UTF-8 read \xNN. */
char *text_printable(const char *text);

/* The same, cut to that many characters, of which the last is then an ellipsis. */
char *text_cut(const char *text, gint64 length);

/* Terminal cells taken by printable text. */
int text_width(const char *printable);

/* The index of `word` among nullptr-ended `choices`, ignoring case. `what` names them in the error.
 */
bool text_choose(const char *word, const char *const *choices, const char *what, int *index,
                 GError **error);

extern const char *const on_off_words[];
bool on_off_parse(const char *word, bool *is_on, GError **error);

static inline const char *text_plural(gint64 count)
{
    return count == 1 ? "" : "s";
}

/* A new string, with all but the format's own first and last newlines made printable. */
char *format_safely(const char *format, ...) G_GNUC_PRINTF(1, 2);

#define print_safely(out, ...)                                                                     \
    ({                                                                                             \
        g_autofree char *safe_text = format_safely(__VA_ARGS__);                                   \
        fputs(safe_text, out);                                                                     \
    })

/* By a pattern, or by the start of its name: "libc" will do for "libc.so.6". */
bool module_name_matches(const char *name, const char *pattern);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the byte order mark that it starts with, or 0. */
static inline size_t text_mark_length(const char *text)
{
    return g_str_has_prefix(text, BYTE_ORDER_MARK) ? sizeof BYTE_ORDER_MARK - 1 : 0;
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, nullptr})
#define IS_AMONG(text, ...) g_strv_contains(LIST(__VA_ARGS__), text)
