/* What a thread was probably doing, going by nothing but the names of its innermost functions. */
#pragma once

#include "import/frame.h"
#include "wait/kind.h"

typedef struct {
    const char *syscall; /* "" if it is unknown, and nullptr if the thread seems to be running */
    WaitKind kind;
} Inference;

/* `frames` has the leaf first. */
Inference infer_wait(const LogFrame *frames, guint count);
