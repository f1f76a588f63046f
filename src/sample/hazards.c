#include "sample/hazards.h"

#include "base/clock.h"
#include "proc/sanitizer.h"
#include "sample/position.h"
#include "sample/restarts.h"

#include <string.h>

constexpr int64_t YOUNG_NS = NS_PER_S;
/* One call site may be used with descriptors of several kinds. */
constexpr int64_t SITE_RECHECK_NS = 20 * NS_PER_MS;

ThreadIdentity hazards_get_identity(const Watched *thread)
{
    return (ThreadIdentity){.pid = thread->files.pid,
                            .tid = thread->files.tid,
                            .name = thread->stat.name,
                            .is_young = task_age_ns(&thread->stat) < YOUNG_NS,
                            .is_multithreaded = g_hash_table_size(thread->process->threads) > 1};
}

static uint64_t make_site_key(const TaskPosition *position, const Abi *abi)
{
    return call_site_make_key(position->pc, position->sp,
                              stop_effect_get_variant(abi, &position->call));
}

static void note_async_io(Process *process, const char *syscall)
{
    if (syscall && g_str_has_prefix(syscall, "io_") && !process->hazards.uses_async_io) {
        process->hazards.uses_async_io = true;
        process->hazards.descriptor_scan_ns = 0;
    }
}

static CallSite *note_effect(Watched *thread, uint64_t key, StopEffect effect)
{
    ThreadIdentity identity = hazards_get_identity(thread);
    CallSite *site = call_sites_add(thread->process->hazards.sites, key, &identity);
    if (site)
        call_sites_note_effect(thread->process->hazards.sites, site, effect);
    return site;
}

static CallSite *classify_call(Watched *thread, const TaskPosition *position, const Abi *abi,
                               bool is_blocked)
{
    const char *syscall = abi_syscall_name(abi, &position->call);
    note_async_io(thread->process, syscall);
    CallSite *site = stop_effect_is_possible(syscall)
                         ? note_effect(thread, make_site_key(position, abi), EFFECT_NONE)
                         : nullptr;
    if (!site)
        return nullptr;
    int64_t now_ns = clock_now_ns();
    bool is_learning = !thread->probation.is_complete && thread->probation.observed_sleeps > 1;
    if (site->effect != EFFECT_TRUNCATE &&
        (is_learning || now_ns >= site->recheck_ns[is_blocked])) {
        site->recheck_ns[is_blocked] = now_ns + SITE_RECHECK_NS;
        CallContext context = {.pid = thread->files.pid,
                               .tid = thread->files.tid,
                               .memory = &thread->process->memory,
                               .is_multithreaded = hazards_get_identity(thread).is_multithreaded,
                               .has_sqpoll = thread->process->hazards.has_sqpoll,
                               .abi = abi,
                               .call = position->call};
        call_sites_note_effect(thread->process->hazards.sites, site,
                               stop_effect_predict(&context, is_blocked));
    }
    if (is_blocked)
        site->first_argument = (FirstArgument){true, (uint32_t)position->call.args[0]};
    return site->effect == EFFECT_NONE ? nullptr : site;
}

CallSite *hazards_note_wait(Watched *thread, int64_t arrivals)
{
    if (thread->stat.is_kernel_worker || (position_is_opaque(thread) && !thread->channel))
        return nullptr;
    const char *syscall = position_get_syscall(thread) ?: "";
    thread->probation.has_write_site |=
        strstr(syscall, "write") || strcmp(syscall, "sendfile") == 0;
    probation_note_sleep(&thread->probation, &thread->process->hazards.pool, arrivals);
    if (!position_is_opaque(thread))
        return classify_call(thread, &thread->position, position_get_abi(thread), true);
    TaskStat stat;
    if (thread->channel->effect != EFFECT_NONE && task_files_stat(&thread->files, &stat) &&
        stat.state != 'D' && g_ascii_toupper(stat.state) != 'T')
        note_effect(thread, GPOINTER_TO_SIZE(thread->channel), thread->channel->effect);
    return nullptr;
}

