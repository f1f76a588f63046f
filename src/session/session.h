/* What commands act on: the attached processes, their collector, and the experiment in hand. */
#pragma once

#include "collect/client.h"
#include "query/query.h"

#include <poll.h>
#include <stdio.h>

/* Whether descendants are sampled too; by default, only those of a program that dwell started. */
typedef enum { FOLLOW_DEFAULT, FOLLOW_ON, FOLLOW_OFF } Follow;

typedef struct {
    int64_t rate_hz;     /* kept to exactly; 0 for the default, within the budget */
    int64_t budget_ppm;  /* 0 for the default */
    int64_t keep_ns;     /* older time is dropped; 0 keeps all */
    int64_t limit_bytes; /* of the file; 0 for none */
    Follow follow;
    bool with_kernel_stacks;
    EngineKind engine;
    bool times_calls;
    /* These are interned, and nullptr for none. */
    const char *events;    /* with commas between */
    const char *functions; /* the patterns to trace, a line each */
    const char *syscalls;  /* those to trace, with commas between; "" for all */
    char *debug_path;
} Settings;

typedef struct {
    pid_t pid;
    char *name;
    int exit_fd; /* readable once it has exited */
} Target;

typedef enum {
    KEEP_NOTHING,  /* a one-shot report: its experiment is a temporary file */
    KEEP_NUMBERED, /* test.N.dwell, from the first `collect on` */
} Keeping;

typedef struct {
    Settings settings;
    Keeping keeping;
    bool is_interactive, reads_stdin; /* how a launched program has to be kept out of the way */
    FILE *report_stream;              /* if set, a wait ends when this has no reader */

    Client *client;  /* nullptr if nothing is live */
    GArray *targets; /* of Target */
    Launch *launch;  /* nullptr unless a program that dwell started may still be running */
    int exit_status; /* of that program, as a shell would give it; -1 until it has one */
    bool wants_terminal;
    bool has_untold_exit; /* a target has exited, and no trigger has heard of it */

    bool is_on;
    bool is_full;          /* collection has stopped at the limit on the file's size */
    bool awaits_full;      /* and that ends the wait in hand */
    bool is_armed;         /* `collect on` came before there was anything to collect from */
    bool was_switched_off; /* by the user, so `run` leaves it so */

    char **paths;       /* the experiments that reports read; nullptr if there are none */
    bool is_scratch;    /* the live one holds sweeps at most, and goes away with the collector */
    bool has_collected; /* into the live one */
    bool is_numbered;   /* dwell chose its name, and the user has not asked to keep it */
    bool is_superseded; /* all of it has been saved under another name */

    /* What dbx's `collector` has chosen. The strings are interned, and nullptr for the usual. */
    const char *store_folder, *store_name, *counters;
    bool is_closed; /* the next `collector enable` begins another experiment */
} Session;

Session *session_new(const Settings *settings, Keeping keeping);

/* Ends collection, closes the experiment and lets the targets run on. */
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

static inline bool session_is_live(const Session *session)
{
    return session->targets->len > 0;
}

/* In millionths; 0 if a rate has been set, which no budget overrides. */
int64_t session_budget_ppm(const Session *session);
bool session_follows(const Session *session);

/* Sends the settings to the collector, if there is one, after they have been changed. */
bool session_apply_settings(Session *session, GError **error);

/* tracing.c */
/* Has the functions that these patterns name traced in all targets, which is refused if any names
 * none. */
bool session_add_probes(Session *session, const char *patterns, GError **error);

/* targets.c */

bool session_attach(Session *session, const char *pid_or_name, GError **error);

/* `path` is an empty file to record into from the first instruction, or nullptr for the usual. */
bool session_launch(Session *session, char **argv, const char *path, GError **error);

/* A `pid` of 0 stands for all. With the last one goes the collector. */
bool session_detach(Session *session, pid_t pid, GError **error);

/* Adds what `session_notice_events` has news on to a GArray of struct pollfd. */
void session_watch(const Session *session, GArray *fds);

/* Tells of targets that have exited. Fails if collection has stopped by itself. */
bool session_notice_events(Session *session, GError **error);

constexpr int64_t FOREVER = INT64_MAX;

/* Whatever else has to be seen to while a session waits. It may run commands on that session. */
typedef struct {
    /* Does what is due, adds to a GArray of struct pollfd, and returns how long it can sleep. */
    int64_t (*attend)(void *data, Session *waiting, GArray *fds);
    void *data;
} Attendant;

/* One for all sessions. */
void session_set_attendant(Attendant attendant);

/* Begins a new experiment, where `collector store` has said. */
bool session_begin_experiment(Session *session, GError **error);

/* Until the time is up, the targets have exited or a signal is pending. */
bool session_wait(Session *session, int64_t duration_ns, GError **error);

/* experiment.c */

bool session_switch(Session *session, bool on, GError **error);

/* From now on, records into this empty file. */
bool session_record_into(Session *session, const char *path, GError **error);

/* Brings the present file up to date and stops writing it. Reports still read it. */
bool session_close_store(Session *session, GError **error);

bool session_mark(Session *session, const char *name, GError **error);
bool session_reset(Session *session, GError **error);
bool session_open(Session *session, char *const *paths, GError **error);

bool session_is_writing(const Session *session, const char *path);

/* Looks at every thread once. Sweeps are numbered from 0, and one replaces all later ones. */
bool session_sweep(Session *session, int64_t number, GError **error);

/* Waits until the file has all that was sampled, with its names. */
bool session_flush(Session *session, GError **error);

/* The same, but it fails if nothing has been collected. */
bool session_settle(Session *session, GError **error);
/* As session_settle, and it also fails if several experiments are open. */
bool session_check_single_experiment(Session *session, const char *command, GError **error);
Profile *session_query(Session *session, const Filter *filter, QueryScope scope, GError **error);

/* For this folder's own files. */
bool session_probe_process(Session *session, pid_t pid, bool is_starting, GError **error);

bool session_start_collector(Session *session, GError **error);
bool session_stop_collector(Session *session, GError **error);
bool session_prepare_store(Session *session, GError **error);
void session_forget_experiment(Session *session);
void session_drop_launch(Session *session);

static inline bool session_ask(Session *session, MessageKind kind, int64_t number, const char *text,
                               GError **error)
{
    /* The collector stays in the folder where it began, and a command may run in another. */
    g_autofree char *here =
        kind == ASK_STORE && text && *text != '/' ? g_get_current_dir() : nullptr;
    g_autofree char *path = here ? g_build_filename(here, text, nullptr) : nullptr;
    return client_ask(session->client, kind, number, path ?: text, nullptr, error);
}
