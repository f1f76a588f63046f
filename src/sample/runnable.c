#include "sample/runnable.h"

#include "base/clock.h"
#include "proc/kernel_version.h"
#include "sample/blocked.h"
#include "sample/copy.h"
#include "sample/hazards.h"
#include "sample/position.h"
#include "sample/priority.h"
#include "trace/watchdog.h"

/* A thread on another CPU stops within this time, and is let go sooner if we poll for it. */
constexpr int64_t POLL_NS = 50 * NS_PER_US;
/* From the moment that the sampler takes a CPU to its first look at the clock. */
constexpr int64_t SWITCH_NS = 30 * NS_PER_US;
constexpr int64_t SAME_INSTANT_NS = NS_PER_US;
constexpr int64_t SOON_NS = 500 * NS_PER_US;
/* The most that a queued thread runs between getting a CPU and stopping. */
constexpr int64_t WAY_TO_STOP_NS = 20 * NS_PER_US;
/* After this, what was read at the start of a tick no longer says whether a thread has moved. */
constexpr int64_t STALE_NS = 30 * NS_PER_US;

enum { MOST_UNTOLD_STOPS = 8 };

/*
 * One thread that is found queued had been running until the sampler took its CPU, and it is known
 * by having joined the queue at that very instant. Others that joined at about that time were
 * mostly preempted by a peer, always at the same few places, so they are the last to count as
 * running.
 */
static ThreadState state_at_first_tick(Watched *thread, int64_t queued_since_ns)
{
    const Pending *pending = &thread->pending;
    int64_t weight_ns = pending->first_tick_ns - pending->from_ns;
    int64_t after_sampler_ns = queued_since_ns - pending->sampler_awake_ns;
    if (thread->was_on_cpu)
        return pending->before.arrivals == pending->arrivals_ahead
                   ? STATE_RUNNING
                   : share_settle_caught(&thread->share, weight_ns);
    if (after_sampler_ns < -SWITCH_NS)
        return STATE_CPU_WAIT;
    if (pending->had_blocked ||
        (pending->leaves_wait && share_is_too_runnable(&thread->share, weight_ns)))
        return STATE_AS_CAPTURED;
    return ABS(after_sampler_ns) <= SAME_INSTANT_NS ? share_settle_caught(&thread->share, weight_ns)
                                                    : share_settle(&thread->share, weight_ns);
}

/* The same without schedstat. Then the thread's CPU time decides, and a wait's end comes last. */
static ThreadState state_by_cpu_time(Watched *thread, int64_t queued_ns)
{
    const Pending *pending = &thread->pending;
    int64_t weight_ns = pending->first_tick_ns - pending->from_ns;
    if (thread->was_on_cpu || !(pending->had_blocked || pending->leaves_wait))
        return share_settle_caught(&thread->share, weight_ns);
    return pending->had_blocked && queued_ns < SOON_NS ? STATE_AS_CAPTURED
                                                       : share_settle(&thread->share, weight_ns);
}

static bool stayed_on_cpu(const Pending *pending, const Schedstat *now, int64_t stopped_ns)
{
    return kernel_has_schedstat() ? now->arrivals == pending->before.arrivals
                                  : stopped_ns - pending->requested_ns <= POLL_NS;
}

/*
 * Accounts for the ticks that a pending sample answers for, given how it has spent the wait. True
 * if any counts as queued.
 */
static bool pay(Looker *looker, Watched *thread, const Schedstat *now, int64_t stopped_ns,
                int64_t until_ns)
{
    Pending *pending = &thread->pending;
    pending->is_owed = false;
    /* A stop that is served early in a tick has answered for that tick too. */
    thread->looked_ns = looker->tick_ns;
    int64_t ran_ns = now->run_ns - pending->before.run_ns;
    int64_t queued_ns = kernel_has_schedstat() ? now->delay_ns - pending->before.delay_ns
                                               : stopped_ns - pending->requested_ns - ran_ns;
    looker_note_schedstat(looker, thread, now);
    thread->was_on_cpu = stayed_on_cpu(pending, now, stopped_ns);
    ThreadState first =
        kernel_has_schedstat()
            ? state_at_first_tick(thread, stopped_ns - queued_ns - MIN(ran_ns, WAY_TO_STOP_NS))
            : state_by_cpu_time(thread, queued_ns);
    looker_account(looker, thread, pending->from_ns, pending->first_tick_ns, first);
    if (until_ns <= pending->first_tick_ns)
        return first == STATE_CPU_WAIT;

    /* It has not left the kernel since: it was queued, or else in a long system call. */
    ThreadState rest = queued_ns >= ran_ns ? STATE_CPU_WAIT : STATE_RUNNING;
    looker_account(looker, thread, pending->first_tick_ns, until_ns, rest);
    return first == STATE_CPU_WAIT || rest == STATE_CPU_WAIT;
}

