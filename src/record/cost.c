#include "record/cost.h"

#include "base/clock.h"

#include <math.h>

void cost_add_capture(Cost *cost, const CaptureRecord *capture)
{
    if (capture->kind == CAPTURE_STOPPED)
        histogram_add(&cost->pauses, capture->pause_ns);
    if (capture->kind == CAPTURE_NOT_STOPPED && !capture->subject->is_kernel_worker)
        cost->vetoes[capture->veto]++;
}

void cost_add_tick(Cost *cost, const TickRecord *tick, int64_t rate_hz)
{
    histogram_add(&cost->lateness, tick->late_ns);
    cost->sampled_ns += tick->until_ns - tick->from_ns;
    cost->slowed_ticks += tick->waited_for_room;
    cost->spaced_out_ns += tick->was_spaced_out ? tick->until_ns - tick->from_ns : 0;
    if (tick->stride > 1) {
        cost->thinned_ns += tick->until_ns - tick->from_ns;
        cost->widest_look_ns = MAX(cost->widest_look_ns, tick->stride * tick->interval_ns);
    }
    cost->ticks_asked += (double)(tick->until_ns - tick->from_ns) * (double)rate_hz / NS_PER_S;
}

void cost_read_cpu(Cost *cost, bool counts)
{
    int64_t now_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    cost->cpu_ns += counts ? now_ns - cost->cpu_seen_ns : 0;
    cost->cpu_seen_ns = now_ns;
}

void cost_write(const Cost *cost, Writer *writer)
{
    const struct {
        const char *key;
        int64_t value;
    } facts[] = {
        {"ticks", (int64_t)cost->lateness.count},
        {"sampled_ns", cost->sampled_ns},
        {"milliticks_asked", llround(cost->ticks_asked * 1000)},
        {"ticks_slowed", cost->slowed_ticks},
        {"over_budget_ns", cost->spaced_out_ns},
        {"thinned_ns", cost->thinned_ns},
        {"widest_look_ns", cost->widest_look_ns},
        {"late_p99_ns", histogram_quantile(&cost->lateness, 0.99)},
        {"late_max_ns", cost->lateness.max},
        {"stops", (int64_t)cost->pauses.count},
        {"pause_p50_ns", histogram_quantile(&cost->pauses, 0.5)},
        {"pause_p99_ns", histogram_quantile(&cost->pauses, 0.99)},
        {"pause_max_ns", cost->pauses.max},
        {"repairs_eintr", cost->repairs[REPAIR_EINTR]},
        {"repairs_transfer", cost->repairs[REPAIR_TRANSFER]},
        {"repairs_impossible", cost->repairs[REPAIR_IMPOSSIBLE]},
        {"spared", cost->spared},
        {"kernel_samples", cost->kernel_samples},
        {"lost_records", cost->lost_records},
        {"cpu_ns", cost->cpu_ns},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        WRITE(writer, PUT_FACT, TEXT(facts[i].key), NUMBER(facts[i].value));
    StopVeto usual_veto = VETO_NONE;
    for (StopVeto veto = VETO_NONE; veto < VETO_COUNT; veto++)
        usual_veto = cost->vetoes[veto] > cost->vetoes[usual_veto] ? veto : usual_veto;
    if (cost->vetoes[usual_veto])
        WRITE(writer, PUT_FACT, TEXT("not_stopped_reason"), TEXT(veto_describe(usual_veto)));
}
