/*
 * Settles the samples of a runnable thread that may have been on a CPU or may have been queued.
 *
 * When the sampler wakes, it takes some thread's CPU, and then finds that thread queued. The
 * kernel knows exactly how a thread's runnable time divides, so such a doubtful sample goes to
 * whichever state brings the sampled division nearer to the kernel's.
 */
#pragma once

#include "base/state.h"

#include <stdint.h>

/* Zero-initialised is empty. Indexed by STATE_RUNNING and STATE_CPU_WAIT. */
typedef struct Share {
    double kernel_ns[2], sampled_ns[2];
    double samples;
    double caught_ns; /* the samples that share_settle_caught has seen */
    /* Its process's. A thread that is seldom on a CPU has too few samples to be judged alone. */
    struct Share *pool;
} Share;

void share_add_kernel(Share *share, int64_t run_ns, int64_t delay_ns);
void share_add_sample(Share *share, ThreadState state, int64_t weight_ns);
ThreadState share_settle(const Share *share, int64_t weight_ns);
/* For a thread that very probably had a CPU. Its stack is a true one, so it has first claim. */
ThreadState share_settle_caught(Share *share, int64_t weight_ns);

/*
 * For a thread that is not stopped. `is_fresh` says that the kernel has sampled it running since.
 */
ThreadState share_settle_clocked(const Share *share, int64_t weight_ns, bool is_fresh);

/* Whether one more runnable sample would put the thread further from the kernel's total. */
bool share_is_too_runnable(const Share *share, int64_t weight_ns);

/* Whether it is ahead by so much that the thread must have been blocked for a part of the time. */
bool share_is_far_too_runnable(const Share *share, int64_t weight_ns);

/* 0 if it is mostly on a CPU when it is runnable, and 1 more for each time that this is 4 times
 * rarer. */
int share_odds(const Share *share);
