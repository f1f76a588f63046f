#include "proc/descriptor.h"

#include "base/fd.h"
#include "proc/task.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

typedef struct {
    char text[48];
} LinkPath;

static LinkPath link_path(pid_t tid, int fd)
{
    LinkPath path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, fd);
    return path;
}

static DescriptorKind device_kind(unsigned major, unsigned minor)
{
    enum { ZERO = 5, FULL = 7, RANDOM = 8, URANDOM = 9, USB_TTY_MAJOR = 188 };
    if (major == MEM_MAJOR && (minor == ZERO || (minor >= FULL && minor <= URANDOM)))
        return DESCRIPTOR_ENDLESS;
    bool pty =
        major >= UNIX98_PTY_MASTER_MAJOR && major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT;
    return pty || major == TTY_MAJOR || major == TTYAUX_MAJOR || major == USB_ACM_MAJOR ||
                   major == USB_TTY_MAJOR
               ? DESCRIPTOR_TERMINAL
               : DESCRIPTOR_UNKNOWN;
}

DescriptorKind descriptor_kind(pid_t tid, int fd)
{
    /* DONT_SYNC, because a thread is held and the file may be on a server that hangs. */
    struct statx file;
    if (statx(AT_FDCWD, link_path(tid, fd).text, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return DESCRIPTOR_UNKNOWN;
    switch (file.stx_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
        return DESCRIPTOR_FILE;
    case S_IFIFO:
        return DESCRIPTOR_PIPE;
    case S_IFSOCK:
        return DESCRIPTOR_SOCKET;
    case S_IFCHR:
        return device_kind(file.stx_rdev_major, file.stx_rdev_minor);
    default:
        return DESCRIPTOR_UNKNOWN;
    }
}

bool descriptor_read_info(pid_t tid, int fd, char *buffer, size_t size)
{
    char file[32];
    snprintf(file, sizeof file, "fdinfo/%d", fd);
    return task_read_file(tid, file, buffer, size);
}

bool descriptor_blocks(pid_t tid, int fd)
{
    static const char key[] = "\nflags:";
    char text[128];
    const char *flags =
        descriptor_read_info(tid, fd, text, sizeof text) ? strstr(text, key) : nullptr;
    return flags && !(strtoul(flags + strlen(key), nullptr, 8) & O_NONBLOCK);
}

/* Not opened anew, which could reset a line or make a new pty, and cannot be done for a socket. */
static int duplicate(pid_t pid, int fd)
{
    g_auto(Fd) process = (int)syscall(SYS_pidfd_open, pid, 0);
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

bool descriptor_terminal_modes(pid_t pid, int fd, struct termios *modes)
{
    g_auto(Fd) terminal = duplicate(pid, fd);
    return terminal >= 0 && tcgetattr(terminal, modes) == 0;
}

/* The lines of /proc/PID/cgroup for the version 1 controllers net_cls and net_prio. */
static char *read_network_cgroups(pid_t pid)
{
    char text[8192];
    GString *lines = g_string_new(nullptr);
    task_read_file(pid, "cgroup", text, sizeof text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, "net_cls") || strstr(line, "net_prio"))
            g_string_append(lines, line);
    return g_string_free(lines, FALSE);
}

/* A duplicated socket moves to the network cgroups of the process that duplicates it. */
static bool can_duplicate_sockets(pid_t pid)
{
    static char *own_cgroups;
    own_cgroups = own_cgroups ?: read_network_cgroups(getpid());
    g_autofree char *cgroups = *own_cgroups ? read_network_cgroups(pid) : nullptr;
    return !cgroups || strcmp(cgroups, own_cgroups) == 0;
}

static bool read_socket_option(int fd, int option, void *value, socklen_t size)
{
    return getsockopt(fd, SOL_SOCKET, option, value, &size) == 0;
}

SocketOptions descriptor_read_socket_options(pid_t pid, int fd)
{
    g_auto(Fd) copy = can_duplicate_sockets(pid) ? duplicate(pid, fd) : -1;
    int type = 0, low_water_bytes = 0;
    struct timeval receive_timeout, send_timeout;
    if (!read_socket_option(copy, SO_TYPE, &type, sizeof type) ||
        !read_socket_option(copy, SO_RCVLOWAT, &low_water_bytes, sizeof low_water_bytes) ||
        !read_socket_option(copy, SO_RCVTIMEO, &receive_timeout, sizeof receive_timeout) ||
        !read_socket_option(copy, SO_SNDTIMEO, &send_timeout, sizeof send_timeout))
        return (SocketOptions){.is_stream = true,
                               .has_receive_timeout = true,
                               .has_send_timeout = true,
                               .low_water_bytes = INT_MAX};
    return (SocketOptions){.is_stream = type == SOCK_STREAM,
                           .has_receive_timeout = timerisset(&receive_timeout),
                           .has_send_timeout = timerisset(&send_timeout),
                           .low_water_bytes = low_water_bytes};
}
