#include "record/phases.h"

#include "base/clock.h"

#include <math.h>

static Value amount(const Use *use, Used used)
{
    double scale = used_is_time(used) ? US_PER_S : 1;
    return NUMBER(use->amounts[used] >= 0 ? llround(use->amounts[used] * scale) : -1);
}

void phases_cut(Phases *phases, Ledger *ledger, bool counts)
{
    Use use;
    int64_t end_us = (clock_now_ns() - ledger->origin_ns) / NS_PER_US;
    if (!phases->meter || !meter_read(phases->meter, &use, nullptr) || !counts ||
        !ledger->origin_ns)
        return;
    WRITE(ledger->writer, PUT_PHASE, NUMBER(end_us), NUMBER(llround(use.seconds * US_PER_S)),
          NUMBER(ledger->tracks->first_pid), NUMBER(phases->is_on), TEXT(phases->mark),
          amount(&use, USED_CPU), amount(&use, USED_SYSTEM), amount(&use, USED_QUEUE),
          amount(&use, USED_VOLUNTARY), amount(&use, USED_INVOLUNTARY),
          amount(&use, USED_MINOR_FAULTS), amount(&use, USED_MAJOR_FAULTS),
          amount(&use, USED_CALLS), amount(&use, USED_BYTES));
}

void phases_cut_if_due(Phases *phases, Ledger *ledger)
{
    /* A reading visits every thread, so among thousands it is made less often. */
    enum { TIME_SHARE = 400 };
    int64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (now_ns < phases->due_ns)
        return;
    phases_cut(phases, ledger, true);
    phases->due_ns = now_ns + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * TIME_SHARE;
}

void phases_begin(Phases *phases, Ledger *ledger, bool is_on, const char *mark)
{
    if (ledger->is_temporary || !ledger->tracks->first_pid)
        return;
    bool had_begun = phases->meter != nullptr;
    if (!had_begun)
        phases->meter = meter_new(ledger->tracks->first_pid);
    phases_cut(phases, ledger, had_begun);
    phases->is_on = is_on;
    if (mark) {
        g_free(phases->mark);
        phases->mark = g_strdup(mark);
    }
}

void phases_end(Phases *phases, Ledger *ledger)
{
    if (ledger)
        phases_cut(phases, ledger, true);
    g_clear_pointer(&phases->meter, meter_free);
    g_clear_pointer(&phases->mark, g_free);
}