void hazards_prepare_repair(Watched *thread, const TaskPosition *position)
{
    Tracee *tracee = &thread->hold.tracee;
    tracee->memory = &thread->process->memory;
    if (position->call.number < 0)
        return;
    ThreadIdentity identity = hazards_get_identity(thread);
    const CallSite *site =
        call_sites_find(thread->process->hazards.sites,
                        make_site_key(position, machine_abi(&tracee->machine)), &identity);
    tracee->is_multithreaded = identity.is_multithreaded;
    tracee->has_sqpoll = thread->process->hazards.has_sqpoll;
    if (site)
        tracee->blocked_argument = site->first_argument;
}

CallSite *hazards_note_stop(Watched *thread, const CaptureRecord *capture, int64_t result)
{
    const TaskPosition *position = &capture->position;
    Repair repair = capture->repair;
    if (repair == REPAIR_EINTR || repair == REPAIR_TRANSFER)
        restarts_note(thread, abi_syscall_name(capture->abi, &position->call), &position->call);
    if (repair == REPAIR_IMPOSSIBLE)
        return note_effect(thread, make_site_key(position, capture->abi), EFFECT_TRUNCATE);
    /* On Arm, the first argument of a call that has returned may be unknown. */
    return position->call.args[0] == UINT64_MAX
               ? nullptr
               : classify_call(thread, position, capture->abi, result_is_interruption(result));
}

/*
 * copy_file_range, and sendfile or splice to a file, never sleep interruptibly, so no poll finds
 * them. They show as system time, with equal bytes read and written, in calls of over 16 pages.
 */
static bool seems_to_copy_files(pid_t tid, const TaskStat *stat)
{
    enum { UNINTERRUPTED_BYTES = 16 * 4096 };
    TaskIo io;
    return stat->system_ns >= 2 * stat->user_ns && task_read_io(tid, &io) &&
           io.written_bytes / MAX(io.write_calls, 1) > UNINTERRUPTED_BYTES &&
           ABS(io.read_bytes - io.written_bytes) < io.written_bytes / 2;
}

void hazards_note_stat(Watched *thread)
{
    const TaskStat *stat = &thread->stat;
    ProcessHazards *hazards = &thread->process->hazards;
    if (stat->start_stack && hazards->start_stack != stat->start_stack) {
        call_sites_unref(hazards->sites);
        *hazards = (ProcessHazards){
            .sites = call_sites_new(), .start_stack = stat->start_stack, .exec_ns = clock_now_ns()};
        probation_restart(&thread->probation);
    }
    if (stat->virtual_bytes / 2 > hazards->virtual_bytes) {
        hazards->virtual_bytes = stat->virtual_bytes;
        hazards->has_leak_sanitizer = sanitizer_checks_leaks(thread->files.tid, stat);
    }
    if (thread->files.tid != thread->files.pid)
        hazards->newest_thread_ns = MAX(hazards->newest_thread_ns, stat->start_ns);
    hazards->has_sqpoll |= stat->is_kernel_worker && !g_str_has_prefix(stat->name, "iou-wrk");
    if (stat->state == 'R')
        thread->copies_files = seems_to_copy_files(thread->files.tid, stat);
}

bool hazards_needs_stat(const Watched *thread, int64_t now_ns)
{
    return thread->process->hazards.exec_ns > now_ns - YOUNG_NS;
}

void hazards_update_probation(Watched *thread, const Schedstat *schedstat)
{
    Probation *probation = &thread->probation;
    probation_note_arrivals(probation, schedstat->arrivals, clock_now_ns());
    /* A spinner on an idle machine, whose only arrival follows its last stop, costs no read. */
    bool is_undisturbed = thread->was_on_cpu && probation_allows_stop(probation) &&
                          thread->stopped_arrivals &&
                          schedstat->arrivals <= thread->stopped_arrivals + 1;
    TaskStatus status;
    if (probation->is_complete || is_undisturbed || !task_files_status(&thread->files, &status))
        return;
    int64_t sleep_count = probation_note_status(probation, &thread->process->hazards.pool, &status,
                                                schedstat->run_ns);
    TaskIo io;
    if ((sleep_count || !probation->has_io) && task_read_io(thread->files.tid, &io))
        probation_note_io(probation, &io, sleep_count);
}
