/* Collection that is read one stretch of time after another, for the views that refresh. */
#pragma once

#include "shell/call.h"

typedef struct {
    Call *call;
    int64_t duration_ns; /* of them all, by -d; else FOREVER */
    int64_t start_ns, reached_us;
    bool was_on;
} Windows;

/* Opens the call's source, which has to be live, and switches collection on. */
bool windows_start(Windows *windows, Call *call, GError **error);

/* What has been collected since the last one. */
Profile *windows_next(Windows *windows, GError **error);

/* Until -d is over; 0 from then on. */
int64_t windows_left_ns(const Windows *windows);

/* Leaves collection as it was found. */
bool windows_end(const Windows *windows, GError **error);
