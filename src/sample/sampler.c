#include "sample/sampler.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "proc/access.h"
#include "sample/position.h"
#include "sample/priority.h"
#include "sample/runnable.h"
#include "sample/tick.h"
#include "trace/watchdog.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

constexpr int64_t REPAIR_TIMEOUT_NS = 200 * NS_PER_MS;
constexpr int64_t IDLE_NS = 250 * NS_PER_MS;
constexpr int64_t WAKE_RECORDER_NS = 100 * NS_PER_MS;

/* The recorder no longer has their time running, or their stacks, so all are captured anew. */
static void forget_captures(Sampler *sampler)
{
    for (guint i = 0; i < sampler->roster.threads->len; i++) {
        Watched *thread = sampler->roster.threads->pdata[i];
        thread->is_blocked = false;
        thread->blocked_arrivals = thread->blocked_from_ns = 0;
    }
}

static void switch_on(Sampler *sampler)
{
    if (sampler->feed.counting)
        return;
    tick_survey(sampler, SURVEY_THOROUGH);
    forget_captures(sampler);
    sampler->setup->halt = false;
    sampler->budget.ticks = 0;
    sparing_begin_phase(&sampler->looker.sparing);
    sampler->feed.counting = true;
    sampler->looker.tick_ns = clock_now_ns();
    /* As if the ticks had been going on all along. */
    sampler->due_ns = sampler->looker.tick_ns +
                      (int64_t)(g_rand_double(sampler->random) *
                                (double)MAX(sampler->interval_ns, sampler->budget.interval_ns));
}

static void switch_off(Sampler *sampler)
{
    if (!sampler->feed.counting)
        return;
    sampler->due_ns = INT64_MAX;
    tick_run(sampler, TICK_SWEEP);
    tick_drain(sampler);
    sampler->feed.counting = false;
}

/* A seized thread may need a repair at its stop, unless it is in vfork or is exiting. */
static unsigned count_unfinished_stops()
{
    unsigned count = 0;
    for (GList *link = hold_in_flight()->head, *next; link; link = next) {
        Watched *thread = link->data;
        next = link->next;
        hold_verify(&thread->hold);
        if (thread->hold.is_active && task_files_stat(&thread->files, &thread->stat) &&
            !thread->stat.exiting && position_read(thread))
            count += !IS_AMONG(position_get_syscall(thread) ?: "", "vfork", "clone", "clone3");
    }
    return count;
}

static void attach(Sampler *sampler, Message *request)
{
    g_autoptr(GError) error = nullptr;
    pid_t pid = (pid_t)request->number;
    if (!access_check(pid, sampler->setup->front, &error)) {
        request->kind = TELL_FAILED;
        g_strlcpy(request->text, error->message, sizeof request->text);
        return;
    }
    roster_add(&sampler->roster, pid);
    if (sampler->setup->keeper && !sampler->roster.keeper_root) {
        task_files_init(&sampler->roster.keeper, sampler->setup->keeper, sampler->setup->keeper);
        sampler->roster.keeper_root = pid;
    }
}

static void serve(Sampler *sampler, Message *request)
{
    switch (request->kind) {
    case ASK_ATTACH:
        attach(sampler, request);
        break;
    case ASK_DETACH:
        tick_drain(sampler);
        roster_remove(&sampler->roster, (pid_t)request->number, sampler->looker.tick_ns);
        break;
    case ASK_FOLLOW:
        sampler->roster.follows = request->number;
        break;
    case ASK_RATE:
        sampler->interval_ns = NS_PER_S / request->number;
        sampler->due_ns = MIN(sampler->due_ns, clock_now_ns() + sampler->interval_ns);
        break;
    case ASK_BUDGET:
        if (sampler->budget.limit != (double)MAX(request->number, 0) / 1e6)
            sampler->budget = (Budget){.limit = (double)MAX(request->number, 0) / 1e6};
        break;
    case ASK_KERNEL:
        sampler->looker.with_kernel_stacks = request->number;
        break;
    case ASK_ON:
        switch_on(sampler);
        break;
    case ASK_OFF:
        switch_off(sampler);
        break;
    case ASK_STORE:
        switch_off(sampler);
        forget_captures(sampler);
        break;
    case ASK_SWEEP:
        tick_survey(sampler, SURVEY_SWEEP);
        tick_run(sampler, TICK_SWEEP);
        tick_drain(sampler);
        break;
    case ASK_MARK:
    case ASK_FLUSH:
        /* So that what follows begins on a tick, and what came before is all there. */
        if (sampler->feed.counting) {
            tick_run(sampler, TICK_THOROUGH);
            tick_drain(sampler);
        }
        if (request->kind == ASK_MARK)
            sparing_begin_phase(&sampler->looker.sparing);
        break;
    case ASK_FINISH:
        switch_off(sampler);
        roster_remove(&sampler->roster, 0, sampler->looker.tick_ns);
        for (int64_t end_ns = clock_now_ns() + REPAIR_TIMEOUT_NS;
             (request->number = count_unfinished_stops()) && clock_now_ns() < end_ns;)
            tick_rest(sampler, end_ns, false);
        sampler->has_finished = true;
        break;
    default:
        break;
    }
    feed_message(&sampler->feed, request);
}

