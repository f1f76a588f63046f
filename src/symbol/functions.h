/* From a function's name, or a pattern, to where its code begins. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    char *name, *path; /* the second leads to the very file that is mapped */
    uint64_t offset;   /* in that file */
    uint64_t address;  /* 0 if it is not mapped yet */
} FoundFunction;

/*
 * A new array of FoundFunction, never empty. The pattern may have * and ?, and MODULE: before it.
 * The libraries are searched only if the program has none; for one that `is_starting`, those that
 * it needs.
 */
GArray *lookup_functions(pid_t pid, const char *pattern, const char *debug_path, bool is_starting,
                         GError **error);
