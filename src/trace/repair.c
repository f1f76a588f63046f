#include "trace/repair.h"

#include "base/text.h"
#include "proc/task.h"
#include "trace/setuid.h"
#include "trace/stop_effect.h"

#include <errno.h>
#include <linux/bpf.h>
#include <signal.h>

/* The torture suite builds dwell without each repair, to show that it would notice. */
#ifndef WITHOUT_REPAIR
#define WITHOUT_REPAIR REPAIR_NONE
#endif

static bool runs_handler_first(const Tracee *tracee, const TaskStatus *status)
{
    uint64_t delivered = tracee->signal ? signal_bit(tracee->signal) : 0;
    return status->caught & ((status->pending & ~status->blocked) | delivered);
}

/* Where the registers leave a doubt, only a process with a signal handler can be past its call. */
static SyscallCheck confirm_syscall(Tracee *tracee, Syscall *call)
{
    constexpr uint64_t GLIBC_INTERNAL_SIGNALS = UINT64_C(3) << 31;
    SyscallCheck check =
        machine_check_syscall(tracee->tid, &tracee->machine, tracee->blocked_argument, call);
    TaskStatus status;
    bool has_no_handler = check == SYSCALL_DOUBTFUL && task_read_status(tracee->tid, &status) &&
                          !(status.caught & ~GLIBC_INTERNAL_SIGNALS);
    return has_no_handler ? SYSCALL_CONFIRMED : check;
}

static Repair reissue(const Tracee *tracee, const Syscall *call, Repair repair)
{
    Machine machine = tracee->machine;
    machine_reissue(&machine, call);
    return WITHOUT_REPAIR != repair && machine_write(tracee->tid, &machine) ? repair : REPAIR_NONE;
}

/* A real signal keeps its EINTR. */
static Repair repair_eintr(Tracee *tracee, Syscall *call)
{
    SyscallCheck check = confirm_syscall(tracee, call);
    TaskStatus status;
    if (check == SYSCALL_REFUTED || WITHOUT_REPAIR == REPAIR_EINTR ||
        (!machine_restart_heeds_signals && task_read_status(tracee->tid, &status) &&
         runs_handler_first(tracee, &status)))
        return REPAIR_NONE;
    if (check == SYSCALL_DOUBTFUL)
        return REPAIR_IMPOSSIBLE;
    return machine_restart(tracee->tid, &tracee->machine) ? REPAIR_EINTR : REPAIR_NONE;
}

/* The kernel would resume the wait with restart_syscall, which a seccomp filter may forbid. */
static Repair avoid_restart_syscall(const Tracee *tracee)
{
    TaskStatus status;
    if (task_read_status(tracee->tid, &status) && status.has_seccomp &&
        !runs_handler_first(tracee, &status))
        machine_discard_restart_block(tracee->tid, &tracee->machine);
    return REPAIR_NONE;
}

static Repair repair_short_result(Tracee *tracee, const Syscall *call, int64_t result)
{
    Memory own_memory = MEMORY_INIT;
    CallContext context = {.pid = tracee->pid,
                           .tid = tracee->tid,
                           .memory = tracee->memory ?: &own_memory,
                           .is_multithreaded = tracee->is_multithreaded,
                           .has_sqpoll = tracee->has_sqpoll,
                           .abi = machine_abi(&tracee->machine),
                           .call = *call};
    SyscallCheck check = stop_effect_is_short_result(&context, result)
                             ? confirm_syscall(tracee, &context.call)
                             : SYSCALL_REFUTED;
    StopEffect effect =
        check == SYSCALL_REFUTED ? EFFECT_NONE : stop_effect_assess(&context, result);
    memory_close(&own_memory);
    if (effect == EFFECT_RETRY && check == SYSCALL_CONFIRMED)
        return reissue(tracee, &context.call, REPAIR_TRANSFER);
    return effect == EFFECT_NONE ? REPAIR_NONE : REPAIR_IMPOSSIBLE;
}

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

Repair repair_syscall(Tracee *tracee)
{
    Syscall call;
    int64_t result = 0;
    if (WITHOUT_REPAIR != REPAIR_EINTR && setuid_repeat_exec(tracee))
        return REPAIR_EINTR;
    if (tracee->is_job_stopped || is_stop_signal(tracee->signal) ||
        !machine_leaving_syscall(&tracee->machine, &call, &result))
        return REPAIR_NONE;
    const char *name = abi_syscall_name(machine_abi(&tracee->machine), &call) ?: "";
    if (result == -EINTR)
        return strcmp(name, "close") == 0 ? REPAIR_NONE : repair_eintr(tracee, &call);
    if (result == -ERESTART_RESTARTBLOCK &&
        (g_str_has_prefix(name, "futex") || IS_AMONG(name, "poll", "nanosleep", "clock_nanosleep")))
        return avoid_restart_syscall(tracee);
    /* The BPF verifier says EAGAIN where other calls say EINTR. */
    if (result == -EAGAIN && strcmp(name, "bpf") == 0 &&
        confirm_syscall(tracee, &call) == SYSCALL_CONFIRMED && (int)call.args[0] == BPF_PROG_LOAD)
        return reissue(tracee, &call, REPAIR_EINTR);
    return repair_short_result(tracee, &call, result);
}
