/* The end of `control` that finds another dwell, and sends it commands. */
#pragma once

#include "shell/command.h"

/* The user's other dwells that listen, a row for each of their targets. */
Table *sender_list();

bool sender_can_reach(pid_t dwell);

/* `to` is a dwell's pid, a target's pid or name, or nullptr. Its failure becomes this one's. */
bool sender_send(const char *to, const char *commands, FILE *out, GError **error);
