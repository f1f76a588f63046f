#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

int fd_open_null()
{
    int fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd : memfd_create("null", MFD_CLOEXEC);
}

void fd_keep_only(const int *keep, size_t count)
{
    int highest = STDERR_FILENO;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, keep[i]);
    closefrom(highest + 1);

    int null = fd_open_null();
    for (int fd = 0; fd <= highest; fd++) {
        size_t i = 0;
        while (i < count && keep[i] != fd)
            i++;
        if (i < count || fd == null)
            continue;
        if (fd <= STDERR_FILENO)
            dup2(null, fd);
        else
            close(fd);
    }
    if (null > STDERR_FILENO)
        close(null);
}

bool fd_is_readable(int fd)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

bool fd_is_broken_pipe(int fd)
{
    struct pollfd state = {.fd = fd};
    return poll(&state, 1, 0) > 0 && (state.revents & (POLLERR | POLLHUP));
}

void fd_watch(GArray *fds, int fd)
{
    g_array_append_vals(fds, &(struct pollfd){fd, POLLIN, 0}, 1);
}
