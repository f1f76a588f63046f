/* How a session collects. `collect NAME VALUE` and `--NAME VALUE` set the same things. */
#pragma once

#include "session/session.h"

/* Ended by nullptr. */
extern const char *const setting_names[], *const engine_names[];

/* `name` is one of those. A value that is refused changes nothing. */
bool settings_change(Settings *settings, const char *name, const char *value, GError **error);
