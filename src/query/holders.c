#include "query/holders.h"

enum { MAX_CHAIN = 64 };

typedef struct {
    Range time;
    Context context;
} Stretch;

/* Both are arrays of ranges, and nullptr for a thread that nobody waits for. */
typedef struct {
    GArray *awaited;   /* of Range */
    GArray *stretches; /* of Stretch: its spans that overlap those */
    guint next;        /* the first of `awaited` that its spans have not passed */
} Holder;

struct Holders {
    const Profile *profile;
    Holder *threads; /* by first index */
    guint count;
};

static Holder *holder_at(const Holders *holders, uint32_t thread)
{
    return &holders->threads[profile_thread(holders->profile, thread)->first];
}

static Range time_of(const Span *span)
{
    return (Range){(uint64_t)span->start_us, (uint64_t)(span->start_us + span->length_us)};
}

static void note_wait(const Span *span, void *holders)
{
    uint32_t thread = profile_wait(((Holders *)holders)->profile, span->context.wait)->holder;
    if (!thread)
        return;
    Holder *holder = holder_at(holders, thread);
    Range time = time_of(span);
    if (!holder->awaited) {
        holder->awaited = g_array_new(FALSE, FALSE, sizeof(Range));
        holder->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    }
    /* Waiters come in crowds. */
    Range *last = holder->awaited->len
                      ? &g_array_index(holder->awaited, Range, holder->awaited->len - 1)
                      : nullptr;
    if (last && time.start <= last->end && time.end >= last->start)
        *last = (Range){MIN(last->start, time.start), MAX(last->end, time.end)};
    else
        g_array_append_val(holder->awaited, time);
}

static void keep_span(const Span *span, void *holders)
{
    Holder *holder = holder_at(holders, span->context.thread);
    if (!holder->awaited)
        return;
    Stretch stretch = {time_of(span), span->context};
    const Range *awaited = (const Range *)holder->awaited->data;
    while (holder->next < holder->awaited->len && awaited[holder->next].end <= stretch.time.start)
        holder->next++;
    if (holder->next < holder->awaited->len && awaited[holder->next].start < stretch.time.end)
        g_array_append_val(holder->stretches, stretch);
}

bool holders_read(Reader *reader, const Sieve *sieve, const Profile *profile, Holders **found,
                  GError **error)
{
    bool has_holder = false;
    for (guint i = 0; i < profile->waits->len; i++)
        has_holder |= profile_wait(profile, i)->holder != 0;
    if (!has_holder)
        return true;
    Holders *holders = *found = g_new(Holders, 1);
    *holders = (Holders){profile, g_new0(Holder, profile->threads->len), profile->threads->len};
    if (!reader_each_wait(reader, sieve, note_wait, holders, error))
        return false;
    for (guint i = 0; i < holders->count; i++)
        if (holders->threads[i].awaited)
            ranges_sort(holders->threads[i].awaited);
    return reader_each_span(reader, sieve, keep_span, holders, error);
}

void holders_free(Holders *holders)
{
    for (guint i = 0; i < holders->count; i++) {
        g_clear_pointer(&holders->threads[i].awaited, g_array_unref);
        g_clear_pointer(&holders->threads[i].stretches, g_array_unref);
    }
    g_free(holders->threads);
    g_free(holders);
}

Context holders_find_culprit(const Holders *holders, const Context *waiter, int64_t at_us,
                             int64_t *until_us)
{
    Context first = {}, culprit = {};
    for (int hops = 0; hops < MAX_CHAIN; hops++) {
        uint32_t holder =
            profile_wait(holders->profile, hops ? culprit.wait : waiter->wait)->holder;
        GArray *stretches = holder ? holder_at(holders, holder)->stretches : nullptr;
        const Stretch *stretch = stretches ? ranges_find(stretches, (uint64_t)at_us) : nullptr;
        if (!stretch)
            return culprit;
        *until_us = MIN(*until_us, (int64_t)stretch->time.end);
        culprit = stretch->context;
        first = hops ? first : culprit;
    }
    return first; /* a cycle has no end */
}
