/* Finds a system call that each stop makes start again, so that it would never end. */
#pragma once

#include "sample/roster.h"

/* A stop has had the thread begin `call` again. */
void restarts_note(Watched *thread, const char *name, const Syscall *call);

/* Whether that has happened repeatedly, and the thread may still be in the call. */
bool restarts_may_be_in_call(Watched *thread);
