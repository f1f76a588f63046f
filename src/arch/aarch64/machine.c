/*
 * Before an arm64 kernel stops a thread that is leaving a system call, it forgets the call, and if
 * the call is to restart, it has already put pc and x0 back (do_signal in its signal.c). So it is
 * the code around pc that shows a call, and any restart is left to the tracer.
 */
#include "arch/machine.h"

#include "arch/aarch64/instruction.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NO_CALL = -1, KERNEL_SIZE = offsetof(Machine, is_compat), ARGUMENT_SETUP = 12 };

const bool machine_restart_heeds_signals = false;

static bool write_set(pid_t tid, int set, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, GINT_TO_POINTER(set),
                  &(struct iovec){(void *)bytes, size}) == 0;
}

static bool write_call_number(pid_t tid, int number)
{
    return write_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

/* 0 if it cannot be read. Unlike process_vm_readv, this never waits for a userfaultfd. */
static uint64_t peek(pid_t tid, uint64_t address)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, tid, GSIZE_TO_POINTER(address), nullptr);
    return errno ? 0 : (uint64_t)word;
}

/* From an aligned word, which cannot reach into another page. */
static uint32_t peek_instruction(pid_t tid, uint64_t address)
{
    return (uint32_t)(peek(tid, address & ~UINT64_C(7)) >> address % 8 * 8);
}

bool machine_read(pid_t tid, Machine *machine)
{
    *machine = (Machine){.first_argument = UINT64_MAX};
    struct iovec room = {machine, KERNEL_SIZE};
    if (ptrace(PTRACE_GETREGSET, tid, GINT_TO_POINTER(NT_PRSTATUS), &room) != 0)
        return false;
    machine->is_compat = room.iov_len != KERNEL_SIZE;
    uint64_t pc = machine->value[PC];
    if (machine->is_compat || machine->value[CALL_NUMBER] >= abi_native.syscall_count * 2UL)
        return true;
    machine->place = peek_instruction(tid, pc - INSTRUCTION_SIZE) == SVC ? AFTER_CALL
                     : peek_instruction(tid, pc) == SVC                  ? AT_CALL
                                                                         : AT_NO_CALL;
    return true;
}

/* At a system call's exit stop the kernel still knows of the call, and might rewind it again. */
bool machine_write(pid_t tid, const Machine *machine)
{
    return write_set(tid, NT_PRSTATUS, machine, KERNEL_SIZE) && write_call_number(tid, NO_CALL);
}

const Abi *machine_abi(const Machine *machine)
{
    return machine->is_compat ? &abi_compat : &abi_native;
}

uint64_t machine_register(const Machine *machine, unsigned number)
{
    return machine->is_compat ? (uint32_t)(machine->value[number / 2] >> number % 2 * 32)
                              : machine->value[number];
}

bool machine_leaving_syscall(const Machine *machine, Syscall *call, int64_t *result)
{
    *call = (Syscall){.number = NO_CALL};
    if (machine->place == AT_NO_CALL)
        return false;
    call->number = (long)machine->value[CALL_NUMBER];
    memcpy(call->args, machine->value, sizeof call->args);
    if (machine->place == AFTER_CALL)
        call->args[0] = machine->first_argument;
    /* Which kind of restart it is, the kernel keeps to itself. */
    *result = machine->place == AFTER_CALL ? (int64_t)machine->value[0] : -ERESTART_RESTARTBLOCK;
    return true;
}

/* The kernel's copy of it is in no register set, but /proc shows it for a thread in a call. */
static bool read_first_argument(pid_t tid, Machine *machine)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", tid, tid);
    g_autofree char *text = nullptr;
    bool is_read = write_call_number(tid, (int)machine->value[CALL_NUMBER]) &&
                   g_file_get_contents(path, &text, nullptr, nullptr) && strchr(text, ' ');
    write_call_number(tid, NO_CALL);
    if (is_read)
        machine->first_argument = g_ascii_strtoull(strchr(text, ' '), nullptr, 16);
    return is_read;
}

/*
 * Its low half, if the code before the call took it from a register or stack slot that has it yet.
 */
static bool find_first_argument(pid_t tid, const Machine *machine, uint32_t *value)
{
    RegisterSet changed = REGISTER_BIT(0);
    for (uint64_t back = 2; back <= ARGUMENT_SETUP; back++) {
        uint32_t word = peek_instruction(tid, machine->value[PC] - back * INSTRUCTION_SIZE);
        bool is_copy = (word & 0x7fe0ffe0) == 0x2a0003e0,
             is_widening = (word & 0xfffffc00) == 0x93407c00;
        unsigned from = is_copy ? field(word, 16, 5) : source_of(word);
        Access load;
        bool is_load = instruction_access(word, &load) && load.is_load && load.count == 1 &&
                       !load.is_vector && load.base == SP && !load.writeback &&
                       load.size >= sizeof *value;
        bool is_fixed = is_constant(word, value);
        if (!is_copy && !is_widening && !is_load && !is_fixed)
            return false;
        changed |= REGISTER_BIT(destination_of(word));
        if (destination_of(word) != 0)
            continue;
        if (is_load)
            *value = (uint32_t)peek(tid, machine->value[SP] + (uint64_t)load.offset);
        else if (!is_fixed)
            *value = from == SP ? 0 : (uint32_t)machine->value[from];
        return is_load || is_fixed || !(changed >> from & 1);
    }
    return false;
}

