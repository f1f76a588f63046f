#include "record/interpret.h"

#include "base/clock.h"
#include "record/waits.h"
#include "symbol/kernel.h"
#include "wait/retry.h"

#include <string.h>

/* Above the first frame's sp, in case a later walk ends a little higher. */
enum { TOP_MARGIN = 64 };

struct Interpreter {
    Unwinder *unwinder;
    Waits *waits;
    RetryLoops *retry_loops;
    KernelNames kernel;
};

Interpreter *interpreter_new(Library *library)
{
    Interpreter *interpreter = g_new0(Interpreter, 1);
    interpreter->unwinder = unwinder_new(library);
    interpreter->waits = waits_new(unwinder_sites(interpreter->unwinder));
    interpreter->retry_loops = retry_loops_new();
    return interpreter;
}

void interpreter_free(Interpreter *interpreter)
{
    kernel_names_clear(&interpreter->kernel);
    retry_loops_free(interpreter->retry_loops);
    waits_free(interpreter->waits);
    unwinder_free(interpreter->unwinder);
    g_free(interpreter);
}

Sites *interpreter_sites(Interpreter *interpreter)
{
    return unwinder_sites(interpreter->unwinder);
}

static Registers blocked_registers(const Abi *abi, const TaskPosition *position)
{
    Registers registers = {};
    /* On i386 the sixth is the frame pointer's register, but is passed on the stack. */
    for (int i = 0; position->call.number >= 0 && i < SYSCALL_ARG_COUNT; i++)
        if (abi->arguments[i] != abi->fp)
            registers_set(&registers, abi->arguments[i], position->call.args[i]);
    registers_set(&registers, abi->sp, position->sp);
    registers_set(&registers, abi->pc, position->pc);
    return registers;
}

static void advise_sampler(Track *track, const Walk *walk, const CaptureRecord *capture)
{
    Subject *subject = track->subject;
    uint64_t first_sp = walk->sps[0], last_sp = walk->sps[walk->depth - 1];
    if (walk->complete) {
        subject->stack_top = last_sp + TOP_MARGIN;
        subject->wants_copy = subject->wants_stop = false;
        if (last_sp - first_sp < USUAL_STACK_COPY / 2)
            subject->far_bytes = USUAL_STACK_COPY;
        return;
    }
    subject->wants_copy = space_was_unsure(track->process->space);
    subject->wants_stop = walk->was_ambiguous && capture->kind == CAPTURE_BLOCKED &&
                          !capture->is_for_survey && track->stopped_for_sp != first_sp;
    if (subject->wants_stop)
        track->stopped_for_sp = first_sp;
    if (!walk->missed || walk->was_ambiguous || capture->kind == CAPTURE_TORN)
        return;
    /* Through a signal frame, the walk may have come upon another stack. */
    bool is_elsewhere = last_sp - capture->parts[0].address > capture->parts[0].size &&
                        walk->depth > 1 && walk->frames[walk->depth - 2].site->is_signal_return;
    bool has_news = is_elsewhere ? subject->outer_sp != last_sp
                                 : subject->stack_top || subject->far_bytes < MAX_STACK_COPY ||
                                       !capture->parts[0].size;
    if (is_elsewhere) {
        subject->outer_sp = last_sp;
    } else {
        subject->stack_top = 0;
        subject->far_bytes = MAX_STACK_COPY;
    }
    subject->wants_copy |= has_news;
}

static void heed_runtime(Ledger *ledger, Track *track)
{
    const RuntimeThread *thread = &track->runtime.thread;
    ledger_add_notice(ledger, runtimes_refusal(track->process->runtimes));
    if (!track->runtime.own && !track->has_runtime_name)
        return;
    for (int i = 0; i < EXTRA_PART_COUNT; i++) {
        track->subject->extra_starts[i] = thread->extras[i].start;
        track->subject->extra_sizes[i] =
            (uint32_t)MIN(thread->extras[i].end - thread->extras[i].start, MAX_EXTRA_COPY);
    }
    track->subject->wants_copy |= thread->wants_copy;
    if (*thread->name && track->has_runtime_name && strcmp(thread->name, track->name) != 0)
        ledger_rename(ledger, track, thread->name,
                      ledger->origin_ns + ledger->reached_us * NS_PER_US);
    if ((*thread->name && !track->has_runtime_name) || thread->role != track->role) {
        /* The kernel's name was only the start of this one. */
        if (*thread->name)
            g_strlcpy(track->name, thread->name, sizeof track->name);
        track->role = thread->role;
        ledger_update_thread(ledger, track);
    }
    track->has_runtime_name = *thread->name;
}

/* The kernel copies less of a stack than a stop does, and nothing beside it. */
static void judge_for_clock(Track *track, const Walk *walk)
{
    track->suits_clock = walk->complete && !track->runtime.thread.extras[0].start &&
                         walk->sps[walk->depth - 1] - walk->sps[0] < CLOCK_STACK_BYTES / 2;
    if (!track->suits_clock)
        track->subject->may_be_spared = false;
}

