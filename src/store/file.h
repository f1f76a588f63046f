/* Experiments as files: making, opening and copying them. */
#pragma once

#include "store/schema.h"

/* Makes an empty file that only its owner can read. Never replaces one. */
bool experiment_create(const char *path, GError **error);

/* Makes the first test.N.dwell that is free in the current folder, and returns its name. */
char *experiment_create_numbered(GError **error);

/* Makes an empty file among the temporary ones, and returns its path. */
char *experiment_create_temporary(GError **error);

/* `path` if no file has it; else NAME.N.dwell, counting on from any number that `path` has. */
char *experiment_find_free_path(const char *path);

void experiment_remove_journal(const char *path);

/* Removes it together with any journal that a kill has left. */
void experiment_remove(const char *path);

/* For reading, inside one transaction. The file may be a stranger's: nothing in it is run. */
sqlite3 *experiment_open(const char *path, GError **error);

/* The error for a query that failed on an open experiment. Always false. */
bool experiment_fail(sqlite3 *db, const char *path, GError **error);

/* After a statement's last step, with its `result`. Also fails if any other read found damage. */
bool experiment_check_scan(sqlite3 *db, int result, const char *path, GError **error);

/* Reads check the pages that they touch. This checks all of an open experiment. */
bool experiment_verify(sqlite3 *db, const char *path, GError **error);

/* `to` is an empty file, such as an OutputFile's temporary one. The format stays the same. */
bool experiment_copy(const char *from, const char *to, GError **error);

/* Cuts a finished experiment down to the time from `from_us` on. */
bool experiment_trim(const char *path, int64_t from_us, GError **error);

/* Whether the file starts like an experiment, of any version. */
bool experiment_is_at(const char *path);
