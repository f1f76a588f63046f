#include "shell/split.h"

#include "base/error.h"

#include <string.h>

static void sentence_clear(gpointer data)
{
    Sentence *sentence = data;
    g_free(sentence->command);
    g_free(sentence->destination);
}

/* The first of `stops` that is not quoted or in a comment, or the end; nullptr if a quote is open.
 */
static const char *find_unquoted(const char *text, const char *stops)
{
    int quote = 0;
    const char *at = text;
    for (; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '"' || *at == '\'')
            quote = (guchar)*at;
        else if (strchr(stops, *at) && (*at != '#' || at == text || g_ascii_isspace(at[-1])))
            break;
    }
    return quote ? nullptr : at;
}

/* The opening brace, if the sentence that starts here is a `when` with a block. */
static const char *find_block(const char *text)
{
    text += strspn(text, " \t\r");
    if (g_ascii_strncasecmp(text, "when", 4) != 0 || !text[4] || !strchr(" \t{", text[4]))
        return nullptr;
    const char *open = find_unquoted(text, "{;\n#");
    return open && *open == '{' ? open : nullptr;
}

/* The brace that matches it, or the end; nullptr if a quote is open. */
static const char *find_block_end(const char *open)
{
    const char *at = open;
    for (size_t depth = 1; depth && *at;) {
        at = find_unquoted(at + 1, "{};\n#");
        if (!at)
            return nullptr;
        at = *at == '#' ? strchrnul(at, '\n') : at;
        depth += (size_t)((*at == '{') - (*at == '}'));
    }
    return at;
}

static char *trimmed(const char *start, const char *end)
{
    return g_strstrip(g_strndup(start, (gsize)(end - start)));
}

static bool add_sentence(GArray *sentences, const char *text, GError **error)
{
    /* What follows ! is the Unix shell's to read. */
    const char *block = find_block(text);
    const char *rest = block ? find_block_end(block) : text;
    const char *mark = *text == '!' || !rest ? nullptr : find_unquoted(rest, "|>");
    mark = mark ?: strchr(text, '\0');
    if (block && *mark)
        return fail_usage(error, "'%c' goes inside the braces, after the command that it is for",
                          *mark);
    Sentence sentence = {.command = trimmed(text, mark)};
    if (*mark) {
        bool appends = g_str_has_prefix(mark, ">>");
        sentence.redirect = *mark == '|' ? REDIRECT_PIPE
                            : appends    ? REDIRECT_APPEND
                                         : REDIRECT_WRITE;
        sentence.destination = trimmed(mark + 1 + appends, strchr(mark, '\0'));
    }
    g_array_append_val(sentences, sentence);
    if (!*sentence.command)
        return fail_usage(error, "'%c' needs a command before it", *mark);
    return !*mark || *sentence.destination ||
           fail_usage(error, "'%c' needs %s after it", *mark,
                      *mark == '|' ? "a command" : "a file");
}

static GArray *split(const char *line, bool *is_unfinished, GError **error)
{
    g_autoptr(GArray) sentences = g_array_new(FALSE, FALSE, sizeof(Sentence));
    g_array_set_clear_func(sentences, sentence_clear);
    while (*line) {
        const char *block = find_block(line);
        const char *rest = block ? find_block_end(block) : line;
        if (rest && !*rest) {
            *is_unfinished = true;
            (void)fail_usage(error, "a '{' is not closed");
            return nullptr;
        }
        const char *end = rest ? find_unquoted(rest, ";\n#") : nullptr;
        if (!end) {
            (void)fail_usage(error, "a quote is not closed");
            return nullptr;
        }
        g_autofree char *text = trimmed(line, end);
        if (*text && !add_sentence(sentences, text, error))
            return nullptr;
        line = *end == '#' ? strchrnul(end, '\n') : *end ? end + 1 : end;
    }
    return g_steal_pointer(&sentences);
}

GArray *split_line(const char *line, GError **error)
{
    return split(line, &(bool){false}, error);
}

bool split_is_unfinished(const char *text)
{
    bool is_unfinished = false;
    g_autoptr(GArray) sentences = split(text, &is_unfinished, nullptr);
    return !sentences && is_unfinished;
}

static char **unquote_words(const char *text, GError **error)
{
    char **words = nullptr;
    g_autoptr(GError) cause = nullptr;
    if (!g_shell_parse_argv(text, nullptr, &words, &cause)) {
        (void)fail_usage(error, "%s", cause->message);
        return nullptr;
    }
    for (char **word = words; *word; word++) {
        if (!g_str_has_prefix(*word, "~/"))
            continue;
        g_autofree char *short_form = *word;
        *word = g_build_filename(g_get_home_dir(), short_form + 2, nullptr);
    }
    return words;
}

char **split_words(const char *text, GError **error)
{
    const char *open = find_block(text);
    const char *close = open ? find_block_end(open) : nullptr;
    if (!close || !*close)
        return unquote_words(text, error);
    g_autofree char *block = g_strndup(open, (gsize)(close + 1 - open));
    g_autofree char *outside = g_strdup_printf("%.*s %s", (int)(open - text), text, close + 1);
    g_auto(GStrv) words = unquote_words(outside, error);
    if (!words)
        return nullptr;
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)words);
    g_strv_builder_add(all, block);
    return g_strv_builder_end(all);
}

char *split_join_words(char **words)
{
    if (!words[1])
        return g_strdup(words[0]);
    GString *text = g_string_new(nullptr);
    for (; *words; words++) {
        g_autofree char *quoted = g_shell_quote(*words);
        bool is_plain = **words && !strpbrk(*words, " \t\n;|>#'\"\\");
        g_string_append_printf(text, "%s%s", text->len ? " " : "", is_plain ? *words : quoted);
    }
    return g_string_free(text, FALSE);
}
