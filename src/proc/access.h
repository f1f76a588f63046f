/* Whether dwell may sample a process, and if not, the real reason and the way out. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Whether /proc is one that dwell can work with. */
bool access_check_proc(GError **error);

/* Asks as the calling process, without touching the target. `front` is dwell's other process. */
bool access_check(pid_t pid, pid_t front, GError **error);

/* Why this process may not trace that thread, and the way out, as a new string. nullptr if it may.
 */
char *access_denial(pid_t tid);

/* Whether this process holds CAP_SYS_PTRACE. */
bool access_is_privileged();
