/*
 * Long calls that throw their work away at any signal, though recent kernels let "load" and
 * "allocate" finish. A line of input names one, and gets its result: 0, or errno. Before it
 * answers, the program computes for a while.
 */
#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* A much longer one would keep its CPU from everything else on the machine. */
enum { LONG_PROGRAM = 3000, LOADS = 10 };

static int load_program(unsigned length)
{
    static struct bpf_insn code[LONG_PROGRAM];
    static union bpf_attr request;
    for (unsigned i = 0; i < length; i++)
        code[i] = (struct bpf_insn){i + 1 < length ? BPF_ALU64 | BPF_MOV : BPF_JMP | BPF_EXIT};
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insn_cnt = length;
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t)"GPL";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

static int load_long_programs(void)
{
    int result = 0;
    for (int i = 0; i < LOADS && result >= 0; i++)
        result = load_program(LONG_PROGRAM);
    return result;
}

static long run_program(void)
{
    static char packet[64];
    static union bpf_attr request;
    request.test.prog_fd = load_program(100);
    request.test.data_in = (uintptr_t)packet;
    request.test.data_size_in = sizeof packet;
    request.test.repeat = 2000000;
    return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request);
}

static int allocate(void)
{
    return fallocate(memfd_create("large", 0), 0, 0, 128 << 20);
}

static NOINLINE void compute(void)
{
    for (int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + 700 * MS;
         read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
        spin_ns(MS);
}

static void answer(const char *line)
{
    long result = strstr(line, "load")  ? load_long_programs()
                  : strstr(line, "run") ? run_program()
                                        : allocate();
    int cause = result < 0 ? errno : 0;
    compute();
    printf("%d\n", cause);
}

int main(void)
{
    obey(answer);
}
