/* What most commands do first and last: find their data, and show a table. */
#pragma once

#include "shell/options.h"
#include "shell/shell.h"

/* How long to collect from a process that the call itself names, if it gives no -d. */
typedef enum { COLLECT_USUAL, COLLECT_NOTHING } CollectDefault;

/* Whether the call has -p, -e or a program. */
bool call_names_source(const Call *call);

/* A usage error, "--NAME does not go with `context`", if the call has one of the `names`. */
bool call_refuse_options(const Call *call, const char *const *names, const char *context,
                         GError **error);
/* The same for every option that names a source or sets up collection. */
bool call_refuse_collection(const Call *call, const char *context, GError **error);
/* For a command that sweeps: refuses --blame, and settings that have an effect only with -d. */
bool call_check_sweep_options(const Call *call, GError **error);

/* Gives the call a session of its own if it names a source, and applies -r and its kin. */
bool call_make_session(Call *call, Keeping keeping, GError **error);

/* Attaches, launches or opens what the call names. `path` is as for session_launch. */
bool call_connect(Call *call, const char *path, GError **error);

/* Collects until the time is up, the target exits or a signal comes, which it then forgets. */
bool call_collect(Call *call, int64_t duration_ns, GError **error);

/* The three above in one, as a report needs them. */
bool call_open_source(Call *call, CollectDefault collect_default, GError **error);

/* The call's filters, over those that `filter` has set. */
bool call_filter(const Call *call, Filter *filter, GError **error);

bool call_format(const Call *call, Format *format, GError **error);

/* For use before collecting, so that a slip in an option costs no recording. */
bool call_check_options(const Call *call, Filter *filter, GError **error);

/* Checks the options, opens the source, and returns the files that hold what has been collected. */
char *const *call_experiments(Call *call, Filter *filter, GError **error);
/* The same, and queries them. */
Profile *call_profile(Call *call, QueryScope scope, GError **error);
/* The same for a look at the present, where there is one; else at the last that was recorded. */
Profile *call_snapshot(Call *call, bool with_recorded, GError **error);

/* In the call's format, cut to its -n or else to one screen on a terminal. */
bool call_show(Call *call, Table *table, GError **error);
