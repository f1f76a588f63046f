#include "runtime/runtimes.h"

/* Where two know the same code, the first has its way. */
#define RUNTIMES(ROW) ROW(hotspot) ROW(cpython) ROW(perf_map)

#define DECLARE(name) extern const Runtime runtime_##name;
#define ADDRESS(name) &runtime_##name,

RUNTIMES(DECLARE)
static const Runtime *const known[] = {RUNTIMES(ADDRESS)};

enum { COUNT = G_N_ELEMENTS(known) };

struct Runtimes {
    RuntimeHost host;
    void *states[COUNT];
    bool is_settled[COUNT]; /* open, or refused */
    bool has_any;
    char *refusal;
    int64_t maps_read_ns;
    unsigned generation; /* of the process's memory */
    RuntimeTrack *track; /* in the walk in hand */
};

Runtimes *runtimes_new(const RuntimeHost *host)
{
    return g_memdup2(&(Runtimes){*host}, sizeof(Runtimes));
}

static void close_all(Runtimes *runtimes)
{
    for (int i = 0; i < COUNT; i++)
        if (runtimes->states[i])
            known[i]->close(runtimes->states[i]);
    g_free(runtimes->refusal);
    *runtimes = (Runtimes){runtimes->host};
}

void runtimes_free(Runtimes *runtimes)
{
    close_all(runtimes);
    g_free(runtimes);
}

void runtime_track_clear(RuntimeTrack *track)
{
    g_free(track->own);
}

/* True if what there is has changed. */
static bool look_for_runtimes(Runtimes *runtimes)
{
    Space *space = runtimes->host.space;
    bool has_changed = space_generation(space) != runtimes->generation && runtimes->has_any;
    if (space_generation(space) != runtimes->generation)
        close_all(runtimes);
    runtimes->generation = space_generation(space);
    int64_t read_ns = 0;
    const Maps *maps = space_maps(space, &read_ns);
    for (int i = 0; maps && read_ns != runtimes->maps_read_ns && i < COUNT; i++) {
        char *refusal = nullptr;
        if (runtimes->is_settled[i])
            continue;
        runtimes->states[i] = known[i]->open(&runtimes->host, maps, &refusal);
        runtimes->is_settled[i] = runtimes->states[i] || refusal;
        has_changed |= runtimes->states[i] != nullptr;
        runtimes->has_any |= runtimes->states[i] != nullptr;
        if (refusal) {
            g_free(runtimes->refusal);
            runtimes->refusal = refusal;
        }
    }
    runtimes->maps_read_ns = read_ns;
    return has_changed;
}

static size_t own_offset(int index)
{
    size_t offset = 0;
    while (index--)
        offset += (known[index]->thread_size + 15) / 16 * 16;
    return offset;
}

static bool step(void *data, ForeignStep *foreign)
{
    Runtimes *runtimes = data;
    RuntimeTrack *track = runtimes->track;
    for (int i = 0; i < COUNT; i++)
        if (runtimes->states[i] && known[i]->step &&
            known[i]->step(runtimes->states[i], &track->thread, track->own + own_offset(i),
                           foreign))
            return true;
    return false;
}

static Walk *walk_once(Runtimes *runtimes, RuntimeTrack *track, Unwinder *unwinder, const Abi *abi,
                       Registers registers)
{
    RuntimeThread *thread = &track->thread;
    if (track->own && track->generation != runtimes->generation) {
        g_clear_pointer(&track->own, g_free);
        *thread =
            (RuntimeThread){thread->inner_id, thread->taken_ns, thread->is_blocked, thread->stack};
    }
    if (!runtimes->has_any || abi != &abi_native)
        return unwinder_walk(unwinder, runtimes->host.space, abi, registers, thread->stack,
                             nullptr);

    track->own = track->own ?: g_malloc0(own_offset(COUNT) + 1);
    track->generation = runtimes->generation;
    runtimes->track = track;
    thread->wants_copy = false;
    for (int i = 0; i < COUNT; i++)
        if (runtimes->states[i] && known[i]->begin)
            known[i]->begin(runtimes->states[i], thread, track->own + own_offset(i));
    Walk *walk = unwinder_walk(unwinder, runtimes->host.space, abi, registers, thread->stack,
                               &(ForeignCode){step, runtimes});
    for (int i = 0; i < COUNT; i++)
        if (runtimes->states[i] && known[i]->finish)
            known[i]->finish(runtimes->states[i], thread, track->own + own_offset(i), walk);
    return walk;
}

const Walk *runtimes_walk(Runtimes *runtimes, RuntimeTrack *track, Unwinder *unwinder,
                          const Abi *abi, Registers registers)
{
    look_for_runtimes(runtimes);
    const Walk *walk = walk_once(runtimes, track, unwinder, abi, registers);
    /* It is a walk that has the maps read, so the first to meet a runtime is done again. */
    return look_for_runtimes(runtimes) ? walk_once(runtimes, track, unwinder, abi, registers)
                                       : walk;
}

bool runtimes_describe_wait(Runtimes *runtimes, RuntimeTrack *track, const Walk *walk,
                            RuntimeWait *wait)
{
    for (int i = 0; track->own && track->generation == runtimes->generation && i < COUNT; i++) {
        *wait = (RuntimeWait){};
        if (runtimes->states[i] && known[i]->describe_wait &&
            known[i]->describe_wait(runtimes->states[i], &track->thread, track->own + own_offset(i),
                                    walk, wait))
            return true;
    }
    return false;
}

const char *runtimes_refusal(const Runtimes *runtimes)
{
    return runtimes->refusal;
}