static ThreadState blocked_state(const CaptureRecord *capture, WaitKind kind)
{
    if (capture->kernel_state == 'T' || capture->kernel_state == 't')
        return STATE_STOPPED;
    bool has_position = capture->kind != CAPTURE_UNREADABLE && capture->kind != CAPTURE_NOT_STOPPED;
    if (capture->kernel_state != 'S' || (capture->position.call.number < 0 && has_position))
        return STATE_DISK_WAIT;
    return wait_kind_state(kind);
}

static const Walk *walk_thread(Interpreter *interpreter, Track *track, const Abi *abi,
                               Registers registers, StackCopy *stack, int64_t taken_ns,
                               bool is_blocked)
{
    RuntimeThread *thread = &track->runtime.thread;
    thread->inner_id = track->inner_id;
    thread->taken_ns = taken_ns;
    thread->is_blocked = is_blocked;
    thread->stack = stack;
    return runtimes_walk(track->process->runtimes, &track->runtime, interpreter->unwinder, abi,
                         registers);
}

/* A thread that has ended since its event is read through its process. */
static void begin_event(const Track *track, int64_t fresh_from_ns)
{
    space_begin_sample(track->process->space,
                       track->stray_ns ? track->subject->pid : track->subject->tid, fresh_from_ns);
}

PerfReading interpret_perf_sample(Interpreter *interpreter, Ledger *ledger, Track *track,
                                  const PerfSample *sample)
{
    uint32_t row = 0, wait = 0;
    bool is_complete = false;
    if (track->subject->is_kernel_worker) {
        row = stacks_add_kernel_worker(ledger->stacks);
    } else if (sample->abi) {
        StackCopy stack = {{sample->stack}};
        begin_event(track, sample->at_ns);
        const Walk *walk = walk_thread(interpreter, track, sample->abi, sample->registers, &stack,
                                       sample->at_ns, false);
        track->runtime.thread.stack = nullptr;
        heed_runtime(ledger, track);
        row = stacks_add(ledger->stacks, walk, walk->depth);
        is_complete = walk->complete;
        /* The kernel's samples do not say which call a thread is in. */
        if (sample->is_in_kernel)
            wait = waits_add_call_at(interpreter->waits, ledger, sample->abi, walk);
    }
    row = row ?: stacks_add_label(ledger->stacks, "[no user stack]");
    g_autofree char *kernel =
        sample->is_in_kernel && sample->kernel_depth
            ? kernel_names_of(&interpreter->kernel, sample->kernel_frames, sample->kernel_depth)
            : nullptr;
    row = kernel && *kernel ? stacks_add_kernel(ledger->stacks, row, kernel) : row;
    return (PerfReading){{row, wait, STATE_RUNNING}, is_complete};
}

uint32_t interpret_call(Interpreter *interpreter, Ledger *ledger, Track *track,
                        const PerfSample *sample, uint64_t return_address, const char *function)
{
    /* Calls can come by the million, so the mappings are not checked for each. */
    enum { TRUST_BITS = 23 };
    begin_event(track, sample->at_ns >> TRUST_BITS << TRUST_BITS);
    const Site *sites[2];
    size_t count = 0;
    for (const uint64_t pcs[] = {sample->registers.value[sample->abi->pc], return_address};
         count < 2; count++) {
        const Region *region = space_find(track->process->space, pcs[count] - count, true);
        if (!region)
            break;
        sites[count] = sites_find(interpreter_sites(interpreter), region->image,
                                  pcs[count] - region->bias, count);
    }
    return count ? stacks_add_sites(ledger->stacks, sites, count)
                 : stacks_add_label(ledger->stacks, g_intern_string(function));
}

bool interpret_is_return_address(Interpreter *interpreter, const Track *track, uint64_t address)
{
    const Region *region = space_find(track->process->space, address - 1, false);
    const Site *site = region && region->image->elf
                           ? sites_find(interpreter_sites(interpreter), region->image,
                                        address - region->bias, true)
                           : nullptr;
    return site && site->call != CALL_NONE && !site->is_signal_return;
}

/* A kernel worker's registers are a stale copy of its creator's, and so is its system call. */
static void interpret_stackless(Ledger *ledger, Track *track, const CaptureRecord *capture)
{
    const char *label = capture->kind == CAPTURE_UNREADABLE ? "[no access]" : "[not stopped]";
    uint32_t row = track->subject->is_kernel_worker ? stacks_add_kernel_worker(ledger->stacks)
                                                    : stacks_add_label(ledger->stacks, label);
    if (capture->kernel_stack_size)
        row = stacks_add_kernel(ledger->stacks, row, capture_get_kernel_stack(capture));
    track->captured = (Activity){row, waits_add_channel(ledger, capture->channel),
                                 blocked_state(capture, WAIT_NONE)};
    track->futex = (FutexWait){};
    track->runnable_wait = 0;
    track->waits_in_runtime = false;
    track->may_improve = capture->kind == CAPTURE_NOT_STOPPED &&
                         (capture->veto == VETO_PROBATION || capture->veto == VETO_OTHER_TRACER);
}

