/* When a thread must not be stopped, because no repair could undo what the stop might do. */
#pragma once

#include "sample/roster.h"

/* The reasons that follow from what the thread or its process does. */
StopVeto caution_find_veto(Watched *thread, int64_t now_ns);

/* Whether the thread, which is blocked at `thread->position`, can be stopped with no effect. */
bool caution_allows_waking(Watched *thread);
