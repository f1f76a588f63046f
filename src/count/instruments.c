#include "count/instruments.h"

#include "base/clock.h"
#include "count/arrears.h"
#include "count/events.h"

#include <string.h>

/* By then, the sampler has found a thread that lives, and the last events of one that has ended are
 * in. */
constexpr int64_t STRAY_NS = 3 * NS_PER_S;

static void tell_user(void *setup, const char *text)
{
    Message message = {TELL_NOTICE};
    g_strlcpy(message.text, text, sizeof message.text);
    message_send(((SamplerSetup *)setup)->socket, &message);
}

void instruments_init(Instruments *instruments, SamplerSetup *setup, Interpreter *interpreter)
{
    *instruments = (Instruments){{.interpreter = interpreter,
                                  .roots = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                                  .tell = tell_user,
                                  .tell_data = setup},
                                 setup,
                                 DEFAULT_RATE_HZ,
                                 .event_names = g_strdup("")};
    instruments->probes = probes_new(&instruments->rig);
}

void instruments_clear(Instruments *instruments)
{
    probes_free(instruments->probes);
    g_array_unref(instruments->rig.roots);
    g_free(instruments->event_names);
    g_free(instruments->syscall_names);
}

static void tell_sampler_of_clock(const Instruments *instruments)
{
    instruments->setup->has_clock =
        instruments->setup->never_stops || relief_has_clock(&instruments->relief);
}

static void close_engine(Instruments *instruments)
{
    engine_close(&instruments->engine);
    relief_stop(&instruments->relief);
    tell_sampler_of_clock(instruments);
}

static void restart_engine(Instruments *instruments)
{
    g_autoptr(GError) error = nullptr;
    bool wants_perf = instruments->engine_kind == ENGINE_PERF;
    int64_t tick_ns = NS_PER_S / instruments->rate_hz;
    close_engine(instruments);
    arrears_forget(instruments->rig.ledger->tracks);
    if (instruments->engine_kind == ENGINE_AUTO)
        relief_start(&instruments->relief, &instruments->rig, tick_ns);
    if (wants_perf && !engine_open(&instruments->engine, &instruments->rig, tick_ns, &error))
        rig_tell(&instruments->rig,
                 "cannot use the perf engine: %s; sampling goes on with ptrace, which stops "
                 "running threads briefly",
                 error->message);
    instruments->setup->never_stops = wants_perf && !error;
    tell_sampler_of_clock(instruments);
}

static void restart_events(Instruments *instruments)
{
    g_clear_pointer(&instruments->events, g_ptr_array_unref);
    instruments->events = events_open(&instruments->rig, instruments->event_names);
}

static void restart_syscalls(Instruments *instruments)
{
    syscall_trace_close(&instruments->syscalls);
    if (instruments->syscall_names)
        syscall_trace_open(&instruments->syscalls, &instruments->rig, instruments->syscall_names);
}

static void restart_all(Instruments *instruments)
{
    restart_engine(instruments);
    restart_events(instruments);
    restart_syscalls(instruments);
    probes_close(instruments->probes);
    probes_open(instruments->probes);
}

void instruments_start(Instruments *instruments, Ledger *ledger)
{
    instruments->rig.ledger = ledger;
    restart_all(instruments);
}

void instruments_stop(Instruments *instruments)
{
    Rig *rig = &instruments->rig;
    if (!rig->ledger)
        return;
    probes_close(instruments->probes);
    syscall_trace_close(&instruments->syscalls);
    g_clear_pointer(&instruments->events, g_ptr_array_unref);
    close_engine(instruments);
    instruments_settle(instruments);
    g_clear_pointer(&rig->rings, perf_rings_free);
    tracks_remove_strays(rig->ledger->tracks, INT64_MAX);
    rig->ledger = nullptr;
}

static bool change_text(char **setting, const char *value)
{
    bool differs = g_strcmp0(*setting, value) != 0;
    g_free(*setting);
    *setting = g_strdup(value);
    return differs;
}

static bool change_switch(bool *setting, bool value)
{
    bool differs = *setting != value;
    *setting = value;
    return differs;
}

static void detach(Rig *rig, pid_t pid)
{
    for (guint i = rig->roots->len; i--;)
        if (!pid || g_array_index(rig->roots, pid_t, i) == pid)
            g_array_remove_index(rig->roots, i);
}

static void add_probe(Instruments *instruments, const char *text)
{
    ProbeRequest request;
    if (!*text) {
        probes_free(instruments->probes);
        instruments->probes = probes_new(&instruments->rig);
        return;
    }
    probe_request_parse(text, &request);
    probes_add(instruments->probes, &request);
}

static void open_new_probes(Instruments *instruments)
{
    probes_open(instruments->probes);
}

