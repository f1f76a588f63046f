/* The registers of a thread in a ptrace stop. Only the tracing thread may call. */
#pragma once

#include "arch/abi.h"

#include <errno.h>
#include <sys/types.h>

/* Kernel-internal results by which a call asks to be restarted; include/linux/errno.h. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

static inline bool result_is_interruption(int64_t result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

bool machine_read(pid_t tid, Machine *machine);
bool machine_write(pid_t tid, const Machine *machine);

const Abi *machine_abi(const Machine *machine);
uint64_t machine_register(const Machine *machine, unsigned number);

static inline uint64_t machine_sp(const Machine *machine)
{
    return machine_register(machine, machine_abi(machine)->sp);
}

static inline void machine_registers(const Machine *machine, Registers *registers)
{
    *registers = (Registers){};
    for (unsigned number = 0, last = machine_abi(machine)->pc; number <= last; number++)
        registers_set(registers, number, machine_register(machine, number));
}

/*
 * Whether the thread seems to be on its way out of a system call; if so, which, and with what
 * result. Until that is confirmed, the first argument may be -1 for unknown.
 */
bool machine_leaving_syscall(const Machine *machine, Syscall *call, int64_t *result);

typedef enum {
    SYSCALL_REFUTED,
    SYSCALL_DOUBTFUL, /* it is, unless it has just returned from a signal handler */
    SYSCALL_CONFIRMED,
} SyscallCheck;

typedef struct {
    bool is_known;
    uint32_t value;
} FirstArgument;

/*
 * Whether it really is. `expected` is a first argument that the program is known to pass there.
 * This may be slow, and has to come before any repair.
 */
SyscallCheck machine_check_syscall(pid_t tid, Machine *machine, FirstArgument expected,
                                   Syscall *call);

/* For a thread of the native ABI. */
void machine_set_pc(Machine *machine, uint64_t pc);

/* Makes a thread that is leaving a system call enter `call` when it resumes. */
void machine_reissue(Machine *machine, const Syscall *call);

/*
 * Has the thread make the same call again. On some processors the kernel still gives EINTR if a
 * signal's handler runs first; on the others, the caller has to look for such signals.
 */
bool machine_restart(pid_t tid, const Machine *machine);
extern const bool machine_restart_heeds_signals;

/* For -ERESTART_RESTARTBLOCK: the thread is to make the same call again, not restart_syscall. */
bool machine_discard_restart_block(pid_t tid, const Machine *machine);
