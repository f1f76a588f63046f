/* The seven states; every instant of every thread is in exactly one. */
#pragma once

/* The numbers are stored in experiments. */
typedef enum {
    STATE_RUNNING,
    STATE_CPU_WAIT,
    STATE_LOCK_WAIT,
    STATE_COND_WAIT,
    STATE_SYSCALL,
    STATE_DISK_WAIT,
    STATE_STOPPED,
    STATE_COUNT
} ThreadState;

/* Indexed by state, and ended by nullptr. */
extern const char *const state_names[STATE_COUNT + 1];

/* The same as keys of JSON and CSV. */
extern const char *const state_keys[STATE_COUNT];

static inline bool state_is_runnable(ThreadState state)
{
    return state == STATE_RUNNING || state == STATE_CPU_WAIT;
}

/* What a runtime keeps a thread for. The names are stored in experiments. */
typedef enum { ROLE_PROGRAM, ROLE_GC, ROLE_COMPILER, ROLE_VM, ROLE_COUNT } ThreadRole;
extern const char *const role_names[ROLE_COUNT];
ThreadRole role_from_name(const char *name);

/* A runtime's names for its threads are longer than the kernel's. */
enum { THREAD_NAME_SIZE = 200 };