/*
 * A CPU whose thread has stopped goes to sleep within microseconds, and waking it doubles the
 * pause. So the stack is copied early, on the bet that it is about as deep as it last was.
 */
static void on_stopping(Hold *hold, void *data)
{
    Looker *looker = data;
    Watched *thread = hold->link.data;
    if (!thread->subject)
        return;
    if (!task_files_schedstat(&thread->files, &looker->at_stop))
        looker->at_stop = thread->seen;
    looker_begin_capture(looker, thread, CAPTURE_STOPPED);
    copy_stack_ahead(thread, looker->capture);
}

static void on_stopped(Hold *hold, void *data)
{
    Looker *looker = data;
    Watched *thread = hold->link.data;
    if (!thread->subject)
        return;
    CaptureRecord *capture = looker->capture;
    const Machine *machine = &hold->tracee.machine;
    capture->abi = machine_abi(machine);
    copy_stack(thread, machine_sp(machine), capture);
    capture->position.sp = machine_sp(machine);
    capture->position.pc = machine_register(machine, capture->abi->pc);
    int64_t result = 0;
    machine_leaving_syscall(machine, &capture->position.call, &result);
    hazards_prepare_repair(thread, &capture->position);
    if (result_is_interruption(result) && result != -EINTR)
        position_note_stop(thread, &capture->position, &looker->at_stop);
}

/* The stop has found the thread in a system call with that `result`. */
static void note_syscall(Watched *thread, CaptureRecord *capture, int64_t result)
{
    const char *name = abi_syscall_name(capture->abi, &capture->position.call);
    capture->call_site = hazards_note_stop(thread, capture, result);
    if (result == -ERESTART_RESTARTBLOCK && g_strcmp0(name, "restart_syscall") != 0)
        thread->stopped_call = name;
    thread->pending.had_blocked = result_is_interruption(result);
    thread->pending.leaves_wait = capture->position.call.number == thread->blocked_call;
    capture->asks_again = thread->pending.had_blocked || capture->repair == REPAIR_TRANSFER;
    if (thread->pending.had_blocked && kernel_syscall_file_is_unsafe())
        blocked_add_lock(thread, capture);
}

static void on_released(Hold *hold, Repair repair, void *data)
{
    Looker *looker = data;
    Watched *thread = hold->link.data;
    int64_t now_ns = clock_now_ns();
    if (!thread->subject)
        return;
    CaptureRecord *capture = looker->capture;
    int64_t stopped_ns = MAX(looker->clear_ns, thread->pending.requested_ns);
    bool was_on_cpu = stayed_on_cpu(&thread->pending, &looker->at_stop, stopped_ns);
    bool was_polled = was_on_cpu && stopped_ns - thread->pending.requested_ns <= POLL_NS;
    capture->pause_ns = now_ns - (was_polled ? thread->pending.requested_ns : stopped_ns);
    toll_add_stop(&looker->toll, capture->pause_ns, was_on_cpu);
    probation_note_stop(&thread->probation, looker->at_stop.arrivals);
    thread->stopped_arrivals = looker->at_stop.arrivals;
    thread->blocked_arrivals += thread->blocked_arrivals != 0;
    capture->repair = repair;
    capture->kernel_state = 'S'; /* in case it had just blocked */
    machine_registers(&hold->tracee.machine, &capture->registers);
    int64_t result = 0;
    if (machine_leaving_syscall(&hold->tracee.machine, &capture->position.call, &result))
        note_syscall(thread, capture, result);
    feed_capture(looker->roster->feed, capture);
    if (thread->pending.is_owed &&
        pay(looker, thread, &looker->at_stop, stopped_ns, looker->tick_ns))
        sparing_note_taken(&looker->sparing, &thread->lot, SPARE_STOP, thread->pending.is_drawn);
}

void runnable_serve_stops(Looker *looker)
{
    const HoldHandler handler = {on_stopping, on_stopped, on_released, looker};
    int64_t asked_ns = 0;
    do
        asked_ns = clock_now_ns();
    while (hold_serve_one(&handler));
    looker->clear_ns = asked_ns;
}

void runnable_serve_active_holds(Looker *looker)
{
    if (!hold_in_flight()->length) {
        watchdog_disarm_if_stale();
        return;
    }
    priority_set_urgent(true);
    runnable_serve_stops(looker);
}

static bool request_stop(Looker *looker, Watched *thread)
{
    thread->pending.requested_ns = clock_now_ns();
    if (!thread->veto && !hold_request(&thread->hold, thread->files.pid, thread->files.tid, thread))
        thread->veto = VETO_OTHER_TRACER;
    return !thread->veto;
}

