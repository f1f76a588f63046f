/* How much the machine, and a process's control group, have held work back. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef enum {
    PRESSURE_CPU,
    PRESSURE_MEMORY,
    PRESSURE_IO,
    PRESSURE_THROTTLED,
    PRESSURE_COUNT
} PressureKind;

/* Running totals of the time in which something was stalled; -1 where the kernel does not say. */
void pressure_read(pid_t pid, int64_t totals_us[PRESSURE_COUNT]);

/* Zero-initialised has not looked yet. */
typedef struct {
    double uptime_s, idle_s, chance;
    int64_t due_ns;
} Crowding;

/* The chance that no CPU is idle at a given instant. It is worked out anew twice a second. */
double crowding_read(Crowding *crowding, int64_t now_ns);

/* Whether more threads are runnable just now, besides the caller, than it has CPUs to run on. */
bool pressure_has_cpu_queue();
