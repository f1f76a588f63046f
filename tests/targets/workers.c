/* Three of io_uring's own threads: one that reads without end, and two with nothing to do. */
#include "uring.h"

#include <fcntl.h>

static int read_randomly(Uring *ring, int fd)
{
    static char bytes[16 << 20];
    uring_submit_and_wait(ring, uring_read(fd, bytes, sizeof bytes, IOSQE_ASYNC));
    return uring_take_result(ring);
}

static void *keep_worker_busy(void *unused)
{
    static Uring ring;
    int fd = open("/dev/urandom", O_RDONLY);
    if (!uring_open(&ring, 1, 0))
        abort();
    while (read_randomly(&ring, fd) > 0)
        continue;
    abort();
}

int main(void)
{
    static Uring polled, used_once;
    if (!uring_open(&polled, 1, IORING_SETUP_SQPOLL) || !uring_open(&used_once, 1, 0))
        abort();
    read_randomly(&used_once, open("/dev/null", O_RDONLY));
    start_thread_named("asker", keep_worker_busy, NULL);
    obey(NULL);
}
