/* Errors are GErrors whose code is the exit status that they lead to. */
#pragma once

#include <glib.h>

#define DWELL_ERROR g_quark_from_static_string("dwell")

enum { ERROR_FAILED = 1, ERROR_USAGE = 2 };

static inline bool error_false()
{
    return false;
}

/* Both are false, so that a caller can `return fail(...)`. */
#define fail(error, ...) (g_set_error(error, DWELL_ERROR, ERROR_FAILED, __VA_ARGS__), error_false())
#define fail_usage(error, ...)                                                                     \
    (g_set_error(error, DWELL_ERROR, ERROR_USAGE, __VA_ARGS__), error_false())

static inline int error_exit_status(const GError *error)
{
    return g_error_matches(error, DWELL_ERROR, ERROR_USAGE) ? ERROR_USAGE : ERROR_FAILED;
}
