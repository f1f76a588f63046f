/* LeakSanitizer attaches to every thread with ptrace, and reports false leaks if it cannot. */
#pragma once

#include "proc/task.h"

/* Whether the process of thread `tid` has the address space of LeakSanitizer, or of a superset. */
bool sanitizer_checks_leaks(pid_t tid, const TaskStat *stat);
