/* The JVM's Java threads: which is which, what each is called, and what it waits for. */
#pragma once

#include "runtime/hotspot/heap.h"
#include "runtime/runtime.h"

/* Zero but for `heap` is new. */
typedef struct {
    Heap *heap;
    GHashTable *by_id; /* a thread's inner id -> the address of its JavaThread */
    int64_t listed_ns;
} JavaThreads;

void java_threads_clear(JavaThreads *threads);

/* The address of its JavaThread; 0 if it is none, or was none a moment ago. */
uint64_t java_threads_find(JavaThreads *threads, pid_t inner_id, int64_t now_ns);

/* A new string, or nullptr. */
char *java_thread_name(JavaThreads *threads, uint64_t thread);

/* Each is false if that is not what the thread waits for just now. */
bool java_thread_monitor(JavaThreads *threads, uint64_t thread, RuntimeWait *wait);
bool java_thread_parking(JavaThreads *threads, uint64_t thread, RuntimeWait *wait);
