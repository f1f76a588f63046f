/* Saved /proc text, typed lines and machine code; then all of them mutated, from a fixed seed. */
#include "fuzz.h"

#include "arch/code.h"
#include "base/units.h"
#include "proc/maps.h"
#include "proc/task.h"
#include "shell/split.h"
#include "symbol/demangle.h"

#include <string.h>
#include <sys/utsname.h>

static const char stat_text[] =
    "41 (a) S (b) R 7 41 7 0 -1 4194368 12 0 3 0 25 6 0 0 20 0 2 0 9876 1 1 1";
static const char maps_text[] = "1000-3000 r-xp 00002000 fe:01 77    /my programs/a (deleted)\n"
                                "nonsense\n"
                                "3000-4000 rw-p 00000000 00:00 0 \n"
                                "3000-5000 rw-p 00000000 00:00 0     [stack]\n";
static const char line_text[] = "a 'x;y' > f ;; b \\; c#d | e > g; !h | i # j; k";
static const char *const log_texts[] = {
    "Thread 2 (Thread 0x7f00 (LWP 42) \"clerk\"):\n"
    "#0  0x10 in void a::B<c, 2>::operator()(int) const (s=0x1 \"x) at\",\n    n=2) at b.cc:18\n"
    "#1  <signal handler called>\n#2  0x20 in ?? () from /lib/libc.so.6\nBacktrace stopped: no\n",
    ("PID 41 - process\nTID 41:\n#0  0x10     read@@GLIBC_2.2.5 - /lib/libc.so.6\n"
     "    [ab12]@0x1000+0x10\n    read.c:26:10\n#1  0x20 - 1 main\n"),
    "      3 read,f<a,b>(f.h:8),main\n      1 operator<,libc::??\n",
    "\xef\xbb\xbfmain;f<a, b>;\x1b[33mread\x1b[m 3\r\nmain;g;[running] 1\r\n",
};

static void test_stat()
{
    TaskStat stat;
    g_assert_true(task_stat_parse(stat_text, &stat));
    g_assert_cmpstr(stat.name, ==, "a) S (b");
    g_assert_true(stat.state == 'R' && stat.parent == 7 && stat.forked_without_exec);
    g_assert_true(stat.major_faults == 3 && stat.system_ns == 60000000 &&
                  stat.start_ns == 98760000000);
    g_assert_false(task_stat_parse("41 (cut) S 7 41", &stat));
}

static bool is_worker(unsigned flags, unsigned blocked)
{
    g_autofree char *text = g_strdup_printf(
        "41 (a) S 7 41 7 0 -1 %u 0 0 0 0 0 0 0 0 20 0 2 0 9876 1 1 1 0 0 0 0 0 0 %u 0 0", flags,
        blocked);
    TaskStat stat;
    return task_stat_parse(text, &stat) && stat.is_kernel_worker;
}

static void test_kernel_workers()
{
    enum { ALL_BUT_KILL_AND_STOP = 0x7ffbfeff };
    g_assert_true(is_worker(0x10, ALL_BUT_KILL_AND_STOP));
    g_assert_true(is_worker(0x4000, ALL_BUT_KILL_AND_STOP));
    g_assert_false(is_worker(0x40, ALL_BUT_KILL_AND_STOP));
    g_assert_false(is_worker(0x10, 0));
}

static void test_position()
{
    TaskPosition at;
    g_assert_true(task_position_parse("running\n", &at) && at.runnable);
    g_assert_true(task_position_parse("-1 0x10 0x20\n", &at) && at.call.number < 0 &&
                  at.pc == 0x20);
    g_assert_true(task_position_parse("202 0x1 0x80 0x2 0x0 0x0 0x6 0x10 0x20\n", &at));
    g_assert_true(at.call.number == 202 && at.call.args[5] == 6 && at.sp == 0x10 && !at.runnable);
    g_assert_false(task_position_parse("202 0x1", &at));
}

static void test_maps()
{
    g_autoptr(Maps) maps = maps_parse(g_strdup(maps_text));
    const Mapping *code = maps_find(maps, 0x2fff);
    g_assert_cmpuint(maps->mappings->len, ==, 2);
    g_assert_cmpstr(code->path, ==, "/my programs/a");
    g_assert_true(code->deleted && code->executable && code->inode == 77 && code->offset == 0x2000);
    g_assert_cmpstr(maps_find(maps, 0x3000)->path, ==, "[stack]");
    g_assert_null(maps_find(maps, 0x5000));
}

static void test_split()
{
    g_autoptr(GArray) sentences = split_line(line_text, nullptr);
    const Sentence *all = (const Sentence *)sentences->data;
    g_assert_cmpuint(sentences->len, ==, 3);
    g_assert_cmpstr(all[0].command, ==, "a 'x;y'");
    g_assert_cmpstr(all[1].command, ==, "b \\; c#d");
    g_assert_cmpstr(all[1].destination, ==, "e > g");
    g_assert_cmpstr(all[2].command, ==, "!h | i");
}

static void test_durations()
{
    int64_t ns = 0;
    g_assert_true(duration_parse("1.5", &ns, nullptr) && ns == 1500000000);
    g_assert_true(duration_parse("2MIN", &ns, nullptr) && ns == INT64_C(120000000000));
    for (const char *const *bad =
             (const char *[]){"", "-1", "1,5", "1e3", "nan", "1..2", ".", nullptr};
         *bad; bad++)
        g_assert_false(duration_parse(*bad, &ns, nullptr));
}

