#include "sample/blocked.h"

#include "base/clock.h"
#include "sample/copy.h"
#include "sample/hazards.h"
#include "sample/position.h"

/* Beyond this, the sampler has itself been held up. */
constexpr int64_t LONGEST_COPY_NS = 60 * NS_PER_US;

/* Leaves `channel` empty if the kernel names none. */
static void read_channel(pid_t tid, char channel[TASK_CHANNEL_SIZE])
{
    if (!task_read_file(tid, "wchan", channel, TASK_CHANNEL_SIZE) || channel[0] <= '0')
        channel[0] = '\0';
}

/* After any stop, a timed wait goes on as restart_syscall. Its wait channel gives it away. */
static const char *resumed_call(const Watched *thread)
{
    static const char *const calls[] = {"futex", "poll", "nanosleep"};
    const char *stopped_in = thread->stopped_call ?: "";
    char channel[TASK_CHANNEL_SIZE];
    read_channel(thread->files.tid, channel);
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        if (strstr(channel, calls[i]))
            return strstr(stopped_in, calls[i]) ? stopped_in : calls[i];
    return nullptr;
}

/* Lines read "[<0>] do_epoll_wait+0x4c1/0x4e0". Only root may see them. */
static void add_kernel_stack(pid_t tid, CaptureRecord *capture)
{
    char text[MAX_KERNEL_STACK_TEXT];
    char *names = (char *)capture->bytes + capture_size(capture), *end = names;
    task_read_file(tid, "stack", text, sizeof text);
    for (const char *name = text; (name = strstr(name, "] "));) {
        size_t length = strcspn(name += strlen("] "), "+\n");
        end = mempcpy(end, name, length);
        *end++ = '\n';
        name += length;
    }
    if (end > names)
        end[-1] = '\0';
    else
        read_channel(tid, names);
    capture->kernel_stack_size = *names ? (uint32_t)strlen(names) + 1 : 0;
}

static void read_lock(Watched *thread, uint64_t address, LockWords *words)
{
    *words = (LockWords){};
    memory_read(&thread->process->memory, thread->files.tid, address, words, sizeof *words);
}

void blocked_add_lock(Watched *thread, CaptureRecord *capture)
{
    const char *name = abi_syscall_name(capture->abi, &capture->position.call);
    if (g_strcmp0(name, "restart_syscall") == 0)
        name = capture->resumed_call = resumed_call(thread);
    if (g_strcmp0(name, "futex") == 0) {
        read_lock(thread, capture->position.call.args[0], &thread->lock_words);
        capture->lock_words = thread->lock_words;
    }
}

static void add_details(Watched *thread, CaptureRecord *capture, bool with_kernel_stack)
{
    blocked_add_lock(thread, capture);
    if (thread->stat.state == 'D' || thread->stat.is_kernel_worker || position_is_opaque(thread))
        read_channel(thread->files.tid, capture->channel);
    if (with_kernel_stack)
        add_kernel_stack(thread->files.tid, capture);
}

void blocked_watch_lock(Looker *looker, Watched *thread)
{
    if (!thread->subject->watches_lock)
        return;
    int64_t tick_ns = looker->tick_ns;
    Process *process = thread->process;
    uint64_t address = thread->subject->lock_address ?: thread->position.call.args[0];
    if (process->lock_address != address || process->lock_tick_ns != tick_ns)
        read_lock(thread, address, &process->lock_words);
    process->lock_address = address;
    process->lock_tick_ns = tick_ns;
    bool has_changed = memcmp(&thread->lock_words, &process->lock_words, sizeof(LockWords)) != 0;
    thread->lock_words = process->lock_words;
    if (has_changed)
        feed_lock(looker->roster->feed,
                  &(LockRecord){thread->subject, looker->previous_ns, thread->lock_words});
}

static int64_t take_wakeups(Watched *thread)
{
    int64_t wakeups =
        thread->blocked_arrivals ? thread->seen.arrivals - thread->blocked_arrivals : 0;
    thread->blocked_arrivals = thread->seen.arrivals;
    return wakeups;
}

static bool is_back_at(const Watched *thread, const TaskPosition *then)
{
    const TaskPosition *now = &thread->position;
    /* A condition variable has two futexes, side by side, and uses them in turn. */
    bool is_futex = g_strcmp0(position_get_syscall(thread), "futex") == 0;
    uint64_t slack = is_futex && !thread->subject->watches_lock ? sizeof(uint32_t) : 0;
    return then->pc && now->pc == then->pc && now->sp == then->sp &&
           now->call.number == then->call.number &&
           (now->call.args[0] | slack) == (then->call.args[0] | slack);
}

