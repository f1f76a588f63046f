/* What /proc/TID/wchan says of a wait, for kernels on which /proc/TID/syscall must not be read. */
#pragma once

#include "trace/stop_effect.h"

typedef struct {
    const char *pattern; /* of the kernel function's name */
    const char *syscall; /* a call that behaves like every call that waits there; may be nullptr */
    StopEffect effect;   /* the worst that a stop can have on any of them */
} WaitChannel;

/* A channel that is not listed has EFFECT_TRUNCATE. nullptr for "0", which names no wait. */
const WaitChannel *wait_channel_classify(const char *channel);
