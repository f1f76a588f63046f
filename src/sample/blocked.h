/* Step 2 of look.h: all that can be had of a blocked thread without waking it. */
#pragma once

#include "sample/looker.h"

typedef enum { BLOCKED_CAPTURED, BLOCKED_GONE, BLOCKED_MOVED } BlockedOutcome;

/* If the thread wakes meanwhile the copy is torn, and is sent only if `must_answer`. */
BlockedOutcome blocked_capture(Looker *looker, Watched *thread, bool must_answer);

/* True if it has been accounted for with no copy: see sparing.h. */
bool blocked_repeat(Looker *looker, Watched *thread);

/* It is taken to stay as it was captured, until a look finds otherwise. */
void blocked_account(Looker *looker, Watched *thread);

/* If `capture` is in a futex wait, adds the memory that names the lock's owner. */
void blocked_add_lock(Watched *thread, CaptureRecord *capture);

/* Tells the recorder if the lock that it sleeps on has changed, as when it has a new holder. */
void blocked_watch_lock(Looker *looker, Watched *thread);
