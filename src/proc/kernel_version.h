/* Kernel bugs that dwell avoids by version. doc/kernels.md has the evidence for each range. */
#pragma once

/* The strings by which a kernel identifies itself. nullptr means that one is unavailable. */
typedef struct {
    const char *release;   /* /proc/sys/kernel/osrelease, as in `uname -r` */
    const char *version;   /* as in `uname -v` */
    const char *signature; /* /proc/version_signature, which only Ubuntu's kernels have */
} KernelIdentity;

/*
 * Whether wait_task_inactive() may lose a sched_delayed task of a throttled cgroup, which then
 * never runs again. True also if the strings do not rule that out.
 */
bool kernel_has_delayed_dequeue_bug(const KernelIdentity *identity);

/*
 * Whether the running kernel may have that bug. If so, /proc/TID/syscall may be read only for the
 * calling thread or for a thread in a ptrace stop. The result is cached; the call is thread-safe.
 */
bool kernel_syscall_file_is_unsafe();
