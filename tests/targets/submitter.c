/*
 * Submits long reads that the kernel does within the call. A line of input names the interface and
 * a file. The answer, after a second of them, is how many there were and how many came short.
 */
#include "uring.h"

#include <fcntl.h>
#include <linux/aio_abi.h>

static char bytes[1 << 18];

static NOINLINE long read_by_ring(int fd)
{
    static Uring ring;
    if (!ring.fd && !uring_open(&ring, 256, 0))
        abort();
    uring_submit_and_wait(&ring, uring_read(fd, bytes, sizeof bytes, 0));
    return uring_take_result(&ring);
}

static NOINLINE long read_by_list(int fd)
{
    static aio_context_t context;
    if (!context && syscall(SYS_io_setup, 1, &context) != 0)
        abort();
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = (uint32_t)fd,
                           .aio_buf = (uintptr_t)bytes,
                           .aio_nbytes = sizeof bytes};
    struct io_event event = {0};
    syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request});
    explicit_bzero(&request, sizeof request); /* as when a program goes on to use its stack */
    spin_ns(200 * US);
    syscall(SYS_io_getevents, context, 1, 1, &event, NULL);
    return event.res;
}

static void answer(const char *line)
{
    char interface[16], path[64];
    if (sscanf(line, "%15s %63s", interface, path) != 2)
        abort();
    int fd = open(path, O_RDONLY), reads = 0, short_reads = 0;
    long (*read_once)(int) = strcmp(interface, "ring") == 0 ? read_by_ring : read_by_list;
    for (int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + 1000 * MS;
         read_clock(CLOCK_THREAD_CPUTIME_ID) < end; reads++)
        short_reads += read_once(fd) != sizeof bytes;
    printf("%d %d\n", reads, short_reads);
}

int main(void)
{
    obey(answer);
}