static void wake_recorder_if_due(Sampler *sampler, bool ticked)
{
    /* Promptly, while the target's mappings are still those of the samples; but not per stop. */
    int64_t waited_ns = clock_now_ns() - sampler->recorder_woken_ns;
    bool is_due = sampler->feed.has_captures
                      ? !runnable_count_owed() || (ticked && waited_ns > sampler->interval_ns)
                      : ticked && waited_ns > WAKE_RECORDER_NS;
    if (is_due) {
        feed_wake(&sampler->feed);
        sampler->recorder_woken_ns += waited_ns;
    }
}

static void run_once(Sampler *sampler)
{
    bool counting = sampler->feed.counting;
    int64_t wake_ns = counting ? sampler->due_ns : clock_now_ns() + IDLE_NS;
    bool is_searching = counting && tick_search(sampler);
    if (is_searching)
        wake_ns = MIN(wake_ns, clock_now_ns() + SEARCH_INTERVAL_NS);
    else if (counting && !hold_in_flight()->length)
        placement_bind(&sampler->placement);
    bool has_request = tick_rest(sampler, wake_ns, true);
    placement_release(&sampler->placement);
    bool ticked = counting && clock_now_ns() >= sampler->due_ns;
    if (ticked) {
        tick_run(sampler, TICK_USUAL);
        tick_schedule(sampler);
    }
    wake_recorder_if_due(sampler, ticked);

    int received = -1;
    Message request;
    if (has_request && (received = message_receive(sampler->setup->socket, &request)) > 0)
        serve(sampler, &request);
    else if (received == 0 || sampler->must_finish)
        serve(sampler, &(Message){.kind = ASK_FINISH});
    else if (counting && sampler->setup->halt)
        serve(sampler, &(Message){.kind = ASK_OFF});
}

void sampler_run(SamplerSetup *setup)
{
    sigset_t wanted = SIGNAL_SET(SIGCHLD, SIGCONT, SIGINT, SIGTERM, SIGHUP);
    Sampler sampler = {.setup = setup,
                       .feed.ring = setup->ring,
                       .signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK),
                       .active = g_ptr_array_new(),
                       .random = g_rand_new(),
                       .interval_ns = NS_PER_S / DEFAULT_RATE_HZ};
    roster_init(&sampler.roster, &sampler.feed);
    looker_init(&sampler.looker, &sampler.roster);
    thinning_init(&sampler.looker.thinning, sampler.random);
    task_files_init(&sampler.own, getpid(), gettid());
    priority_set_urgent(false);
    prctl(PR_SET_TIMERSLACK, 1);

    while (!sampler.has_finished)
        run_once(&sampler);
    /* A thread whose tracer exits before its stop keeps the EINTR that the request has caused. */
    while (count_unfinished_stops())
        tick_rest(&sampler, clock_now_ns() + IDLE_NS, false);
    watchdog_disarm();

    task_files_close(&sampler.own);
    looker_clear(&sampler.looker);
    roster_clear(&sampler.roster);
    g_ptr_array_unref(sampler.active);
    g_rand_free(sampler.random);
    close(sampler.signals);
    setup->has_returned = true;
}
