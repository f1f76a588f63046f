#include "perf/tracefs.h"

#include "base/error.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Where it is not mounted, root can still have it, as a mount that nobody else sees. */
static int open_tracefs()
{
    int root = open("/sys/kernel/tracing/events/..", O_PATH | O_CLOEXEC);
    g_auto(Fd) context = root >= 0 ? -1 : (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context >= 0 &&
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return root;
}

static bool fail_for_access(GError **error)
{
    return fail(error, "tracepoints and uprobes need /sys/kernel/tracing, which takes root (in a "
                       "container, CAP_SYS_ADMIN)");
}

static char *read_file(int root, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", root, name);
    char *text = nullptr;
    g_file_get_contents(path, &text, nullptr, nullptr);
    return text;
}

bool tracefs_find(const char *name, uint64_t *id, GError **error)
{
    g_auto(Fd) root = open_tracefs();
    if (root < 0 || faccessat(root, "events/header_page", R_OK, AT_EACCESS) != 0)
        return fail_for_access(error);
    g_autofree char *file = g_strdelimit(g_strconcat("events/", name, "/id", nullptr), ":", '/');
    g_autofree char *text = strpbrk(name, "./") ? nullptr : read_file(root, file);
    *id = text ? g_ascii_strtoull(text, nullptr, 10) : 0;
    return text ||
           fail_usage(error, "this kernel has no tracepoint '%s'; `help events :` lists them",
                      name);
}

char *tracefs_list(GError **error)
{
    g_auto(Fd) root = open_tracefs();
    char *text = root < 0 ? nullptr : read_file(root, "available_events");
    return text || fail_for_access(error) ? text : nullptr;
}

/* Appended, since truncating this file would remove everyone's uprobes. */
static bool tell_kernel(int root, const char *line)
{
    g_auto(Fd) fd = openat(root, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd >= 0 && write(fd, line, strlen(line)) > 0;
}

static char *own_group()
{
    struct stat namespace = {};
    stat("/proc/self/ns/pid", &namespace);
    return g_strdup_printf("dwell_%lu_", (unsigned long)namespace.st_ino);
}

/* A collector that was killed has left its definitions, though they no longer do anything. */
static void remove_orphans(int root)
{
    g_autofree char *text = read_file(root, "uprobe_events");
    g_autofree char *group = own_group();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = *line && g_str_has_prefix(line + 2, group)
                        ? (pid_t)strtol(line + 2 + strlen(group), nullptr, 10)
                        : 0;
        g_autofree char *removal =
            pid > 0 && kill(pid, 0) != 0 && errno == ESRCH
                ? g_strdup_printf("-%.*s\n", (int)strcspn(line + 1, " "), line + 1)
                : nullptr;
        if (removal)
            tell_kernel(root, removal);
    }
}

unsigned tracefs_add_uprobe(const char *path, uint64_t offset, uint64_t *id, GError **error)
{
    static unsigned count;
    g_auto(Fd) root = open_tracefs();
    if (root < 0 || faccessat(root, "events/header_page", R_OK, AT_EACCESS) != 0)
        return fail_for_access(error);
    if (count++ == 0)
        remove_orphans(root);
    /* By descriptor, so that nothing in the path can pass for another word or line. */
    g_auto(Fd) file = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *group = own_group();
    g_autofree char *line = g_strdup_printf("p:%s%d/p%u /proc/self/fd/%d:0x%lx\n", group, getpid(),
                                            count, file, offset);
    if (file < 0 || !tell_kernel(root, line))
        return fail(error,
                    "the kernel takes no uprobe there (%s); it needs root, CONFIG_UPROBE_EVENTS "
                    "and no lockdown",
                    g_strerror(errno));
    g_autofree char *name = g_strdup_printf("%s%d:p%u", group, getpid(), count);
    return tracefs_find(name, id, error) ? count : 0;
}

void tracefs_remove_uprobe(unsigned number)
{
    g_auto(Fd) root = open_tracefs();
    g_autofree char *group = own_group();
    g_autofree char *line = g_strdup_printf("-:%s%d/p%u\n", group, getpid(), number);
    tell_kernel(root, line);
}
