/* Library functions that repeat an interrupted system call, so that the program sees no change. */
#pragma once

#include "unwind/walk.h"

typedef enum {
    RETRIES_EINTR = 1,
    RETRIES_SHORT_COUNT = 2,
    /* No other thread can reassign the descriptor between two calls of the loop. */
    OWNS_DESCRIPTOR = 4,
} RetryTraits;

enum { RETRY_SEARCH_DEPTH = 8 };

typedef struct RetryLoops RetryLoops;

RetryLoops *retry_loops_new();
void retry_loops_free(RetryLoops *loops);

/* The RetryTraits of the innermost RETRY_SEARCH_DEPTH frames of `walk`, which is in `syscall`. */
unsigned retry_loops_find(RetryLoops *loops, const Walk *walk, const char *syscall);
