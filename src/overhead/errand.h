/*
 * A user's Unix command that never outlives its purpose.
 *
 *     front ── minder ── sh -c COMMAND ── ...
 *
 * The minder adopts whatever the command leaves behind, and ends it all when the front asks or
 * dies. Both it and the command have process groups of their own.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum {
    ERRAND_QUESTION, /* over when the command is; its output is wanted */
    ERRAND_TOOL,     /* over when all descendants are; it may leave the target stopped */
} ErrandKind;

typedef struct {
    pid_t minder;
    int socket; /* readable once the errand is over */
} Errand;

typedef struct {
    bool ended_by_itself;
    int status; /* as from wait, if so */
    int64_t ended_ns;
    bool has_resumed_target, has_survivors;
    char output[1024], complaints[1024]; /* the ends of its stdout and stderr */
} ErrandReport;

/* %p in the command stands for `target`. No SQLite connection may be open, since this forks. */
bool errand_start(Errand *errand, ErrandKind kind, const char *command, pid_t target,
                  GError **error);

/* Ends it, by INT, then TERM, then KILL, unless it is over already. */
bool errand_finish(Errand *errand, ErrandReport *report, GError **error);

/* The error for a command that has ended by itself, with its last words. Always false. */
bool errand_fail(const ErrandReport *report, const char *option, const char *advice,
                 GError **error);
