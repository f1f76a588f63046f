#include "sample/ring.h"

#include <glib.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PADDING = -1, WARM_BYTES = 64 << 10 };

typedef struct {
    uint32_t size; /* with this header */
    int32_t type;
} Header;

struct Ring {
    char *bytes;
    size_t capacity;
    int wakeup;
    _Atomic uint64_t head, tail; /* bytes ever published and consumed */
    uint64_t reserved_head;
};

Ring *ring_new(size_t capacity)
{
    Ring *ring = g_new0(Ring, 1);
    ring->bytes = g_malloc(capacity);
    ring->capacity = capacity;
    ring->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return ring;
}

void ring_free(Ring *ring)
{
    close(ring->wakeup);
    g_free(ring->bytes);
    g_free(ring);
}

static Header *header_at(const Ring *ring, uint64_t position)
{
    return (Header *)(ring->bytes + position % ring->capacity);
}

size_t ring_room(const Ring *ring)
{
    return ring->capacity - (ring->head - ring->tail);
}

void *ring_reserve(Ring *ring, int type, size_t size)
{
    size = (size + 2 * sizeof(Header) - 1) / sizeof(Header) * sizeof(Header);
    uint64_t head = ring->head;
    /*
     * An empty ring starts over, so that only the memory of its fullest moment is ever touched.
     * The consumer leaves the tail alone while it is empty, and takes a tail beyond the head for
     * empty too.
     */
    if (head == ring->tail && head % ring->capacity > WARM_BYTES) {
        head += ring->capacity - head % ring->capacity;
        ring->tail = head;
        ring->head = head;
    }
    size_t to_end = ring->capacity - head % ring->capacity;
    size_t padding = size > to_end ? to_end : 0;
    if (padding + size > ring_room(ring))
        return nullptr;
    if (padding)
        *header_at(ring, head) = (Header){(uint32_t)padding, PADDING};
    Header *header = header_at(ring, head + padding);
    *header = (Header){(uint32_t)size, type};
    ring->reserved_head = head + padding + size;
    return header + 1;
}

void ring_publish(Ring *ring)
{
    atomic_store_explicit(&ring->head, ring->reserved_head, memory_order_release);
}

void *ring_peek(Ring *ring, int *type)
{
    for (;;) {
        uint64_t head = ring->head; /* before the tail: see ring_reserve */
        uint64_t tail = ring->tail;
        if (tail >= head)
            return nullptr;
        Header *header = header_at(ring, tail);
        *type = header->type;
        if (header->type != PADDING)
            return header + 1;
        ring_consume(ring);
    }
}

void ring_consume(Ring *ring)
{
    uint64_t tail = ring->tail;
    atomic_store_explicit(&ring->tail, tail + header_at(ring, tail)->size, memory_order_release);
}

void ring_wake(Ring *ring)
{
    eventfd_write(ring->wakeup, 1);
}

void ring_wait(Ring *ring, int other, int timeout_ms)
{
    eventfd_t count = 0;
    struct pollfd fds[] = {{ring->wakeup, POLLIN, 0}, {other, POLLIN, 0}};
    if (poll(fds, G_N_ELEMENTS(fds), timeout_ms) > 0 && fds[0].revents)
        eventfd_read(ring->wakeup, &count);
}
