#include "sample/looker.h"

#include "base/clock.h"
#include "sample/copy.h"
#include "sample/hazards.h"

constexpr int64_t NAME_INTERVAL_NS = 100 * NS_PER_MS;
constexpr int64_t DORMANT_NAME_INTERVAL_NS = 5 * NS_PER_S;
constexpr int64_t NAME_INTERVAL_FOR_EACH_THREAD_NS = 4 * NS_PER_MS;

void looker_init(Looker *looker, Roster *roster)
{
    *looker = (Looker){.roster = roster, .capture = g_malloc(CAPTURE_BUFFER_SIZE)};
}

void looker_clear(Looker *looker)
{
    g_free(looker->capture);
}

void looker_note_schedstat(Looker *looker, Watched *thread, const Schedstat *now)
{
    int64_t run_ns = now->run_ns - thread->seen.run_ns;
    int64_t queued_ns = now->delay_ns - thread->seen.delay_ns;
    /* The counters jump when a thread execs and takes over its leader's id. */
    if (thread->seen.arrivals && run_ns >= 0 && queued_ns >= 0) {
        looker->toll.queued_ns += queued_ns;
        /* Where the kernel does not say, it is the sampled runnable time less the run time. */
        queued_ns -= kernel_has_schedstat() ? 0 : run_ns;
        share_add_kernel(&thread->share, run_ns, queued_ns);
        thread->untold_run_ns += looker->has_clock ? run_ns : 0;
        thread->untold_queued_ns += looker->has_clock ? queued_ns : 0;
        looker->toll.run_ns += run_ns;
    }
    thread->seen = *now;
}

void looker_add_runnable(Looker *looker, Watched *thread, ThreadState state, int64_t weight_ns)
{
    int64_t counted_ns = kernel_has_schedstat() ? 0 : weight_ns;
    if (counted_ns)
        share_add_kernel(&thread->share, 0, counted_ns);
    share_add_sample(&thread->share, state, weight_ns);
    if (looker->has_clock) {
        thread->untold_queued_ns += counted_ns;
        *(state == STATE_RUNNING ? &thread->untold_run_ns : &thread->untold_queued_ns) -= weight_ns;
    }
}

TimeRecord looker_time(const Looker *looker, const Watched *thread, int64_t from_ns,
                       int64_t until_ns, ThreadState state)
{
    return (TimeRecord){thread->subject,
                        from_ns,
                        until_ns,
                        state,
                        looker->roster->feed->counting,
                        looker->tick_ns,
                        thread->seen.run_ns};
}

void looker_account(Looker *looker, Watched *thread, int64_t from_ns, int64_t until_ns,
                    ThreadState state)
{
    feed_time(looker->roster->feed, looker_time(looker, thread, from_ns, until_ns, state));
    if (state_is_runnable(state))
        looker_add_runnable(looker, thread, state, MIN(until_ns, looker->tick_ns) - from_ns);
}

/*
 * A thread is often named just after it starts. One that is dormant can only be named by another.
 */
static int64_t name_interval_ns(const Looker *looker, const Watched *thread)
{
    enum { CROWD_SHARE = 16, AGE_FACTOR = 4 };
    int64_t crowd_ns = looker->roster->threads->len * NAME_INTERVAL_FOR_EACH_THREAD_NS;
    int64_t interval_ns = watched_is_dormant(thread)
                              ? MAX(DORMANT_NAME_INTERVAL_NS, crowd_ns)
                              : MAX(NAME_INTERVAL_NS, crowd_ns / CROWD_SHARE);
    return MIN(interval_ns, AGE_FACTOR * task_age_ns(&thread->stat));
}

bool looker_refresh_stat(Looker *looker, Watched *thread)
{
    Feed *feed = looker->roster->feed;
    TaskStat stat;
    bool exists = task_files_stat(&thread->files, &stat);
    if (!exists || stat.state == 'Z' || stat.state == 'X') {
        if (!exists || thread->files.tid != thread->files.pid)
            roster_mark_gone(looker->roster, thread, looker->previous_ns);
        else if (thread->subject)
            feed_end(feed, g_steal_pointer(&thread->subject), looker->previous_ns,
                     thread->seen.run_ns);
        thread->pending.is_owed = false;
        return false;
    }
    bool is_new = !thread->subject;
    if (is_new) {
        thread->subject = g_new(Subject, 1);
        *thread->subject = (Subject){.pid = thread->files.pid,
                                     .tid = thread->files.tid,
                                     .is_kernel_worker = stat.is_kernel_worker,
                                     .far_bytes = USUAL_STACK_COPY};
    }
    if (is_new || strcmp(stat.name, thread->stat.name) != 0)
        feed_name(feed, thread->subject, stat.name, looker->previous_ns);
    thread->stat = stat;
    hazards_note_stat(thread);
    /* The spread keeps ticks equally long. */
    thread->name_due_ns =
        looker->tick_ns + 1 + name_interval_ns(looker, thread) * (16 + thread->files.tid % 16) / 32;
    return true;
}

CaptureRecord *looker_begin_capture(Looker *looker, Watched *thread, CaptureKind kind)
{
    thread->copied = (TaskPosition){};
    thread->is_repeat = false;
    *looker->capture = (CaptureRecord){.subject = thread->subject,
                                       .taken_ns = clock_now_ns(),
                                       .kind = kind,
                                       .kernel_state = 'R',
                                       .is_for_survey = looker->is_surveying,
                                       .veto = thread->veto,
                                       .abi = &abi_native,
                                       .position.call.number = -1};
    return looker->capture;
}

void looker_capture_nothing(Looker *looker, Watched *thread, CaptureKind kind, char kernel_state)
{
    looker_begin_capture(looker, thread, kind)->kernel_state = kernel_state;
    feed_capture(looker->roster->feed, looker->capture);
}
