/* The experiment's format, as doc/experiment-format.md describes it. */
#pragma once

#include <glib.h>
#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

constexpr int EXPERIMENT_APPLICATION_ID = 0x64776c6c; /* "dwll" */
constexpr int EXPERIMENT_FORMAT_VERSION = 2;

/* The root of every stack that did not provably reach its thread's first frame. */
#define INCOMPLETE_NAME "[incomplete]"
/* Between a handler and what its signal has interrupted. */
#define SIGNAL_HANDLER_NAME "[signal handler]"

extern const char experiment_schema[];
/* The tables that only an archived experiment has. */
extern const char archive_schema[];
