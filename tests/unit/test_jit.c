/* The parts of a JIT's reader that need no process. */
#include "fuzz.h"

#include "runtime/perf_map/formats.h"

static const char *name_at(const JitTable *table, uint64_t address, int64_t at_ns)
{
    const JitFunction *function = jit_table_find(table, address, at_ns);
    return function ? function->name : nullptr;
}

static void test_reuse()
{
    JitTable table;
    jit_table_init(&table);
    jit_table_add(&table, (Range){100, 200}, "a", 1, nullptr, (Moment){10, 10});
    jit_table_add(&table, (Range){150, 250}, "b", 1, nullptr, (Moment){20, 20});
    jit_table_add(&table, (Range){150, 160}, "c", 1, nullptr, (Moment){30, 40});
    jit_table_move(&table, 150, (Range){500, 510}, (Moment){50, 50});
    g_assert_cmpstr(name_at(&table, 155, 19), ==, "a");
    g_assert_cmpstr(name_at(&table, 155, 20), ==, "b");
    g_assert_null(name_at(&table, 100, 20));
    g_assert_null(name_at(&table, 155, 35));
    g_assert_cmpstr(name_at(&table, 155, 45), ==, "c");
    g_assert_null(name_at(&table, 155, 50));
    g_assert_cmpstr(name_at(&table, 505, 50), ==, "c");
    jit_table_clear(&table);
}

static Code same_code(void *code, uint64_t address)
{
    return *(Code *)code;
}

#ifdef __aarch64__
static void test_shape_ahead()
{
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x2; ldp x29, x30, [sp], #16; ret */
    static const uint32_t words[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0040, 0xa8c17bfd, 0xd65f03c0};
    static const bool has_live_link[] = {true, true, false, false, true};
    Code code = {(const uint8_t *)words, 0, sizeof words};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_assert_cmpint(code_shape_ahead(same_code, &code, i * sizeof *words, &(FrameShape){}), ==,
                        has_live_link[i] ? OUTLOOK_LIKELY : OUTLOOK_NONE);
}
#else
static void test_shape_ahead()
{
    /* push %rbp; mov %rsp, %rbp; push %rsi; call *%rcx; mov %rbp, %rsp; pop %rbp; ret $8 */
    static const uint8_t bytes[] = "\x55\x48\x89\xe5\x56\xff\xd1\x48\x89\xec\x5d\xc2\x08\x00";
    static const int32_t expected[][4] = {/* pc, sp_depth, fp_depth, fp_saved_at */
                                          {0, 8, 0, 0},   {1, 16, 0, 16},  {4, 0, 16, 16},
                                          {7, 0, 16, 16}, {10, 16, 0, 16}, {11, 8, 0, 0}};
    Code code = {bytes, 0, sizeof bytes - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        FrameShape shape;
        g_assert_cmpint(code_shape_ahead(same_code, &code, (uint64_t)expected[i][0], &shape), ==,
                        OUTLOOK_SURE);
        g_assert_cmpint(shape.sp_depth, ==, expected[i][1]);
        g_assert_cmpint(shape.fp_depth, ==, expected[i][2]);
        g_assert_cmpint(shape.fp_saved_at, ==, expected[i][3]);
    }
}
#endif

static void damage(FuzzKind kind, const void *sample, size_t size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(kind);
    for (int round = 0; round < 5000; round++) {
        size_t length = round % 4 ? size : (size_t)g_rand_int_range(random, 1, (gint32)size);
        g_autofree uint8_t *input = g_malloc(length + 1);
        input[0] = kind;
        memcpy(input + 1, sample, length);
        for (int changes = round % 5; changes; changes--)
            input[1 + g_rand_int_range(random, 0, (gint32)length)] = (uint8_t)g_rand_int(random);
        LLVMFuzzerTestOneInput(input, length + 1);
    }
}

static void test_damaged_files()
{
    static const char map[] = "10 20 JS:*f /a.js:1:2\n18 8 JS:~ file:///b:3\n"
                              "ffffffffffffff00 ff void [a] B::c(d)[E]\n";
    /* A header, lines, a load and a move. */
    static const uint64_t dump[] = {0x14a695444,
                                    40,
                                    0,
                                    0,
                                    0,
                                    56ULL << 32 | 2,
                                    1,
                                    16,
                                    1,
                                    20,
                                    7,
                                    'a',
                                    64ULL << 32,
                                    2,
                                    0,
                                    0,
                                    16,
                                    32,
                                    0,
                                    'f',
                                    64ULL << 32 | 1,
                                    3,
                                    0,
                                    0,
                                    16,
                                    32,
                                    32,
                                    0};
    damage(FUZZ_PERF_MAP, map, sizeof map - 1);
    damage(FUZZ_JITDUMP, dump, sizeof dump);
    /* A DWARF 5 line table's header, with one folder and one file that has a checksum. */
    static const char table[] = "\x40\0\0\0\5\0\x08\0\x30\0\0\0\1\1\1\xfb\x0e\1"
                                "\1\1\x08\1d\0\2\1\x08\5\x1e\1f\0"
                                "0123456789abcdef";
    damage(FUZZ_LINE_TABLE, table, sizeof table - 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/jit/reuse", test_reuse);
    g_test_add_func("/jit/shape-ahead", test_shape_ahead);
    g_test_add_func("/jit/damaged-files", test_damaged_files);
    return g_test_run();
}
