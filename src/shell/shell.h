/* Runs commands, wherever they come from: the prompt, a script or the command line. */
#pragma once

#include "shell/command.h"

typedef struct Triggers Triggers;
typedef struct Listener Listener;

struct Shell {
    const Command *const *commands; /* ended by nullptr */
    Session *session;
    GHashTable *aliases; /* name -> text */
    GHashTable *filters; /* what `filter` has set, laid out as a Call's options */
    Format format;
    GPtrArray *source_map; /* of "FROM=TO", in order */
    FILE *out;
    const char *out_path; /* the file that `out` is redirected to, or nullptr */
    bool has_lost_reader; /* a trigger has written to the standard output after it was closed */
    bool is_at_prompt;    /* so a unique prefix will do for a command's name */
    bool must_quit;
    int exit_status; /* for dwell itself, if no command fails */
    unsigned nesting;
    GHashTable *aliases_in_use;

    Triggers *triggers;
    Listener *listener;
    bool is_one_shot;
    const Command *running;     /* the innermost; nullptr between commands */
    bool is_aside;              /* running a trigger's or a sender's commands */
    const Command *interrupted; /* by those; may be nullptr */
};

Shell *shell_new(const Command *const *commands);
void shell_free(Shell *shell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shell, shell_free)

/* By its whole name or its other one, in any case. nullptr if there is none. */
const Command *shell_find_command(const Shell *shell, const char *name);

/* The same, but with prefixes at the prompt, and an error that suggests what was meant. */
const Command *shell_resolve_command(const Shell *shell, const char *name, GError **error);

bool shell_run_words(Shell *shell, char **words, GError **error);

/* Stops at the first command that fails. */
bool shell_run_line(Shell *shell, const char *line, GError **error);

/* Finds, without running anything, unknown commands and options and bad conditions. */
bool shell_check_line(Shell *shell, const char *line, GError **error);

/*
 * Stops at the first command that fails, and names its line. A `path` of "-" is the standard input.
 */
bool shell_run_script(Shell *shell, const char *path, GError **error);
