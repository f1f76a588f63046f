#include "arch/machine.h"

#include <stddef.h>
#include <sys/ptrace.h>

enum { COMPAT_CODE_SEGMENT = 0x23, SYSCALL_INSTRUCTION_SIZE = 2 };

#define AT(name) offsetof(Machine, name)
static const uint8_t native_offsets[] = {AT(rax), AT(rdx), AT(rcx), AT(rbx), AT(rsi), AT(rdi),
                                         AT(rbp), AT(rsp), AT(r8),  AT(r9),  AT(r10), AT(r11),
                                         AT(r12), AT(r13), AT(r14), AT(r15), AT(rip)};
static const uint8_t compat_offsets[] = {AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp),
                                         AT(rbp), AT(rsi), AT(rdi), AT(rip)};

const bool machine_restart_heeds_signals = true;

/* Not GETREGSET, which would give a 32-bit thread's registers in another layout. */
bool machine_read(pid_t tid, Machine *machine)
{
    return ptrace(PTRACE_GETREGS, tid, nullptr, machine) == 0;
}

bool machine_write(pid_t tid, const Machine *machine)
{
    return ptrace(PTRACE_SETREGS, tid, nullptr, machine) == 0;
}

static bool is_compat(const Machine *machine)
{
    return machine->cs == COMPAT_CODE_SEGMENT;
}

static unsigned long long *slot(const Machine *machine, unsigned number)
{
    const uint8_t *offsets = is_compat(machine) ? compat_offsets : native_offsets;
    return (unsigned long long *)((char *)machine + offsets[number]);
}

uint64_t machine_register(const Machine *machine, unsigned number)
{
    return is_compat(machine) ? (uint32_t)*slot(machine, number) : *slot(machine, number);
}

const Abi *machine_abi(const Machine *machine)
{
    return is_compat(machine) ? &abi_compat : &abi_native;
}

bool machine_leaving_syscall(const Machine *machine, Syscall *call, int64_t *result)
{
    const Abi *abi = machine_abi(machine);
    *call = (Syscall){.number = -1};
    /*
     * The syscall instruction leaves the return address in rcx. Where they differ, the kernel has
     * already set up a restart or a signal handler, or this is int 0x80 with other numbers.
     */
    if ((int32_t)machine->orig_rax < 0 || (!is_compat(machine) && machine->rcx != machine->rip))
        return false;
    call->number = (int32_t)machine->orig_rax;
    for (unsigned i = 0; i < SYSCALL_ARG_COUNT; i++)
        call->args[i] = machine_register(machine, abi->arguments[i]);
    *result = is_compat(machine) ? (int32_t)machine->rax : (int64_t)machine->rax;
    return true;
}

SyscallCheck machine_check_syscall(pid_t tid, Machine *machine, FirstArgument expected,
                                   Syscall *call)
{
    return SYSCALL_CONFIRMED;
}

void machine_set_pc(Machine *machine, uint64_t pc)
{
    machine->rip = pc;
}

void machine_reissue(Machine *machine, const Syscall *call)
{
    for (unsigned i = 0; i < SYSCALL_ARG_COUNT; i++)
        *slot(machine, machine_abi(machine)->arguments[i]) = call->args[i];
    machine->rax = (uint64_t)call->number;
    machine->orig_rax = (uint64_t)-1; /* or the kernel might rewind it a second time */
    machine->rip -= SYSCALL_INSTRUCTION_SIZE;
}

bool machine_restart(pid_t tid, const Machine *machine)
{
    Machine restarting = *machine;
    restarting.rax = (uint64_t)-ERESTARTNOHAND;
    return machine_write(tid, &restarting);
}

bool machine_discard_restart_block(pid_t tid, const Machine *machine)
{
    return machine_restart(tid, machine);
}