/* Tells the sampler whether the caller retries, and counts a short result by whether it does. */
static void judge_call_site(Interpreter *interpreter, Ledger *ledger, const CaptureRecord *capture,
                            const Abi *abi, const Walk *walk)
{
    unsigned traits = 0;
    if (capture->call_site && capture->kind != CAPTURE_TORN) {
        const char *syscall = abi_syscall_name(abi, &capture->position.call) ?: "";
        traits = retry_loops_find(interpreter->retry_loops, walk, syscall);
        /* A stack that ends early may lack the very frame that retries. */
        if (traits || walk->complete || walk->depth >= RETRY_SEARCH_DEPTH)
            call_site_note_traits(capture->call_site, traits);
    }
    bool is_retried = capture->repair == REPAIR_IMPOSSIBLE && traits & RETRIES_SHORT_COUNT;
    ledger->cost.repairs[is_retried ? REPAIR_TRANSFER : capture->repair]++;
}

void interpret_capture(Interpreter *interpreter, Ledger *ledger, Track *track,
                       const CaptureRecord *capture)
{
    track->has_run |= track->has_usage || capture->kind != CAPTURE_BLOCKED;
    track->was_stopped = capture->kind == CAPTURE_STOPPED;
    track->was_blocked = capture->kind == CAPTURE_BLOCKED || capture->kind == CAPTURE_TORN;
    track->stops += track->was_stopped;
    if (!track->was_blocked)
        track->needs_clock = !track->was_stopped && veto_allows_clock(capture->veto);
    track->has_counted_stop = false;
    track->wants_second_look = track->is_plain_wait = false;
    if (capture->kind == CAPTURE_NOT_STOPPED || capture->kind == CAPTURE_UNREADABLE ||
        track->subject->is_kernel_worker) {
        interpret_stackless(ledger, track, capture);
        return;
    }
    Space *space = track->process->space;
    space_begin_sample(space, track->subject->tid, capture->taken_ns);
    const Abi *abi = capture->abi;
    Registers registers = capture->registers;
    if (capture->kind != CAPTURE_STOPPED) {
        const Region *region = space_find(space, capture->position.pc, true);
        abi = region && region->image->elf ? region->image->abi : abi;
        registers = blocked_registers(abi, &capture->position);
    }
    track->process->abi = abi;
    if (abi == &abi_compat && !READS_COMPAT)
        ledger_add_notice(ledger, COMPAT_REFUSAL);
    StackCopy stack = {};
    for (size_t i = 0, offset = 0; i < PART_COUNT; offset += capture->parts[i++].size)
        stack.parts[i] =
            (StackPart){capture->parts[i].address, capture->parts[i].size, capture->bytes + offset};
    const Walk *walk = walk_thread(interpreter, track, abi, registers, &stack, capture->taken_ns,
                                   capture->kind != CAPTURE_STOPPED);
    advise_sampler(track, walk, capture);
    heed_runtime(ledger, track);
    judge_call_site(interpreter, ledger, capture, abi, walk);
    /* A wait will do as evidence for a thread that is seldom found runnable. */
    if (track->was_stopped || (capture->kind == CAPTURE_BLOCKED && !track->suits_clock))
        judge_for_clock(track, walk);

    /* A torn copy is believed only if it gives a stack that has also been seen intact. */
    bool is_torn = capture->kind == CAPTURE_TORN;
    uint32_t row = is_torn ? stacks_find(ledger->stacks, walk) : 0;
    track->may_improve =
        (is_torn && !row) || track->subject->wants_copy || track->subject->wants_stop;
    row = row ?: stacks_add(ledger->stacks, walk, is_torn ? 1 : walk->depth);

    if (capture->kernel_stack_size && !is_torn)
        row = stacks_add_kernel(ledger->stacks, row, capture_get_kernel_stack(capture));
    track->captured.stack = row;
    track->captured.state = blocked_state(
        capture, waits_interpret(interpreter->waits, ledger, track, capture, abi, walk));
    track->runtime.thread.stack = nullptr;
    track->traced.captured_ns = capture->taken_ns;
    track->captured_wakeups = MAX(capture->wakeups, 0);
    track->is_plain_wait = capture->kind == CAPTURE_BLOCKED && walk->complete &&
                           !capture->kernel_stack_size && !track->runtime.own &&
                           !track->wants_second_look;

    if (space_generation(space) != track->process->generation &&
        process_track_refresh(track->process, track->subject->tid))
        ledger_update_process(ledger, track->process);
}

void interpret_repeat(Ledger *ledger, Track *track, const RepeatRecord *repeat)
{
    track->has_run = true;
    track->captured_wakeups = MAX(repeat->wakeups, 0);
    ledger->cost.spared++;
}
