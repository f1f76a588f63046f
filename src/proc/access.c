#include "proc/access.h"

#include "base/error.h"
#include "base/fd.h"
#include "proc/process.h"
#include "proc/task.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool access_is_privileged()
{
    TaskStatus own;
    return task_read_status(getpid(), &own) && (own.capabilities >> CAP_SYS_PTRACE & 1);
}

static long yama_scope()
{
    g_autofree char *text = nullptr;
    return g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, nullptr, nullptr)
               ? strtol(text, nullptr, 10)
               : 0;
}

/* The kernel gives the files of a process that is not dumpable to root. */
static bool is_dumpable(pid_t tid, const TaskStatus *status)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    struct stat file;
    return stat(path, &file) != 0 || file.st_uid == status->uids[1];
}

static char *explain_denial(pid_t tid, const TaskStatus *status)
{
    long scope = yama_scope();
    if (scope >= 3)
        return g_strdup("Yama forbids all tracing (kernel.yama.ptrace_scope is 3); only a reboot "
                        "with a lower setting lifts that");
    if (access_is_privileged())
        return g_strdup("a security module or a user namespace denies access despite "
                        "CAP_SYS_PTRACE; look for AppArmor or SELinux denials, or run dwell on the "
                        "host");
    if (geteuid() == 0)
        return g_strdup("dwell is root but lacks CAP_SYS_PTRACE, as in most containers; start the "
                        "container with --cap-add=SYS_PTRACE, or run dwell on the host");
    if (status->uids[0] != geteuid()) {
        const struct passwd *owner = getpwuid(status->uids[0]);
        return g_strdup_printf("it belongs to another user (%s, uid %u); run dwell with sudo",
                               owner ? owner->pw_name : "unnamed", status->uids[0]);
    }
    if (status->uids[1] != geteuid() || status->uids[2] != geteuid() || !is_dumpable(tid, status))
        return g_strdup("it is not dumpable (it is setuid, changed its user or called "
                        "PR_SET_DUMPABLE); run dwell with sudo");
    if (status->permitted_capabilities)
        return g_strdup("it holds capabilities that dwell lacks; run dwell with sudo");
    if (scope == 2)
        return g_strdup("Yama lets only root trace (kernel.yama.ptrace_scope is 2); run dwell with "
                        "sudo");
    if (scope == 1)
        return g_strdup("Yama lets you trace only what dwell starts (kernel.yama.ptrace_scope is "
                        "1); use `dwell record -- PROGRAM`, or run dwell with sudo");
    return g_strdup("it runs under another group, or a security module denies access; run dwell "
                    "with sudo");
}

char *access_denial(pid_t tid)
{
    /* Opening `mem` makes the PTRACE_MODE_ATTACH check of PTRACE_SEIZE, with no effect on `tid`. */
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    g_auto(Fd) memory = open(path, O_RDONLY | O_CLOEXEC);
    bool is_denied = memory < 0 && (errno == EPERM || errno == EACCES);
    TaskStatus status;
    return is_denied && task_read_status(tid, &status) ? explain_denial(tid, &status) : nullptr;
}

static bool check_tracer(pid_t pid, const char *name, const TaskStatus *status, GError **error)
{
    TaskStat tracer;
    /* Another dwell holds a thread for microseconds, and the two take turns. */
    if (!status->tracer || !task_read_stat(status->tracer, &tracer) ||
        strcmp(tracer.name, COLLECTOR_NAME) == 0)
        return true;
    return fail(error,
                "cannot attach to %d (%s): it is already traced by %d (%s), and Linux allows one "
                "tracer at a time; detach that one first",
                pid, name, status->tracer, tracer.name);
}

bool access_check_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", nullptr);
    if (!self && !g_file_test("/proc/uptime", G_FILE_TEST_EXISTS))
        return fail(error, "/proc is not mounted, and dwell finds processes there; run `mount -t "
                           "proc proc /proc`");
    /* Its numbers would then stand for other processes than ptrace takes them for. */
    if (!self || strtol(self, nullptr, 10) != getpid())
        return fail(error, "/proc belongs to another pid namespace; give nsenter --mount too, or "
                           "unshare --mount-proc");
    /* The calling thread's own file is safe to read on every kernel; see kernel_version.h. */
    char text[256];
    if (!task_read_file(gettid(), "syscall", text, sizeof text) && errno == ENOENT)
        return fail(error, "this kernel has no /proc/PID/syscall, as in gVisor and WSL 1; run the "
                           "program on Linux itself");
    return true;
}

bool access_check(pid_t pid, pid_t front, GError **error)
{
    if (pid == front || pid == getpid())
        return fail(error,
                    "cannot attach to %d: that is dwell itself; start a second dwell to "
                    "profile this one",
                    pid);
    TaskStat stat;
    if (!task_read_stat(pid, &stat)) {
        if (pid > 0 && (kill(pid, 0) == 0 || errno == EPERM))
            return fail(error,
                        "cannot attach to %d: /proc hides it (the hidepid mount option); "
                        "run dwell with sudo",
                        pid);
        return fail(error,
                    "cannot attach to %d: no such process; a pid from inside a container "
                    "differs outside it",
                    pid);
    }
    if (stat.is_kernel_thread)
        return fail(error,
                    "cannot attach to %d (%s): it is a kernel thread, which has no user "
                    "stack; perf can profile it",
                    pid, stat.name);
    if (stat.is_32_bit && !READS_COMPAT)
        return fail(error, "cannot attach to %d (%s): " COMPAT_REFUSAL, pid, stat.name);
    pid_t tid = process_live_thread(pid);
    TaskStatus status;
    if (!tid || !task_read_status(tid, &status))
        return fail(error,
                    "cannot attach to %d (%s): it has exited, and is a zombie until its "
                    "parent %d waits for it",
                    pid, stat.name, stat.parent);

    g_autofree char *denial = access_denial(tid);
    if (denial)
        return fail(error, "cannot attach to %d (%s): %s", pid, stat.name, denial);
    return check_tracer(pid, stat.name, &status, error);
}