bool blocked_repeat(Looker *looker, Watched *thread)
{
    bool has_run = thread->seen.arrivals != thread->blocked_arrivals;
    looker->sparing.crowd[SPARE_COPY] += has_run && thread->blocked_arrivals;
    if (!has_run || !sparing_spares(&looker->sparing, &thread->lot, SPARE_COPY) ||
        !thread->subject->may_repeat || thread->subject->wants_copy ||
        !is_back_at(thread, &thread->copied))
        return false;
    if (!looker->never_stops)
        hazards_note_wait(thread, thread->seen.arrivals);
    feed_repeat(looker->roster->feed, &(RepeatRecord){thread->subject, take_wakeups(thread)});
    blocked_watch_lock(looker, thread);
    blocked_account(looker, thread);
    return thread->is_repeat = true;
}

/* Ends a look, which for brief sleeps has to last as long as one that ends in a stop. */
static bool read_schedstat_after(Looker *looker, Watched *thread, Schedstat *after)
{
    while (thread->wakes_often && clock_now_ns() < looker->asked_ns + looker->reach_ns)
        continue;
    bool exists = task_files_schedstat(&thread->files, after);
    if (thread->wakes_often)
        looker->copy_ns +=
            (MIN(clock_now_ns() - looker->asked_ns, LONGEST_COPY_NS) - looker->copy_ns) / 8;
    return exists;
}

/*
 * Reading its stat takes longer than the rest of a look, and a brief sleep would often end in that
 * time. For a wait that has been seen before, it can be left until the copy is known to be whole.
 */
static bool is_in_usual_brief_sleep(const Watched *thread)
{
    return thread->wakes_often && thread->stat.state != 'D' &&
           is_back_at(thread, &thread->last_sleep);
}

BlockedOutcome blocked_capture(Looker *looker, Watched *thread, bool must_answer)
{
    const TaskPosition *position = &thread->position;
    bool is_stat_put_off = !must_answer && is_in_usual_brief_sleep(thread);
    thread->subject->wants_copy = thread->subject->wants_stop = thread->subject->watches_lock =
        thread->subject->may_repeat = false;
    CaptureRecord *capture = looker_begin_capture(looker, thread, CAPTURE_BLOCKED);
    capture->position = *position;
    capture->abi = position_get_abi(thread);
    if (!thread->subject->is_kernel_worker && !position_is_opaque(thread))
        copy_stack(thread, position->sp, capture);
    bool is_stat_current =
        watched_is_new_sleeper(thread) && thread->asleep_arrivals == thread->seen.arrivals;
    if (!is_stat_current && !is_stat_put_off && !looker_refresh_stat(looker, thread))
        return BLOCKED_GONE;
    capture->abi = position_get_abi(thread);
    add_details(thread, capture, looker->with_kernel_stacks);
    Schedstat after;
    if (!read_schedstat_after(looker, thread, &after))
        return BLOCKED_GONE;
    thread->blocked_call = position->call.number;
    if (!looker->never_stops)
        capture->call_site = hazards_note_wait(thread, thread->seen.arrivals);
    bool has_moved = after.arrivals != thread->seen.arrivals;
    if (!has_moved || !must_answer)
        looker_note_schedstat(looker, thread, &after);
    if (has_moved && !must_answer)
        return BLOCKED_MOVED;
    if (is_stat_put_off && !looker_refresh_stat(looker, thread))
        return BLOCKED_GONE;
    if (is_stat_put_off && thread->stat.state != 'S' && thread->stat.state != 'R') {
        thread->last_sleep = (TaskPosition){};
        return BLOCKED_MOVED;
    }
    capture->kind = has_moved ? CAPTURE_TORN : CAPTURE_BLOCKED;
    if (position_is_opaque(thread)) {
        capture->kind = CAPTURE_NOT_STOPPED;
        capture->veto = VETO_KERNEL_BUG;
    }
    /* Outside a system call, a thread can only have been waiting for a page. */
    capture->kernel_state = thread->stat.state;
    if (thread->stat.state == 'R')
        capture->kernel_state = position->call.number < 0 && !thread->is_opaque ? 'D' : 'S';
    capture->wakeups = take_wakeups(thread);
    if (!has_moved && capture->kernel_state == 'S') {
        thread->copied = thread->last_sleep = *position;
        sparing_note_taken(&looker->sparing, &thread->lot, SPARE_COPY,
                           sparing_has_drawn(&looker->sparing, &thread->lot, SPARE_COPY));
    }
    feed_capture(looker->roster->feed, capture);
    return BLOCKED_CAPTURED;
}

void blocked_account(Looker *looker, Watched *thread)
{
    looker_account(looker, thread, looker->previous_ns, STILL_GOING, STATE_AS_CAPTURED);
    thread->is_blocked = true;
    thread->is_woken = false;
    /* Of thousands that are seen for the first time, nearly all have been asleep for long. */
    thread->still_ticks =
        !thread->blocked_from_ns && looker->roster->threads->len > FEW_THREADS ? DORMANT_TICKS : 0;
    thread->blocked_from_ns = looker->previous_ns;
}