/* The signal whose frame, with these very registers, lies below sp; or 0. Its size varies. */
static uint32_t find_signal_frame(pid_t tid, const Machine *machine)
{
    enum { SMALLEST = 4096, LARGEST = 16384, ALIGNMENT = 16 };
    const uint64_t *value = machine->value;
    /* The kernel's frame record comes first, and few stops get past this test of it. */
    uint64_t record = (value[SP] - 2 * sizeof *value) & -(uint64_t)ALIGNMENT;
    if (peek(tid, record) != value[FP] || peek(tid, record + sizeof *value) != value[LINK])
        return 0;
    for (uint64_t size = SMALLEST; size <= LARGEST; size += ALIGNMENT) {
        uint64_t saved = record - size + SIGNAL_FRAME_REGISTERS;
        int number = PC;
        while (number >= 0 && peek(tid, saved + (uint64_t)number * sizeof *value) == value[number])
            number--;
        if (number < 0)
            return (uint32_t)peek(tid, record - size);
    }
    return 0;
}

/*
 * A thread that has just returned from a signal's handler has the same registers as one that is
 * leaving the call which that signal cut. But the kernel's copy of x0 is then the handler's.
 */
static SyscallCheck check_for_handler(pid_t tid, const Machine *machine, FirstArgument seen)
{
    uint32_t expected = 0, found = (uint32_t)machine->first_argument;
    bool is_known = find_first_argument(tid, machine, &expected);
    if (is_known && expected != found)
        return SYSCALL_REFUTED;
    is_known |= seen.is_known && seen.value == found;
    /* The frame may be an old one, unless x0 is what handlers often leave there. */
    uint32_t signal = find_signal_frame(tid, machine);
    if (signal && (!is_known || found == signal || found <= 1))
        return SYSCALL_REFUTED;
    /* A frame on an alternate stack cannot be found. */
    return is_known ? SYSCALL_CONFIRMED : SYSCALL_DOUBTFUL;
}

/* A frame on an alternate stack is out of sight, so an EINTR has to make sense as a stop's too. */
static bool may_be_stops_eintr(pid_t tid, const Machine *machine)
{
    char path[64];
    switch (machine->value[CALL_NUMBER]) {
    case SYS_futex: /* these restart by themselves unless a handler has run */
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
        return false;
    case SYS_semop: /* these take no descriptor first */
    case SYS_semtimedop:
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter: /* or an index, if the ring is registered */
    case SYS_openat:
    case SYS_openat2:
        return true;
    default:
        snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)machine->first_argument);
        return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    }
}

SyscallCheck machine_check_syscall(pid_t tid, Machine *machine, FirstArgument expected,
                                   Syscall *call)
{
    bool is_plausible = machine->place == AFTER_CALL && read_first_argument(tid, machine) &&
                        ((int64_t)machine->value[0] != -EINTR || may_be_stops_eintr(tid, machine));
    SyscallCheck check = is_plausible ? check_for_handler(tid, machine, expected) : SYSCALL_REFUTED;
    if (check == SYSCALL_REFUTED)
        machine->first_argument = UINT64_MAX;
    call->args[0] = machine->first_argument;
    return check;
}

void machine_set_pc(Machine *machine, uint64_t pc)
{
    machine->value[PC] = pc;
}

void machine_reissue(Machine *machine, const Syscall *call)
{
    memcpy(machine->value, call->args, sizeof call->args);
    machine->value[CALL_NUMBER] = (uint64_t)call->number;
    machine->value[PC] -= INSTRUCTION_SIZE;
}

/*
 * A call such as epoll_pwait still has its own signal mask in force. Setting the mask that ptrace
 * reports, which is the program's, ends that: a signal that comes now waits for the new call.
 */
bool machine_restart(pid_t tid, const Machine *machine)
{
    Machine restarting = *machine;
    restarting.value[0] = machine->first_argument;
    restarting.value[PC] -= INSTRUCTION_SIZE;
    uint64_t mask = 0;
    return ptrace(PTRACE_GETSIGMASK, tid, GSIZE_TO_POINTER(sizeof mask), &mask) == 0 &&
           ptrace(PTRACE_SETSIGMASK, tid, GSIZE_TO_POINTER(sizeof mask), &mask) == 0 &&
           machine_write(tid, &restarting);
}

/*
 * The kernel switches to restart_syscall only if pc is still the address that it has rewound to. A
 * tag in the top byte makes them differ, and the return to user space clears the tag.
 */
bool machine_discard_restart_block(pid_t tid, const Machine *machine)
{
    Machine tagged = *machine;
    tagged.value[PC] |= UINT64_C(1) << 56;
    return machine->place == AT_CALL && machine_write(tid, &tagged);
}
