#include "count/probes.h"

#include "arch/perf.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/units.h"
#include "image/elf.h"
#include "perf/tracefs.h"
#include "proc/maps.h"

#include <linux/hw_breakpoint.h>
#include <string.h>
#include <unistd.h>

/* What the calls may cost at one go, beyond what the budget allows as time passes. */
constexpr int64_t BURST_NS = 250 * NS_PER_MS;

enum { MAX_RETURN_SITES = 64, TRIAL_CALLS = 200 };

typedef struct {
    Feeder feeder;
    Probes *probes;
    ProbeRequest request;
    Metric *latency;
    unsigned uprobe;  /* 0 for a breakpoint */
    int64_t armed_ns; /* 0 if it is not open */
    int64_t hits;     /* lately */
    int64_t hit_ns;
    bool is_given_up;
} Probe;

struct Probes {
    Rig *rig;
    GPtrArray *entries;  /* of Probe */
    GHashTable *returns; /* address ^ pid << 48 -> Probe */
    int64_t hit_ns[2]; /* what one costs, if stepped and if emulated; 0 until that has been tried */
    bool uses_breakpoints;
    int64_t allowance_ns, attended_ns;
};

static void close_probe(Probe *probe)
{
    if (probe->feeder.metric)
        feeder_close(&probe->feeder);
    perf_counter_close(&probe->feeder.counter);
    if (probe->uprobe)
        tracefs_remove_uprobe(probe->uprobe);
    probe->uprobe = 0;
    probe->armed_ns = 0;
}

static void probe_free(gpointer probe)
{
    close_probe(probe);
    g_free(probe);
}

Probes *probes_new(Rig *rig)
{
    return g_memdup2(&(Probes){rig, g_ptr_array_new_with_free_func(probe_free),
                               g_hash_table_new_full(hash_wide_key, nullptr, nullptr, probe_free)},
                     sizeof(Probes));
}

void probes_free(Probes *probes)
{
    probes_close(probes);
    g_ptr_array_unref(probes->entries);
    g_hash_table_unref(probes->returns);
    g_free(probes);
}

static int64_t predict_hit_ns(const Probes *probes, const ProbeRequest *request)
{
    uint8_t instruction[4];
    g_auto(Fd) fd = probes->uses_breakpoints ? -1 : regular_file_open(nullptr, request->path);
    return probes->hit_ns[fd >= 0 &&
                          pread(fd, instruction, sizeof instruction, (off_t)request->offset) ==
                              sizeof instruction &&
                          perf_is_emulated(instruction)];
}

static bool open_probe(Probe *probe, GError **error)
{
    const ProbeRequest *request = &probe->request;
    PerfAttributes *attributes = &probe->feeder.counter.attributes;
    *attributes = (PerfAttributes){
        .type = PERF_TYPE_TRACEPOINT, .sample_period = 1, .sample_stack_user = sizeof(uint64_t)};
    if (!probe->probes->uses_breakpoints) {
        if (!(probe->uprobe = tracefs_add_uprobe(request->path, request->offset,
                                                 (uint64_t *)&attributes->config, error)))
            return false;
    } else if (!request->address) {
        return fail(error, "its library is not loaded yet, and without root it has to be; use "
                           "`trace` once the program runs");
    } else {
        attributes->type = PERF_TYPE_BREAKPOINT;
        attributes->bp_type = HW_BREAKPOINT_X;
        attributes->bp_addr = request->address;
        attributes->bp_len = perf_breakpoint_length;
        attributes->exclude_kernel = attributes->remove_on_exec = 1;
    }
    bool is_open =
        rig_open(probe->probes->rig, &probe->feeder.counter, request->pid, nullptr, error);
    if (!is_open)
        close_probe(probe);
    probe->hit_ns = predict_hit_ns(probe->probes, request);
    probe->armed_ns = is_open ? clock_now_ns() : 0;
    return is_open;
}

static bool locate(pid_t pid, uint64_t address, ProbeRequest *request)
{
    g_autoptr(Maps) maps = maps_read(pid);
    const Mapping *mapping = maps_find(maps, address);
    if (!mapping || !mapping->executable || !mapping->inode)
        return false;
    *request = (ProbeRequest){pid, address, address - mapping->range.start + mapping->offset};
    g_snprintf(request->path, sizeof request->path, "/proc/%d/map_files/%lx-%lx", pid,
               mapping->range.start, mapping->range.end);
    return true;
}

static gpointer return_key(pid_t pid, uint64_t address)
{
    return GSIZE_TO_POINTER(address ^ (uint64_t)pid << 48);
}

