/* Long reads of /dev/urandom that the kernel does within io_uring_enter or io_submit. */
#include "torture.h"
#include "uring.h"

#include <fcntl.h>
#include <linux/aio_abi.h>

static _Thread_local char bytes[1 << 16];
static Uring plain_ring, registered_ring;
static aio_context_t aio;

static void open_device(Scenario *s)
{
    s->fds[0] = open("/dev/urandom", O_RDONLY);
    must(s->fds[0] >= 0);
}

static void make_plain_ring(Scenario *s)
{
    open_device(s);
    must(uring_open(&plain_ring, 1, 0));
}

/* Afterwards only the ring refers to the device. */
static void make_registered_ring(Scenario *s)
{
    open_device(s);
    must(uring_open(&registered_ring, 1, 0) &&
         syscall(SYS_io_uring_register, registered_ring.fd, IORING_REGISTER_FILES, s->fds, 1) == 0);
    close(s->fds[0]);
}

static void make_aio(Scenario *s)
{
    open_device(s);
    must(syscall(SYS_io_setup, 1, &aio) == 0);
}

static void read_by_ring(Scenario *s)
{
    uring_submit_and_wait(&plain_ring, uring_read(s->fds[0], bytes, sizeof bytes, 0));
    expect_result(s, uring_take_result(&plain_ring), sizeof bytes);
}

static void read_registered_file(Scenario *s)
{
    uring_submit_and_wait(&registered_ring, uring_read(0, bytes, sizeof bytes, IOSQE_FIXED_FILE));
    expect_result(s, uring_take_result(&registered_ring), sizeof bytes);
}

static void read_by_aio(Scenario *s)
{
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = (uint32_t)s->fds[0],
                           .aio_buf = (uintptr_t)bytes,
                           .aio_nbytes = sizeof bytes};
    struct io_event event = {0};
    syscall(SYS_io_submit, aio, 1, (struct iocb *[]){&request});
    syscall(SYS_io_getevents, aio, 1, 1, &event, NULL);
    expect_result(s, event.res, sizeof bytes);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"uring-device", make_plain_ring, read_by_ring},
        {"uring-registered", make_registered_ring, read_registered_file},
        {"aio-device", make_aio, read_by_aio},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
