/* What a system call is waiting on, in words: a path, a peer, a pipe's other end, a child. */
#pragma once

#include "image/space.h"
#include "wait/kind.h"

typedef struct Objects Objects;

Objects *objects_new();
void objects_free(Objects *objects);

typedef struct {
    pid_t pid, tid;
    Space *space;
    const char *name; /* of the call */
    const Syscall *call;
    WaitKind kind;
} ObjectQuery;

typedef struct {
    char *words;      /* owned; nullptr if there is nothing to say */
    pid_t other;      /* the process at the other end, or that holds a file lock; 0 if unknown */
    bool is_deferred; /* the answer is costly just now: ask again if the wait lasts */
} WaitObject;

WaitObject objects_describe(Objects *objects, const ObjectQuery *query);
