/* An io_uring for one request at a time, which goes in its last slot. */
#pragma once

#include "target.h"

#include <linux/io_uring.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

typedef struct {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *request;
} Uring;

static inline _Atomic unsigned *uring_field(const Uring *ring, unsigned offset)
{
    return (_Atomic unsigned *)(ring->queues + offset);
}

static inline bool uring_open(Uring *ring, unsigned slots, unsigned flags)
{
    enum { ACCESS = PROT_READ | PROT_WRITE };
    ring->layout = (struct io_uring_params){.flags = flags};
    ring->fd = (int)syscall(SYS_io_uring_setup, slots, &ring->layout);
    ring->queues = mmap(NULL, ring->layout.sq_off.array + slots * sizeof(unsigned), ACCESS,
                        MAP_SHARED, ring->fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests =
        mmap(NULL, slots * sizeof *requests, ACCESS, MAP_SHARED, ring->fd, IORING_OFF_SQES);
    if (ring->queues == MAP_FAILED || requests == MAP_FAILED)
        return false;
    for (unsigned i = 0; i < slots; i++)
        uring_field(ring, ring->layout.sq_off.array)[i] = slots - 1;
    ring->request = &requests[slots - 1];
    return true;
}

static inline struct io_uring_sqe uring_read(int fd, void *bytes, unsigned size, uint8_t flags)
{
    return (struct io_uring_sqe){
        .opcode = IORING_OP_READ, .flags = flags, .fd = fd, .addr = (uintptr_t)bytes, .len = size};
}

static inline long uring_submit_and_wait(Uring *ring, struct io_uring_sqe request)
{
    *ring->request = request;
    ++*uring_field(ring, ring->layout.sq_off.tail);
    return syscall(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

static inline bool uring_has_result(const Uring *ring)
{
    return *uring_field(ring, ring->layout.cq_off.tail) !=
           *uring_field(ring, ring->layout.cq_off.head);
}

static inline int uring_take_result(Uring *ring)
{
    while (!uring_has_result(ring))
        sleep_ns(10 * US);
    const struct io_uring_cqe *results = (void *)(ring->queues + ring->layout.cq_off.cqes);
    _Atomic unsigned *head = uring_field(ring, ring->layout.cq_off.head);
    int result = results[*head % ring->layout.cq_entries].res;
    ++*head;
    return result;
}
