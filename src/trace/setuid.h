/*
 * The kernel ignores a program's setuid bit and file capabilities if an unprivileged tracer is
 * attached during the exec. The thread then stops before the program's first instruction.
 */
#pragma once

#include "trace/repair.h"

/* If that has happened to `tracee`, has it exec the program again once it is detached. */
bool setuid_repeat_exec(const Tracee *tracee);
