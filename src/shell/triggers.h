/* What `when` has set: conditions, each with the commands that it sets off. */
#pragma once

#include "shell/shell.h"

Triggers *triggers_new();
void triggers_free(Triggers *triggers);

/* Whether this use of `when` is sound. Nothing is set. */
bool triggers_check(const Call *call, GError **error);

/* Does what this use of `when` says: sets a trigger, or deletes some. */
bool triggers_change(const Call *call, GError **error);

Table *triggers_list(const Triggers *triggers);

/* Fires those that are due, and returns how long it is until any can be. */
int64_t triggers_fire(Shell *shell);

/* Fires only those that wait for an exit, if there has been one. */
void triggers_fire_exits(Shell *shell);

/* Whether one has been set, and dwell has not waited since. */
bool triggers_have_had_no_chance(const Triggers *triggers);