void runnable_leave_to_kernel(Looker *looker, Watched *thread)
{
    Feed *feed = looker->roster->feed;
    TimeRecord time =
        looker_time(looker, thread, looker->previous_ns, looker->tick_ns, STATE_RUNNING);
    thread->untold_queued_ns += kernel_has_schedstat() ? 0 : time.until_ns - time.from_ns;
    feed_runnable(feed, &(RunnableRecord){time, thread->untold_run_ns, thread->untold_queued_ns,
                                          thread->wakes_often, thread->veto});
    thread->untold_run_ns = thread->untold_queued_ns = thread->stops_in_a_row = 0;
    thread->is_blocked = thread->was_on_cpu = false;
}

void runnable_sample(Looker *looker, Watched *thread)
{
    thread->is_blocked = false;
    /* Or the errors of all its stops would add up, until it is next spared. */
    if (++thread->stops_in_a_row > MOST_UNTOLD_STOPS)
        thread->untold_run_ns = thread->untold_queued_ns = 0;
    int64_t arrivals_ahead = thread->seen.arrivals;
    Schedstat now;
    if (thread->ahead_ns == looker->tick_ns && clock_now_ns() - looker->tick_ns > STALE_NS &&
        task_files_schedstat(&thread->files, &now))
        looker_note_schedstat(looker, thread, &now);
    thread->pending =
        (Pending){.is_drawn = sparing_has_drawn(&looker->sparing, &thread->lot, SPARE_STOP),
                  .arrivals_ahead = arrivals_ahead,
                  .from_ns = looker->previous_ns,
                  .first_tick_ns = looker->tick_ns,
                  .requested_ns = thread->pending.requested_ns,
                  .sampler_awake_ns = looker->awake_ns,
                  .before = thread->seen};
    if (thread->hold.is_active || request_stop(looker, thread)) {
        int64_t reach_ns = clock_now_ns() - looker->asked_ns;
        if (thread->was_on_cpu && reach_ns < POLL_NS)
            looker->reach_ns += (reach_ns - looker->reach_ns) / 8;
        thread->pending.is_owed = true;
        do
            runnable_serve_stops(looker);
        while (thread->pending.is_owed && thread->was_on_cpu &&
               looker->clear_ns - thread->pending.requested_ns < POLL_NS);
        /* Whatever it did before is over, though what it does now is not yet known. */
        if (thread->pending.is_owed)
            feed_time(looker->roster->feed, looker_time(looker, thread, looker->previous_ns,
                                                        looker->previous_ns, STATE_CPU_WAIT));
        return;
    }
    looker_capture_nothing(looker, thread, CAPTURE_NOT_STOPPED, 'R');
    looker_account(looker, thread, looker->previous_ns, looker->tick_ns,
                   share_settle(&thread->share, looker->tick_ns - looker->previous_ns));
}

void runnable_chase(Looker *looker, Watched *thread, bool give_up)
{
    Schedstat now;
    if (!thread->pending.is_owed)
        return;
    hold_verify(&thread->hold);
    if (!task_files_schedstat(&thread->files, &now)) {
        roster_mark_gone(looker->roster, thread, thread->pending.from_ns);
        return;
    }
    looker_note_schedstat(looker, thread, &now);
    bool is_blocked = position_read(thread) && !thread->position.runnable &&
                      looker_refresh_stat(looker, thread) && thread->stat.state == 'D';
    if (!thread->pending.is_owed || (!is_blocked && !give_up && thread->hold.is_active))
        return;
    if (!is_blocked)
        looker_capture_nothing(looker, thread, CAPTURE_NOT_STOPPED, 'R');
    else if (blocked_capture(looker, thread, true) != BLOCKED_CAPTURED)
        return;
    /* A thread in uninterruptible sleep may never stop. If this is a later tick, it saw that. */
    bool at_later_tick = is_blocked && looker->previous_ns >= thread->pending.first_tick_ns;
    pay(looker, thread, &now, clock_now_ns(),
        at_later_tick ? looker->previous_ns : looker->tick_ns);
    if (at_later_tick)
        blocked_account(looker, thread);
}

int64_t runnable_owed_from(int64_t otherwise_ns)
{
    for (const GList *link = hold_in_flight()->head; link; link = link->next) {
        const Pending *pending = &((const Watched *)link->data)->pending;
        otherwise_ns = pending->is_owed ? MIN(otherwise_ns, pending->from_ns) : otherwise_ns;
    }
    return otherwise_ns;
}

unsigned runnable_count_owed()
{
    unsigned count = 0;
    for (const GList *link = hold_in_flight()->head; link; link = link->next)
        count += ((const Watched *)link->data)->pending.is_owed;
    return count;
}

void runnable_rehearse(Looker *looker, Watched *thread)
{
    copy_stack_ahead(thread, looker_begin_capture(looker, thread, CAPTURE_STOPPED));
    hold_rehearse(thread->files.tid);
}
