/* Cutting a line into commands, and each from its redirection. Quoting is the Unix shell's. */
#pragma once

#include <glib.h>

typedef enum { REDIRECT_NONE, REDIRECT_WRITE, REDIRECT_APPEND, REDIRECT_PIPE } Redirect;

typedef struct {
    char *command; /* still quoted */
    Redirect redirect;
    char *destination; /* a file's name, still quoted, or a shell command */
} Sentence;

/* A new array of Sentence, with no empty ones and no comments. */
GArray *split_line(const char *line, GError **error);

/* Whether the text ends inside the braces of a `when`, so that the next line belongs to it. */
bool split_is_unfinished(const char *text);

/*
 * The words of a command or a destination, unquoted, with a leading ~/ expanded. The block of a
 * `when` is one word, with its braces, as it was written.
 */
char **split_words(const char *text, GError **error);

/* One word is the text itself, and may hold several commands. Several keep their quoting. */
char *split_join_words(char **words);