static void test_demangle()
{
    static const char *const cases[][2] = {
        {"_ZN3foo3barEi.cold", "foo::bar"},
        {"work.part.0", "work"},
        {"read@@GLIBC_2.2.5", "read"},
        {"runtime.coldstart", "runtime.coldstart"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.12", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);
        g_assert_cmpstr(name, ==, cases[i][1]);
    }
}

#ifdef __aarch64__
/* stp x29,x30,[sp,#-16]!; mov x29,sp; sub sp,sp,#32; cbz w0,1f; sub sp,sp,x0; 1: nop */
static const char code_bytes[] = "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\xff\x83\x00\xd1"
                                 "\x40\x00\x00\x34\xff\x63\x20\xcb\x1f\x20\x03\xd5";
enum { AT_BRANCH = 12, AT_END = 20 };
#else
/*
 * push %rbp; mov %rsp,%rbp; push %rbx; sub $24,%rsp; test %edi,%edi; je 1f; sub %rdi,%rsp; 1: nop
 */
static const char code_bytes[] =
    "\x55\x48\x89\xe5\x53\x48\x83\xec\x18\x85\xff\x74\x03\x48\x29\xfc\x90";
enum { AT_BRANCH = 9, AT_END = 16 };
#endif

static void test_frame_shape()
{
    Code code = {(const uint8_t *)code_bytes, 0, sizeof code_bytes - 1};
    FrameShape shape;
    g_assert_true(code_frame_shape(&abi_native, code, AT_BRANCH, &shape));
    g_assert_true(shape.sp_depth == 48 && !shape.sp_slack && shape.fp_depth == 16);
    g_assert_true(code_frame_shape(&abi_native, code, AT_END, &shape));
    g_assert_true(shape.sp_depth == 48 && shape.sp_slack == SLACK_UNBOUNDED);
    g_assert_false(code_frame_shape(&abi_native, code, 2, &shape));
}

#ifdef __x86_64__
/*
 * f: sub $24,%rsp; mov %rbp,8(%rsp); mov %rsp,%rbp; test %eax,%eax; je 1f; mov 8(%rsp),%rbp;
 *    add $24,%rsp; ret; 1: call *%rax, which never returns.  g: jmp 2f; 2: jmp f
 */
static void test_moved_frame_pointer()
{
    static const char bytes[] = "\x48\x83\xec\x18\x48\x89\x6c\x24\x08\x48\x89\xe5\x85\xc0\x74\x0a"
                                "\x48\x8b\x6c\x24\x08\x48\x83\xc4\x18\xc3\xff\xd0\xeb\x00\xeb\xe0";
    enum { AT_TEST = 12, AT_ADD = 21 };
    Code code = {(const uint8_t *)bytes, 0, sizeof bytes - 1};
    FrameShape shape;
    g_assert_true(code_frame_shape(&abi_native, code, AT_TEST, &shape));
    g_assert_true(shape.sp_depth == 32 && !shape.sp_slack);
    g_assert_true(shape.fp_saved_at == 24 && !shape.fp_lost);
    g_assert_true(code_frame_shape(&abi_native, code, AT_ADD, &shape));
    g_assert_true(!shape.fp_saved_at && !shape.fp_lost && !shape.fp_depth);
}
#endif

static void mutate(FuzzKind kind, const char *sample, size_t size, int rounds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(kind);
    for (int round = 0; round < rounds; round++) {
        size_t length = round % 4 ? size : (size_t)g_rand_int_range(random, 1, (gint32)size);
        g_autofree uint8_t *input = g_malloc(length + 1);
        input[0] = kind;
        memcpy(input + 1, sample, length);
        /* Half of the changes fall near the start, where the headers are. */
        for (int changes = kind == FUZZ_STACK ? (int)length : 1 + round % 8; changes; changes--) {
            gint32 reach = (gint32)(changes % 2 ? length : MIN(length, 1024));
            input[1 + g_rand_int_range(random, 0, reach)] = (uint8_t)g_rand_int(random);
        }
        LLVMFuzzerTestOneInput(input, length + 1);
    }
}

static void test_mutations()
{
    g_autofree char *library = nullptr;
    gsize size = 0;
    struct utsname system;
    uname(&system);
    g_autofree char *path = g_strdup_printf("/usr/lib/%s-linux-gnu/libdl.so.2", system.machine);
    g_assert_true(g_file_get_contents(path, &library, &size, nullptr));
    mutate(FUZZ_PROC, stat_text, strlen(stat_text), 5000);
    mutate(FUZZ_MAPS, maps_text, strlen(maps_text), 5000);
    mutate(FUZZ_LINE, line_text, strlen(line_text), 5000);
    for (size_t i = 0; i < G_N_ELEMENTS(log_texts); i++)
        mutate(FUZZ_LOG, log_texts[i], strlen(log_texts[i]), 2000);
    mutate(FUZZ_CODE, code_bytes, sizeof code_bytes - 1, 5000);
    mutate(FUZZ_STACK, library, 600, 2000);
    mutate(FUZZ_ELF, library, size, 2000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/parse/stat", test_stat);
    g_test_add_func("/parse/kernel-workers", test_kernel_workers);
    g_test_add_func("/parse/position", test_position);
    g_test_add_func("/parse/maps", test_maps);
    g_test_add_func("/parse/split", test_split);
    g_test_add_func("/parse/durations", test_durations);
    g_test_add_func("/parse/demangle", test_demangle);
    g_test_add_func("/parse/frame-shape", test_frame_shape);
#ifdef __x86_64__
    g_test_add_func("/parse/moved-frame-pointer", test_moved_frame_pointer);
#endif
    g_test_add_func("/parse/mutations", test_mutations);
    return g_test_run();
}
