/*
 * io_uring_enter and io_submit read /dev/urandom and /dev/zero within the call. A stop truncates
 * such a read, and the short count goes to a completion queue, where no tracer can see it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * Whether the process of thread `tid` has an io_uring or AIO context and such a device, open or
 * registered with a ring. It examines at most the first 1,024 descriptors.
 *
 * `has_sqpoll` says that the process has an SQPOLL thread. Its rings' fdinfo must then not be read:
 * some kernels crash if that thread exits during the read (doc/kernels.md).
 */
bool async_io_may_read_device(pid_t tid, bool has_sqpoll);

/* The number of completions that wait in the io_uring `ring_fd`; -1 if it is unknown. */
int64_t async_io_count_completions(pid_t tid, int ring_fd);
