/* Numbers as people type and read them. Neither direction depends on the locale. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "500ms", "10s", "2min", "1h"; a bare number is seconds. */
bool duration_parse(const char *text, int64_t *ns, GError **error);

/* "2%" or "2", as millionths; more than none and at most all. */
bool percent_parse(const char *text, int64_t *ppm, GError **error);

/* "512K", "1.5 GB", "2GiB", all in powers of 1024; a bare number is bytes. */
bool size_parse(const char *text, int64_t *bytes, GError **error);

/* A whole number from `min` to `max`. `what` names it in the error. */
bool integer_parse(const char *text, int64_t min, int64_t max, const char *what, int64_t *value,
                   GError **error);

/* Returned by value, so that `duration_format(ns).text` can be an argument. */
typedef struct {
    char text[32];
} ShortText;

/* Three digits and a unit: "31 µs", "2.50 s". */
ShortText duration_format(int64_t ns);

/* Likewise: "1.5 GiB". */
ShortText size_format(int64_t bytes);