static void take_return(const PerfSample *sample, void *data)
{
    Probe *site = data;
    Rig *rig = site->probes->rig;
    Track *track = sample->abi ? rig_track(rig, sample) : nullptr;
    GArray *calls = track ? track->traced.calls : nullptr;
    site->hits++;
    /* Any below have been left by an exception or a jump. Several at one place have called in tail
     * position. */
    for (uint64_t sp = calls ? sample->registers.value[sample->abi->sp] : 0; calls && calls->len;
         g_array_set_size(calls, calls->len - 1)) {
        const OpenCall *call = &g_array_index(calls, OpenCall, calls->len - 1);
        if (call->sp > sp)
            break;
        if (call->sp == sp && call->site == site && call->at_ns > site->armed_ns)
            ledger_add_count(rig->ledger, call->latency, track, (Activity){call->stack},
                             call->at_ns, 1, latency_step(sample->at_ns - call->at_ns));
    }
}

static void begin_timing(Probe *probe, Track *track, OpenCall call, uint64_t return_address)
{
    Probes *probes = probe->probes;
    gpointer key = return_key(probe->request.pid, return_address);
    Probe *site = g_hash_table_lookup(probes->returns, key);
    if (!site && g_hash_table_size(probes->returns) < MAX_RETURN_SITES) {
        site = g_new(Probe, 1);
        *site = (Probe){{{.visit = take_return, .data = site}, probes->rig},
                        probes,
                        {probe->request.pid, return_address}};
        g_hash_table_insert(probes->returns, key, site);
    }
    GArray *calls = track->traced.calls =
        track->traced.calls ?: g_array_new(FALSE, FALSE, sizeof(OpenCall));
    /* One whose place on the stack has been taken is over, unless it has jumped here. */
    for (const OpenCall *last;
         calls->len && (last = &g_array_index(calls, OpenCall, calls->len - 1))->sp <= call.sp;
         g_array_set_size(calls, calls->len - 1))
        if (last->sp == call.sp && last->site == site && last->latency != call.latency && site &&
            site->armed_ns && last->at_ns > site->armed_ns)
            break;
    call.site = site;
    if (site && calls->len < MAX_OPEN_CALLS)
        g_array_append_val(calls, call);
}

static void take_call(const PerfSample *sample, void *data)
{
    Probe *probe = data;
    Rig *rig = probe->probes->rig;
    Track *track = sample->abi ? rig_track(rig, sample) : nullptr;
    probe->hits++;
    if (!track) {
        probe->feeder.metric->total--;
        return;
    }
    uint64_t top = 0, sp = 0;
    memcpy(&top, sample->stack.bytes, MIN(sample->stack.size, sizeof top));
    uint64_t return_address = perf_entry_return(sample->abi, &sample->registers, top, &sp);
    uint32_t stack = interpret_call(rig->interpreter, rig->ledger, track, sample, return_address,
                                    probe->request.name);
    ledger_add_count(rig->ledger, probe->feeder.metric, track, (Activity){stack}, sample->at_ns, 1,
                     0);
    if (probe->latency && interpret_is_return_address(rig->interpreter, track, return_address))
        begin_timing(probe, track,
                     (OpenCall){sp, sample->at_ns, .latency = probe->latency, .stack = stack},
                     return_address);
}

void probes_add(Probes *probes, const ProbeRequest *request)
{
    for (guint i = 0; i < probes->entries->len; i++) {
        Probe *known = probes->entries->pdata[i];
        if (known->request.pid == request->pid && known->request.offset == request->offset &&
            strcmp(known->request.name, request->name) == 0) {
            known->request = *request;
            return;
        }
    }
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){{{.visit = take_call, .data = probe}, probes->rig}, probes, *request};
    g_ptr_array_add(probes->entries, probe);
}

void probes_remove_process(Probes *probes, pid_t pid)
{
    for (guint i = probes->entries->len; i--;)
        if (((Probe *)probes->entries->pdata[i])->request.pid == pid)
            g_ptr_array_remove_index(probes->entries, i);
}

static void ignore_sample(const PerfSample *sample, void *data) {}

/*
 * On dwell itself, since a hit costs ten times more on some machines than on others. 0 if it fails.
 */
static int64_t try_probe(Probes *probes, void (*function)())
{
    Probe probe = {{{.visit = ignore_sample}}, probes};
    if (!locate(getpid(), (uint64_t)function, &probe.request) || !open_probe(&probe, nullptr))
        return 0;
    function();
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < TRIAL_CALLS; i++)
        function();
    int64_t hit_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / TRIAL_CALLS;
    close_probe(&probe);
    return MAX(hit_ns, 1);
}

static void try_probes(Probes *probes)
{
    probes->uses_breakpoints = false;
    probes->hit_ns[true] = try_probe(probes, perf_trial_emulated);
    probes->uses_breakpoints = !probes->hit_ns[true];
    probes->hit_ns[false] = try_probe(probes, perf_trial_stepped);
}

static void tell_cost(const Probes *probes, const Probe *probe, int64_t cost_ns)
{
    rig_tell(probes->rig,
             "a call of %s will cost about %s (%s), so the budget allows %.0f a second",
             probe->request.name, duration_format(cost_ns).text,
             probes->uses_breakpoints ? "a hardware breakpoint" : "a uprobe",
             probes->rig->budget * NS_PER_S / (double)MAX(cost_ns, 1));
}

