/* One constant descriptor a command. The shell, scripts, one-shots, help and completion read it. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "report/table.h"
#include "session/session.h"

typedef struct {
    const char *name;
    char letter;       /* 0 if it has no short form */
    const char *value; /* what its value is called in help; nullptr if it takes none */
    const char *help;
    const char *const *choices; /* for completion; may be nullptr */
} Option;

/* Options that many commands share. */
typedef enum {
    TAKES_SOURCE = 1 << 0, /* -p, -- PROGRAM, -d, -r and the other `collect` settings */
    TAKES_SAVED = 1 << 1,  /* -e */
    TAKES_FILTERS = 1 << 2,
    TAKES_FORMAT = 1 << 3,
    TAKES_OUTPUT = 1 << 4, /* -o */
    TAKES_TOP = 1 << 5,    /* -n */
    IS_REPORT = TAKES_SOURCE | TAKES_SAVED | TAKES_FILTERS | TAKES_FORMAT | TAKES_OUTPUT,
} SharedOptions;

typedef enum {
    COMPLETE_NOTHING,
    COMPLETE_FILES,
    COMPLETE_PROCESSES,
    COMPLETE_FUNCTIONS,
    COMPLETE_COMMANDS,
} Completion;

typedef struct Shell Shell;
typedef struct Call Call;

constexpr unsigned ANY_NUMBER = G_MAXUINT;

typedef struct {
    const char *name, *other_name;
    const char *group;
    const char *operands; /* as help shows them */
    const char *summary;  /* one line */
    const char *details;  /* may be nullptr */
    const char *const *examples;
    SharedOptions shared;
    const Option *options; /* its own, which come before the shared ones; ended by an empty one */
    unsigned min_operands, max_operands;
    bool has_raw_operands;     /* from the first on, nothing is an option */
    bool has_one_dash_options; /* -name does for --name, as in dbx */
    bool is_about_time;        /* so no count can take its place */
    const char *const *words;  /* that its first operand may be */
    Completion completion;     /* of its other operands */
    bool (*run)(Call *call, GError **error);
} Command;

#define OPTIONS(...) ((const Option[]){__VA_ARGS__, {0}})

/* One use of a command. */
struct Call {
    Shell *shell;
    const Command *command;
    GHashTable *options; /* long name -> GPtrArray of its values, ended by nullptr */
    char **operands;
    unsigned operand_count;
    char **program; /* what follows `--`; nullptr if nothing does */
    FILE *out;
    Session *session; /* the shell's, until the call names a source of its own */
    Session *own_session;
};
