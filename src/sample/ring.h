/*
 * The bounded queue from the sampler to the recorder. It has no lock, because the sampler may be
 * holding one of the target's threads and must never wait for a recorder that has been preempted.
 */
#pragma once

#include <stddef.h>

typedef struct Ring Ring;

Ring *ring_new(size_t capacity);
void ring_free(Ring *ring);

/* For the one producer. A record may need twice its size, if it would straddle the end. */
size_t ring_room(const Ring *ring);
void *ring_reserve(Ring *ring, int type, size_t size); /* nullptr if there is no room */
void ring_publish(Ring *ring);

/* For the one consumer. */
void *ring_peek(Ring *ring, int *type); /* nullptr if it is empty */
void ring_consume(Ring *ring);

/* Any thread may wake the consumer. */
void ring_wake(Ring *ring);
/* It also ends when `other` is readable, unless that is -1. */
void ring_wait(Ring *ring, int other, int timeout_ms);