/* A brief program may be gone before its first call is read, and its callers could not be named
 * then. */
static void meet_process(const Rig *rig, const ProbeRequest *request)
{
    Track *track =
        tracks_find_or_stray(rig->ledger->tracks, request->pid, request->pid, true, clock_now_ns());
    space_begin_sample(track->process->space, request->pid, clock_now_ns());
    space_find(track->process->space, request->address, true);
}

void probes_open(Probes *probes)
{
    Rig *rig = probes->rig;
    if (probes->entries->len && !probes->hit_ns[false])
        try_probes(probes);
    for (guint i = 0; i < probes->entries->len; i++) {
        Probe *probe = probes->entries->pdata[i];
        Metric *metric = metrics_find(rig->ledger->metrics, METRIC_CALLS, probe->request.name);
        probe->latency = probe->request.is_timed ? metrics_find(rig->ledger->metrics,
                                                                METRIC_LATENCY, probe->request.name)
                                                 : nullptr;
        probe->feeder.metric = metric;
        if (probe->armed_ns || probe->is_given_up)
            continue;
        meet_process(rig, &probe->request);
        g_autoptr(GError) error = nullptr;
        if (!open_probe(probe, &error)) {
            rig_refuse(rig, metric, error);
            continue;
        }
        int64_t cost_ns = probe->hit_ns + (probe->latency ? probes->hit_ns[false] : 0);
        if (!metric->cost_ns)
            tell_cost(probes, probe, cost_ns);
        metric->cost_ns = cost_ns;
    }
    probes->allowance_ns = BURST_NS;
    probes->attended_ns = clock_now_ns();
}

void probes_close(Probes *probes)
{
    for (guint i = 0; i < probes->entries->len; i++)
        perf_counter_stop(&((Probe *)probes->entries->pdata[i])->feeder.counter);
    for (guint i = 0; i < probes->entries->len; i++) {
        close_probe(probes->entries->pdata[i]);
        ((Probe *)probes->entries->pdata[i])->is_given_up = false;
    }
    if (g_hash_table_size(probes->returns)) {
        FOR_EACH_TRACK (probes->rig->ledger->tracks, track)
            g_clear_pointer(&track->traced.calls, g_array_unref);
    }
    g_hash_table_remove_all(probes->returns);
}

static void give_up(Probes *probes, Probe *probe)
{
    Rig *rig = probes->rig;
    perf_counter_stop(&probe->feeder.counter);
    int64_t at_us = MAX(ledger_time_us(rig->ledger, clock_now_ns()), 1);
    probe->is_given_up = true;
    if (probe->feeder.metric) {
        probe->feeder.metric->partial_us = probe->feeder.metric->partial_us ?: at_us;
        rig_tell(rig,
                 "%s is called too often for the budget of %g%%, so it is not counted from %.3f s "
                 "on; a larger budget would allow more",
                 probe->request.name, 100 * rig->budget, (double)at_us / 1e6);
    }
    close_probe(probe);
}

static void weigh(Probe *probe, int64_t *spent_ns, Probe **dearest)
{
    *spent_ns += probe->hits * probe->hit_ns;
    if (probe->armed_ns &&
        probe->hits * probe->hit_ns > (*dearest ? (*dearest)->hits * (*dearest)->hit_ns : 0))
        *dearest = probe;
}

void probes_attend(Probes *probes)
{
    int64_t spent_ns = 0, now_ns = clock_now_ns();
    Probe *dearest = nullptr;
    g_autoptr(GList) returns = g_hash_table_get_values(probes->returns);
    for (guint i = 0; i < probes->entries->len; i++)
        weigh(probes->entries->pdata[i], &spent_ns, &dearest);
    for (GList *link = returns; link; link = link->next)
        weigh(link->data, &spent_ns, &dearest);
    int64_t earned_ns = (int64_t)(probes->rig->budget * (double)(now_ns - probes->attended_ns));
    probes->allowance_ns = MIN(probes->allowance_ns + earned_ns - spent_ns, BURST_NS);
    probes->attended_ns = now_ns;
    /* With no limit, nothing is given up, however wrong the estimate. */
    if (probes->allowance_ns < 0 && dearest && probes->rig->budget < 1) {
        give_up(probes, dearest);
        probes->allowance_ns = BURST_NS / 100;
    }
    for (guint i = 0; i < probes->entries->len; i++)
        ((Probe *)probes->entries->pdata[i])->hits = 0;
    for (GList *link = returns; link; link = link->next) {
        Probe *site = link->data;
        site->hits = 0;
        if (!site->armed_ns && !site->is_given_up)
            site->is_given_up = !locate(site->request.pid, site->request.address, &site->request) ||
                                !open_probe(site, nullptr);
    }
}
