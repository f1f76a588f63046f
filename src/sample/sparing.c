#include "sample/sparing.h"

/* So many are taken in a tick, but at least one in LONGEST_ODDS. */
static const guint affordable[SPARE_KINDS] = {[SPARE_STOP] = 2, [SPARE_COPY] = 6};
enum { LONGEST_ODDS = 16 };
/* No stack stands for others for longer. */
enum { STALE_TICKS = 128 };
enum { TURNS_TO_BE_ANYWHERE = 3 };

void sparing_begin_tick(Sparing *sparing, bool allows_stops, bool allows_copies)
{
    const bool allows[SPARE_KINDS] = {[SPARE_STOP] = allows_stops, [SPARE_COPY] = allows_copies};
    sparing->tick++;
    for (int kind = 0; kind < SPARE_KINDS; kind++) {
        double chance = (double)affordable[kind] / MAX(sparing->crowd[kind], 1);
        sparing->chance[kind] = allows[kind] ? MAX(chance, 1.0 / LONGEST_ODDS) : 1;
        sparing->crowd[kind] = 0;
    }
}

void sparing_begin_phase(Sparing *sparing)
{
    *sparing = (Sparing){sparing->tick, sparing->tick};
}

void sparing_draw(const Sparing *sparing, Lot *lot, GRand *random)
{
    double luck = g_rand_double(random);
    int64_t stale_tick = MAX(sparing->phase_tick, sparing->tick - STALE_TICKS);
    lot->tick = sparing->tick;
    for (int kind = 0; kind < SPARE_KINDS; kind++) {
        lot->is_drawn[kind] = luck < sparing->chance[kind];
        lot->is_spared[kind] = !lot->is_drawn[kind] && lot->taken_tick[kind] > stale_tick;
    }
}

/*
 * A stack that had to be taken, for want of an earlier one, may be from the start of a long turn,
 * and must not stand for the rest. After several turns it is as good as a drawn one.
 */
void sparing_note_turns(Lot *lot, int64_t turns)
{
    for (int kind = 0; kind < SPARE_KINDS; kind++)
        lot->is_drawn[kind] |= turns >= TURNS_TO_BE_ANYWHERE;
}
