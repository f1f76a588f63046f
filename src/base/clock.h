/* The clocks that every part of dwell measures with. */
#pragma once

#include <stdint.h>
#include <time.h>

constexpr int64_t NS_PER_US = 1000;
constexpr int64_t NS_PER_MS = 1'000'000;
constexpr int64_t NS_PER_S = 1'000'000'000;
constexpr int64_t US_PER_S = 1'000'000;

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {};
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t clock_now_ns()
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* A timeout for ppoll and its kin; one that has already passed becomes zero. */
static inline struct timespec clock_timeout(int64_t ns)
{
    return ns <= 0 ? (struct timespec){} : (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}