void instruments_heed(Instruments *instruments, const MessageRecord *record)
{
    const Message *request = &record->message;
    Rig *rig = &instruments->rig;
    void (*restart)(Instruments *) = nullptr;
    switch (request->kind) {
    case ASK_ATTACH:
        g_array_append_vals(rig->roots, &(pid_t){(pid_t)request->number}, 1);
        restart = restart_all;
        break;
    case ASK_DETACH:
        detach(rig, (pid_t)request->number);
        probes_remove_process(instruments->probes, (pid_t)request->number);
        instruments->relief.is_needed = false;
        restart = restart_all;
        break;
    case ASK_FOLLOW:
        restart = change_switch(&rig->follows, request->number) ? restart_all : nullptr;
        break;
    case ASK_KERNEL:
        restart = change_switch(&rig->with_kernel_stacks, request->number) ? restart_all : nullptr;
        break;
    case ASK_MARK:
        relief_begin_phase(&instruments->relief, record->at_ns);
        if (rig->ledger)
            arrears_forget(rig->ledger->tracks);
        break;
    case ASK_RATE:
        instruments->rate_hz = request->number;
        break;
    case ASK_BUDGET:
        rig->budget = (double)ABS(request->number) / 1e6;
        rig->fixed_rate_hz = request->number < 0 ? instruments->rate_hz : 0;
        break;
    case ASK_ENGINE:
        restart = instruments->engine_kind != request->number ? restart_engine : nullptr;
        instruments->engine_kind = (EngineKind)request->number;
        if (restart && !rig->ledger)
            instruments->setup->never_stops = instruments->engine_kind == ENGINE_PERF;
        tell_sampler_of_clock(instruments);
        break;
    case ASK_EVENTS:
        restart = change_text(&instruments->event_names, request->text) ? restart_events : nullptr;
        break;
    case ASK_SYSCALLS:
        restart =
            change_text(&instruments->syscall_names, request->number ? request->text : nullptr)
                ? restart_syscalls
                : nullptr;
        break;
    case ASK_PROBE:
        add_probe(instruments, request->text);
        restart = open_new_probes;
        break;
    default:
        break;
    }
    if (restart && rig->ledger)
        restart(instruments);
}

void instruments_add_tick(Instruments *instruments, const TickRecord *tick)
{
    engine_add_tick(&instruments->engine, tick);
    relief_add_tick(&instruments->relief, tick);
    tell_sampler_of_clock(instruments);
}

static void drain_clock(Instruments *instruments, int64_t until_ns)
{
    if (instruments->engine_kind == ENGINE_AUTO)
        relief_drain(&instruments->relief, until_ns);
    else
        instruments_drain(instruments, until_ns);
}

static void weigh_arrears(Instruments *instruments, Track *track, const TimeRecord *time)
{
    arrears_add_time(track, time);
    if (track->process->arrears.are_evident && track->suits_clock)
        relief_need_clock(&instruments->relief);
}

static void pay_arrears(Instruments *instruments, Ledger *ledger, Track *track,
                        const TimeRecord *time)
{
    if (instruments->engine.counter.fds ||
        (track->suits_clock && relief_has_clock(&instruments->relief))) {
        drain_clock(instruments, time->tick_ns);
        arrears_pay_by_clock(ledger, track, time);
    } else if (instruments->engine_kind == ENGINE_AUTO) {
        arrears_pay_by_count(ledger, track, time);
    }
}

void instruments_add_time(Instruments *instruments, Ledger *ledger, const TimeRecord *time)
{
    Track *track = time->subject->recorded;
    if (arrears_are_due(track, time))
        pay_arrears(instruments, ledger, track, time);
    relief_add_time(&instruments->relief, ledger, track, time);
    weigh_arrears(instruments, track, time);
}

void instruments_add_runnable(Instruments *instruments, Ledger *ledger,
                              const RunnableRecord *record)
{
    Track *track = record->time.subject->recorded;
    bool is_spared = instruments->engine_kind == ENGINE_AUTO;
    drain_clock(instruments, record->time.until_ns);
    ledger->cost.spared += is_spared && !veto_allows_clock(record->veto);
    engine_add_runnable(is_spared ? &instruments->relief.engine : &instruments->engine, ledger,
                        track, record);
    weigh_arrears(instruments, track, &record->time);
}

void instruments_drain(Instruments *instruments, int64_t until_ns)
{
    if (!instruments_are_open(instruments) || until_ns <= instruments->drained_ns)
        return;
    instruments->drained_ns = until_ns;
    perf_rings_drain(instruments->rig.rings, until_ns);
    probes_attend(instruments->probes);
    events_attend(instruments->events, until_ns);
}

void instruments_settle(Instruments *instruments)
{
    Rig *rig = &instruments->rig;
    if (!instruments_are_open(instruments))
        return;
    if (instruments->events)
        events_read(instruments->events);
    syscall_trace_forget_rows(&instruments->syscalls);
    rig->ledger->cost.lost_records += perf_rings_take_lost(rig->rings);
    rig->ledger->is_dirty = true;
    tracks_remove_strays(rig->ledger->tracks, clock_now_ns() - STRAY_NS);
}
