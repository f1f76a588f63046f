/* A process's children, found by reading every process's parent. Any thread may ask. */
#pragma once

#include <sys/types.h>

/* Calls `visit` for each, until it returns false. It must not ask again. */
void parents_each_child(pid_t parent, bool (*visit)(pid_t child, void *data), void *data);
