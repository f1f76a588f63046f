#include "sample/veto.h"

#define USE_PERF "; `--engine perf` samples them without a stop"

const char *veto_describe(StopVeto veto)
{
    static const char *const descriptions[VETO_COUNT] = {
        [VETO_NONE] = "they did not get a CPU in time; record for longer",
        [VETO_PROBATION] = "dwell had not yet seen which system calls they block in" USE_PERF,
        [VETO_OTHER_TRACER] = "another tracer held them, or they were exiting" USE_PERF,
        [VETO_SETUID] = "they were about to exec, and a traced setuid program loses its privilege; "
                        "run dwell with sudo",
        [VETO_TRUNCATION] = "they make a blocking system call that a stop could truncate" USE_PERF,
        [VETO_IGNORED_SIGNAL] = "a signal that the process ignores could then interrupt a system "
                                "call of another thread" USE_PERF,
        [VETO_ASYNC_IO] = "a stop could truncate an io_uring or AIO read of /dev/urandom or "
                          "/dev/zero" USE_PERF,
        [VETO_RESTART_LOOP] = "each stop made their system call start again" USE_PERF,
        [VETO_LEAK_SANITIZER] = "LeakSanitizer must be able to attach to them" USE_PERF,
        [VETO_LONG_PAUSE] = "dwell gets a CPU too late to release them promptly; give it a higher "
                            "priority, or use `--engine perf`",
        [VETO_KERNEL_BUG] = "a stop could interrupt their wait, and on this kernel reading "
                            "/proc/TID/syscall can freeze a thread; upgrade to Linux 6.12.54, "
                            "6.17.6 or 6.18",
        [VETO_UNSUPPORTED] = "dwell does not read 32-bit programs on this processor",
    };
    return descriptions[veto];
}
