#include "arch/abi.h"

#include <glib.h>
#include <string.h>

/* The build makes these lists from the kernel's headers. */
static const char *const native_names[] = {
#include "unistd_64.inc"
};
static const char *const compat_names[] = {
#include "unistd_32.inc"
};

const Abi abi_native = {
    .word_size = 8,
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .link = 16,
    .result = 0,
    .arguments = {5, 4, 1, 10, 8, 9},
    .callee_saved = 1U << 3 | 1U << 6 | 0xfU << 12,
    .red_zone = 128,
    .syscall_names = native_names,
    .syscall_count = G_N_ELEMENTS(native_names),
};

const Abi abi_compat = {
    .word_size = 4,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .link = 8,
    .result = 0,
    .arguments = {3, 1, 2, 6, 7, 5},
    .callee_saved = 1U << 3 | 7U << 5,
    .syscall_names = compat_names,
    .syscall_count = G_N_ELEMENTS(compat_names),
};

static const char *plain_compat_name(const char *name, const Syscall *call)
{
    /* In the order of SYS_SOCKET... in linux/net.h. */
    static const char *const socket_calls[] = {
        "socketcall",  "socket",     "bind",    "connect", "listen",  "accept",   "getsockname",
        "getpeername", "socketpair", "send",    "recv",    "sendto",  "recvfrom", "shutdown",
        "setsockopt",  "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg", "sendmmsg"};
    static const char *const twins[][2] = {{"futex_time64", "futex"},
                                           {"clock_nanosleep_time64", "clock_nanosleep"},
                                           {"ppoll_time64", "ppoll"},
                                           {"pselect6_time64", "pselect6"},
                                           {"recvmmsg_time64", "recvmmsg"},
                                           {"rt_sigtimedwait_time64", "rt_sigtimedwait"},
                                           {"sendfile64", "sendfile"},
                                           {"semtimedop_time64", "semtimedop"},
                                           {"fcntl64", "fcntl"},
                                           {"_newselect", "select"}};

    if (strcmp(name, "socketcall") == 0 && call->args[0] < G_N_ELEMENTS(socket_calls))
        return socket_calls[call->args[0]];
    for (size_t i = 0; i < G_N_ELEMENTS(twins); i++)
        if (strcmp(name, twins[i][0]) == 0)
            return twins[i][1];
    return name;
}

const char *abi_syscall_name(const Abi *abi, const Syscall *call)
{
    if (call->number < 0 || call->number >= abi->syscall_count)
        return nullptr;
    const char *name = abi->syscall_names[call->number];
    return name && abi == &abi_compat ? plain_compat_name(name, call) : name;
}

bool abi_syscall_is_multiplexed(const Abi *abi, const Syscall *call)
{
    return abi == &abi_compat && abi_syscall_name(abi, call) &&
           strcmp(compat_names[call->number], "socketcall") == 0;
}
