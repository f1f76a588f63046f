#include "count/events.h"

#include "base/clock.h"

/* To the target and to dwell together, for one sample with its stack. */
constexpr int64_t SAMPLE_COST_NS = 50 * NS_PER_US;

enum { STACK_BYTES = 32 << 10, LEAST_RATE_HZ = 10, MOST_RATE_HZ = 4000 };
/* A period grows by this factor once that many samples have come beyond the rate. */
enum { PERIOD_STEP = 4, SPARE_SAMPLES = 200 };

/*
 * The kernel adapts a hardware event's period well. For the others it overshoots wildly, so dwell
 * does it, by opening the event anew: threads that have inherited it could not be told otherwise.
 */
typedef struct {
    Feeder total;         /* never opened anew, so that no thread can slip past it */
    PerfCounter *sampler; /* nullptr if `total` samples too, as a hardware event's does */
    double rate_hz, spare_samples;
    int64_t attended_ns, calm_ns; /* since the second, too few samples have come */
    int64_t calm_samples;
    /* The samplers of earlier periods, which stay open until their samples have been drained. */
    GSList *retired;
    int64_t retired_ns; /* when the latest of those was stopped */
} Event;

static void take_sample(const PerfSample *sample, void *data)
{
    Event *event = data;
    const Feeder *feeder = &event->total;
    Rig *rig = feeder->rig;
    Track *track = rig_track(rig, sample);
    uint64_t count = sample->period;
    event->spare_samples -= sample->at_ns > event->retired_ns;
    event->calm_samples++;
    if (track && count)
        ledger_add_count(
            rig->ledger, feeder->metric, track,
            (Activity){
                interpret_perf_sample(rig->interpreter, rig->ledger, track, sample).activity.stack},
            sample->at_ns, (int64_t)MIN(count, UINT64_C(1) << 48), 0);
}

static void close_sampler(gpointer sampler)
{
    perf_counter_close(sampler);
    g_free(sampler);
}

static void retire_sampler(Event *event)
{
    if (!event->sampler)
        return;
    perf_counter_stop(event->sampler);
    event->retired = g_slist_prepend(event->retired, g_steal_pointer(&event->sampler));
    event->retired_ns = clock_now_ns();
}

static void event_free(gpointer data)
{
    Event *event = data;
    retire_sampler(event);
    feeder_close(&event->total); /* drains the rings */
    g_slist_free_full(event->retired, close_sampler);
    g_free(event);
}

static void ask_for_stacks(const Rig *rig, PerfAttributes *attributes, uint64_t period)
{
    attributes->sample_period = period;
    attributes->sample_type |= rig->with_kernel_stacks ? PERF_SAMPLE_CALLCHAIN : 0;
    attributes->sample_stack_user = STACK_BYTES;
}

static void set_period(Event *event, uint64_t period)
{
    Rig *rig = event->total.rig;
    g_autofree PerfCounter *next = g_new(PerfCounter, 1);
    *next = (PerfCounter){event->total.counter.attributes, take_sample, event};
    ask_for_stacks(rig, &next->attributes, period);
    if (rig_prepare(rig, next, 0, nullptr, nullptr)) {
        retire_sampler(event);
        perf_counter_start(next);
        event->sampler = g_steal_pointer(&next);
    }
    event->spare_samples = SPARE_SAMPLES;
}

static Event *open_event(Rig *rig, const char *name, double rate_hz)
{
    Metric *metric = metrics_find(rig->ledger->metrics, METRIC_EVENT, name);
    Event *event = g_new(Event, 1);
    *event = (Event){{{.visit = take_sample, .data = event}, rig, metric},
                     nullptr,
                     rate_hz,
                     SPARE_SAMPLES,
                     clock_now_ns(),
                     clock_now_ns()};
    PerfAttributes *attributes = &event->total.counter.attributes;
    g_autoptr(GError) error = nullptr;
    bool is_known = event_describe(name, attributes, &error);
    if (perf_is_hardware(attributes)) {
        attributes->freq = 1;
        attributes->sample_type = PERF_SAMPLE_PERIOD;
        ask_for_stacks(rig, attributes, (uint64_t)rate_hz);
    }
    if (!is_known || !rig_open(rig, &event->total.counter, 0, nullptr, &error)) {
        rig_refuse(rig, metric, error);
        return event;
    }
    if (attributes->exclude_kernel && !metric->note)
        metric->note = g_strdup("in user code only, since kernel.perf_event_paranoid is above 1");
    if (!attributes->freq)
        set_period(event, 1);
    return event;
}

GPtrArray *events_open(Rig *rig, const char *names)
{
    GPtrArray *events = g_ptr_array_new_with_free_func(event_free);
    g_auto(GStrv) list = g_strsplit(names, ",", -1);
    for (char **name = list; *name; name++) {
        /* The other half of the budget is the clock's. */
        double rate_hz = (double)rig->fixed_rate_hz
                             ?: rig->budget / 2 * NS_PER_S / SAMPLE_COST_NS / g_strv_length(list);
        g_ptr_array_add(events,
                        open_event(rig, *name, CLAMP(rate_hz, LEAST_RATE_HZ, MOST_RATE_HZ)));
    }
    return events;
}

void events_attend(GPtrArray *events, int64_t drained_ns)
{
    int64_t now_ns = clock_now_ns();
    for (guint i = 0; i < events->len; i++) {
        Event *event = events->pdata[i];
        if (drained_ns >= event->retired_ns)
            g_clear_slist(&event->retired, close_sampler);
        if (!event->sampler)
            continue;
        uint64_t period = event->sampler->attributes.sample_period;
        double earned = event->rate_hz * (double)(now_ns - event->attended_ns) / NS_PER_S;
        event->spare_samples = MIN(event->spare_samples + earned, SPARE_SAMPLES);
        event->attended_ns = now_ns;
        bool is_calm = now_ns - event->calm_ns > NS_PER_S;
        /* Odd, so as not to keep in step with the target's loops. */
        if (event->spare_samples < 0)
            set_period(event, period * PERIOD_STEP + 1);
        else if (is_calm && period > 1 &&
                 (double)event->calm_samples < event->rate_hz / (2 * PERIOD_STEP))
            set_period(event, period / PERIOD_STEP);
        if (is_calm) {
            event->calm_ns = now_ns;
            event->calm_samples = 0;
        }
    }
}

void events_read(GPtrArray *events)
{
    for (guint i = 0; i < events->len; i++)
        feeder_read(&((Event *)events->pdata[i])->total);
}
