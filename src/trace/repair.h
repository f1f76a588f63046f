/*
 * Undoing what a stop has done to a system call.
 *
 * Every repair is one write of the registers, after which the thread runs the call again from its
 * start. The registers are valid before and after it, so the tracer may die at any instruction.
 */
#pragma once

#include "arch/machine.h"
#include "proc/memory.h"

typedef struct {
    pid_t pid, tid;
    Machine machine;
    int signal;          /* that is being delivered; 0 if there is none */
    bool is_job_stopped; /* then an EINTR is SIGSTOP's doing, and the program's to see */

    /* The HoldHandler may set these. */
    Memory *memory; /* may be nullptr */
    bool is_multithreaded, has_sqpoll;
    FirstArgument blocked_argument; /* of the call at this site, when it was last seen blocked */
} Tracee;

typedef enum {
    REPAIR_NONE,
    REPAIR_EINTR,      /* an interrupted call is restarted */
    REPAIR_TRANSFER,   /* a short read that has no side effect is run again */
    REPAIR_IMPOSSIBLE, /* the call may have returned early, and keeps its true result */
    REPAIR_KINDS
} Repair;

/* The thread is in a ptrace stop, and `tracee->machine` has its registers. */
Repair repair_syscall(Tracee *tracee);
