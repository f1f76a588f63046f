#include "count/syscalls.h"

#include "arch/machine.h"
#include "record/waits.h"

#include <string.h>

/* For the two records of a call, as measured on a loop of getppid. */
enum { CALL_COST_NS = 1100 };

/* Both tracepoints' records have the call's number after the fields that all share, and one the
 * result. */
enum { NUMBER_FIELD = 1, RESULT_FIELD };

static int64_t field_of(const PerfSample *sample, size_t index)
{
    int64_t value = -1;
    if (sample->raw_size >= (index + 1) * sizeof value)
        memcpy(&value, sample->raw + index * sizeof value, sizeof value);
    return value;
}

static Activity activity_of(SyscallTrace *trace, const Track *track, int64_t number)
{
    Ledger *ledger = trace->entries.rig->ledger;
    const Abi *abi = track->process->abi ?: &abi_native;
    uint32_t other = 0, *wait = abi == &abi_native && number >= 0 && number < KNOWN_SYSCALLS
                                    ? &trace->waits[number]
                                    : &other;
    *wait = *wait ?: waits_add_call(ledger, abi, (long)number);
    return (Activity){trace->no_stack =
                          trace->no_stack ?: stacks_add_label(ledger->stacks, "[not sampled]"),
                      *wait, STATE_SYSCALL};
}

void syscall_trace_note_stop(Track *track, const CaptureRecord *capture)
{
    if (capture->asks_again)
        track->traced.restarts_ns[track->traced.restarts++ % REMEMBERED_STOPS] = capture->taken_ns;
}

static bool is_asked_again(const Traced *traced, int64_t at_ns)
{
    for (int i = 0; i < REMEMBERED_STOPS; i++)
        if (traced->left_ns && traced->restarts_ns[i] > traced->left_ns &&
            traced->restarts_ns[i] < at_ns)
            return true;
    return false;
}

static void take_entry(const PerfSample *sample, void *data)
{
    SyscallTrace *trace = data;
    Rig *rig = trace->entries.rig;
    Track *track = rig_track(rig, sample);
    if (!track || is_asked_again(&track->traced, sample->at_ns)) {
        trace->entries.metric->total--;
        return;
    }
    Traced *traced = &track->traced;
    traced->syscall = field_of(sample, NUMBER_FIELD);
    traced->entered_ns = sample->at_ns;
    traced->left_ns = 0;
    ledger_add_count(rig->ledger, trace->entries.metric, track,
                     activity_of(trace, track, traced->syscall), sample->at_ns, 1, 0);
}

static void take_exit(const PerfSample *sample, void *data)
{
    SyscallTrace *trace = data;
    Rig *rig = trace->entries.rig;
    Track *track = rig_track(rig, sample);
    if (!track)
        return;
    Traced *traced = &track->traced;
    int64_t result = field_of(sample, RESULT_FIELD),
            latency_ns = sample->at_ns - traced->entered_ns;
    bool goes_on = traced->left_ns || field_of(sample, NUMBER_FIELD) == traced->syscall;
    traced->left_ns = sample->at_ns;
    /* An interrupted call is timed when its last part returns, or else not at all. */
    if (!traced->entered_ns || !goes_on || result_is_interruption(result))
        return;
    Activity activity = activity_of(trace, track, traced->syscall);
    ledger_add_count(rig->ledger, trace->exits.metric, track, activity, traced->entered_ns, 1,
                     latency_step(latency_ns));
    if (traced->captured_ns > traced->entered_ns && traced->captured_ns < sample->at_ns &&
        track->captured.stack)
        activity.stack = track->captured.stack;
    ledger_add_count(rig->ledger, trace->slowest, track, activity, traced->entered_ns,
                     MAX(latency_ns, 1), 0);
    traced->entered_ns = 0;
}

static void take_signal(const PerfSample *sample, void *data)
{
    SyscallTrace *trace = data;
    Rig *rig = trace->entries.rig;
    Track *track = rig_track(rig, sample);
    if (track)
        ledger_add_count(rig->ledger, trace->signals.metric, track,
                         (Activity){stacks_add_label(rig->ledger->stacks, "[not sampled]")},
                         sample->at_ns, 1, 0);
}

/* nullptr for all calls. */
static char *rule_for(const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, ",", -1);
    GString *rule = g_string_new(nullptr);
    for (uint32_t number = 0; number < abi_native.syscall_count; number++)
        if (g_strv_contains((const char *const *)list, abi_native.syscall_names[number] ?: ","))
            g_string_append_printf(rule, "%sid == %u", rule->len ? " || " : "", number);
    return g_string_free(rule, !rule->len);
}

static bool open_tracepoint(Feeder *feeder, const char *name, const char *rule, GError **error)
{
    PerfAttributes *attributes = &feeder->counter.attributes;
    if (!event_describe(name, attributes, error))
        return false;
    attributes->sample_period = 1;
    attributes->sample_type = PERF_SAMPLE_RAW;
    return rig_open(feeder->rig, &feeder->counter, 0, rule, error);
}

void syscall_trace_open(SyscallTrace *trace, Rig *rig, const char *names)
{
    GPtrArray *metrics = rig->ledger->metrics;
    *trace = (SyscallTrace){
        {{.visit = take_entry, .data = trace},
         rig,
         metrics_find(metrics, METRIC_SYSCALLS, *names ? names : "syscalls")},
        {{.visit = take_exit, .data = trace},
         rig,
         metrics_find(metrics, METRIC_SYSCALL_LATENCY, "")},
        {{.visit = take_signal, .data = trace},
         rig,
         metrics_find(metrics, METRIC_SIGNALS, "signals")},
        metrics_find(metrics, METRIC_SLOWEST, ""),
    };
    trace->entries.metric->cost_ns = CALL_COST_NS;
    FOR_EACH_TRACK (rig->ledger->tracks, track)
        track->traced.entered_ns = track->traced.left_ns = 0;
    g_autofree char *rule = rule_for(names);
    g_autoptr(GError) error = nullptr;
    if (!open_tracepoint(&trace->exits, "raw_syscalls:sys_exit", rule, &error) ||
        !open_tracepoint(&trace->entries, "raw_syscalls:sys_enter", rule, &error) ||
        !open_tracepoint(&trace->signals, "signal:signal_deliver", nullptr, &error)) {
        syscall_trace_close(trace);
        rig_refuse(rig, trace->entries.metric, error);
        trace->signals.metric->note = trace->signals.metric->note ?: g_strdup(error->message);
    }
}

void syscall_trace_forget_rows(SyscallTrace *trace)
{
    /* The flight recorder may be about to drop those rows. */
    memset(trace->waits, 0, sizeof trace->waits);
    trace->no_stack = 0;
}

void syscall_trace_close(SyscallTrace *trace)
{
    feeder_close(&trace->entries);
    feeder_close(&trace->signals);
    feeder_close(&trace->exits);
}
