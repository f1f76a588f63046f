/* The sampler's end of the ring. */
#pragma once

#include "sample/records.h"
#include "sample/ring.h"

enum { FEED_CAPACITY = 8 << 20 };

typedef struct {
    Ring *ring;
    bool counting;     /* collection is on */
    bool has_captures; /* that the recorder has not been woken for */
} Feed;

/* Whether there is room to look at another thread. What is left over is for stops in flight. */
bool feed_has_room(const Feed *feed);

void feed_name(Feed *feed, Subject *subject, const char *name, int64_t at_ns);
void feed_end(Feed *feed, Subject *subject, int64_t at_ns, int64_t run_ns);
void feed_capture(Feed *feed, const CaptureRecord *capture);
void feed_time(Feed *feed, TimeRecord time);
void feed_runnable(Feed *feed, const RunnableRecord *runnable);
void feed_repeat(Feed *feed, const RepeatRecord *repeat);
void feed_lock(Feed *feed, const LockRecord *lock);
void feed_tick(Feed *feed, const TickRecord *tick);
void feed_message(Feed *feed, const Message *message);
void feed_wake(Feed *feed);
