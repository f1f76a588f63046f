/* The interpreter's thread states: which is whose, and what `threading` calls each. */
#pragma once

#include "runtime/cpython/layout.h"

/* What does not change while a thread has its state. */
typedef struct {
    uint64_t address; /* of its PyThreadState; 0 if it has none */
    uint64_t ident, gil;
    Range chunk; /* the first of its data stack */
} PythonState;

typedef struct {
    const Python *python;
    GHashTable *by_id; /* a thread's inner id -> the address of its state */
    int64_t next_list_ns;
    uint64_t active; /* threading._active */
    int64_t next_search_ns;
} PythonThreads;

void python_threads_init(PythonThreads *threads, const Python *python);
void python_threads_clear(PythonThreads *threads);

/* As it is at some time after `taken_ns`. */
PythonState python_threads_find(PythonThreads *threads, pid_t inner_id, int64_t taken_ns);

/* The inner id of the thread that has that state; 0 if unknown. */
pid_t python_state_id(const Python *python, uint64_t state);

/* The main interpreter's; 0 if it has none yet. */
uint64_t python_main_gil(const Python *python);

/* A new string, or nullptr. */
char *python_thread_name(PythonThreads *threads, const PythonState *state, int64_t taken_ns);
