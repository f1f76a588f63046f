#include "fuzz.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "image/gotable.h"
#include "import/infer.h"
#include "import/log.h"
#include "perf/rings.h"
#include "proc/sockets.h"
#include "proc/task.h"
#include "runtime/perf_map/formats.h"
#include "runtime/perf_map/names.h"
#include "shell/condition.h"
#include "shell/split.h"
#include "symbol/demangle.h"
#include "symbol/stamp.h"
#include "symbol/symtab.h"
#include "trace/wait_channel.h"
#include "unwind/walk.h"

#include <sys/mman.h>

static void fuzz_proc(const char *text)
{
    TaskStat stat;
    schedstat_parse(text, &(Schedstat){});
    task_run_time_parse(text, &(int64_t){});
    task_position_parse(text, &(TaskPosition){});
    task_status_parse(text, &(TaskStatus){});
    task_io_parse(text, &(TaskIo){});
    wait_channel_classify(text);
    g_autoptr(GHashTable) sockets = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    g_autofree char *table = g_strconcat("heading\n", text, nullptr);
    sockets_parse(sockets, table, strlen(text) % 2 != 0);
    if (task_stat_parse(text, &stat))
        g_assert_cmpuint(strlen(stat.name), <, sizeof stat.name);
}

static void fuzz_maps(const char *text)
{
    g_autoptr(Maps) maps = maps_parse(g_strdup(text));
    uint64_t reached = 0;
    for (guint i = 0; i < maps->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        g_assert_cmpuint(mapping->range.start, >=, reached);
        g_assert_true(maps_find(maps, mapping->range.end - 1) == mapping);
        reached = mapping->range.end;
    }
}

static void fuzz_line(const char *text)
{
    int64_t number = 0;
    if (duration_parse(text, &number, nullptr) || percent_parse(text, &number, nullptr))
        g_assert_cmpint(number, >=, 0);
    g_autofree char *safe = text_printable(text);
    g_assert_true(g_utf8_validate(safe, -1, nullptr) && !strpbrk(safe, "\033\n\r\b\177"));
    g_free(demangle(text));
    g_autoptr(GArray) sentences = split_line(text, nullptr);
    for (guint i = 0; sentences && i < sentences->len; i++)
        g_strfreev(split_words(g_array_index(sentences, Sentence, i).command, nullptr));
}

static void fuzz_trigger(const char *text)
{
    static const char *const starts[] = {"", "every ", "cpu >", "free<", "stuck ", "8 threads "};
    g_autofree char *words =
        g_strconcat(starts[strlen(text) % G_N_ELEMENTS(starts)], text, nullptr);
    g_auto(Condition) condition = {};
    if (condition_parse(&condition, words, nullptr))
        g_assert_cmpint(condition.amount, >=, 0);
    g_autofree char *block = g_strconcat("when exit {", text, "\n}", nullptr);
    fuzz_line(block);
    if (split_is_unfinished(block))
        g_assert_null(split_line(block, nullptr));
}

static void ignore_address(uint64_t address, void *data) {}

static Code same_code(void *code, uint64_t address)
{
    return *(Code *)code;
}

static void fuzz_code(const uint8_t *data, size_t size)
{
    const Abi *abi = size % 2 ? &abi_native : &abi_compat;
    Code code = {data, 0x1000, size};
    FrameShape shape;
    int32_t offsets[REGISTER_COUNT];
    uint64_t target = 0;
    code_each_entry(code, ignore_address, nullptr);
    code_each_exit(abi, code, ignore_address, nullptr);
    if (code_frame_shape(abi, code, code.address + size / 2, &shape))
        rule_from_shape(&(Rule){}, abi, &shape);
    if (code_shape_ahead(same_code, &code, code.address + size / 3, &shape))
        g_assert_true(shape.sp_depth > 0 || shape.fp_depth > 0 || HAS_LINK_REGISTER);
    for (uint64_t pc = code.address - 1; pc <= code.address + size + 1; pc++) {
        code_call_before(abi, code, pc, &target);
        code_is_stub(abi, code, pc, &target);
        code_is_clone_fork(code, pc);
        code_signal_frame(abi, code, pc, offsets);
    }
}

/*
 * Each word of the input becomes one of this program's code addresses, a stack address, or noise.
 */
static void fuzz_stack(const uint8_t *data, size_t size)
{
    enum { BASE = 0x10000, MAX_WORDS = 256 };
    static Library *library;
    static Unwinder *unwinder;
    static Space *space;
    if (!library) {
        library = library_new();
        unwinder = unwinder_new(library);
        space = space_new(library);
    }
    uint64_t words[MAX_WORDS] = {};
    size_t count = MIN(size / 3, MAX_WORDS);
    for (size_t i = 0; i < count; i++, data += 3) {
        uint64_t bases[] = {(uintptr_t)unwinder_new, (uintptr_t)g_strsplit, BASE, UINT64_MAX - 999};
        uint64_t offset = (uint64_t)data[1] << 8 | data[2];
        words[i] = bases[*data % 4] + (*data % 4 == 2 ? offset % MAX_WORDS * 8 : offset);
    }
    StackCopy stack = {{{BASE, count * sizeof *words, (uint8_t *)words}}};
    Registers registers = {};
    registers_set(&registers, abi_native.sp, BASE);
    registers_set(&registers, abi_native.pc, words[0]);
    if (size % 2)
        registers_set(&registers, abi_native.fp, words[1]);
    space_begin_sample(space, getpid(), 1);
    const Walk *walk = unwinder_walk(unwinder, space, &abi_native, registers, &stack, nullptr);
    g_assert_true(walk->depth >= 1 && walk->depth <= MAX_STACK_DEPTH);
}

static void fuzz_elf(const uint8_t *data, size_t size)
{
    g_auto(Fd) fd = memfd_create("fuzz", 0);
    g_assert_true(write(fd, data, size) == (ssize_t)size);
    Image *image = image_new(1, "fuzz", nullptr, fd);
    Sites *sites = sites_new();
    Symtab *symtab = symtab_new();
    symtab_add(symtab, image->naming_elf);
    /* The same bytes stand for a Go table too, with its parts wherever they happen to say. */
    GoTable table = {data, size, 0, size / 64, 8, 16, 24, 32, size / 2, 37};
    for (uint64_t address = 0x1000; address < 0x1200; address += 37) {
        site_shape(sites_find(sites, image, address, address % 2));
        symtab_find(symtab, address, address - 5);
        go_table_find(&table, address, &(GoFunction){});
    }
    symtab_free(symtab);
    sites_free(sites);
    image_free(image);
}

static bool check_log_stack(const LogStack *stack, void *data, GError **error)
{
    g_assert_true(stack->count > 0 && stack->tid >= 0 && stack->thread);
    g_assert_true(stack->frames->len >= 1 && stack->frames->len <= MAX_LOG_FRAMES);
    for (guint i = 0; i < stack->frames->len; i++)
        g_assert_nonnull(g_array_index(stack->frames, LogFrame, i).name);
    infer_wait((const LogFrame *)stack->frames->data, stack->frames->len);
    return true;
}

static void fuzz_log(const uint8_t *data, size_t size)
{
    FILE *in = fmemopen((void *)data, size, "r");
    g_autoptr(GError) error = nullptr;
    bool done = log_read(in, "fuzz", check_log_stack, nullptr, &error);
    g_assert_true(done == !error);
    fclose(in);
}

static gboolean check_jit_function(gpointer key, gpointer value, gpointer table)
{
    const JitFunction *function = value;
    g_assert_true(jit_table_find(table, function->range.start, INT64_MAX - 1) == function);
    g_assert_true(jit_table_find(table, function->range.end - 1, INT64_MAX - 1) == function);
    Location location = jit_name_parse(function->name);
    g_assert_true(*location.function && location.line >= 0);
    g_free(location.function);
    g_free(location.file);
    return FALSE;
}

/* The file is read once when it is half written, and again when it is whole. */
static void fuzz_jit(JitParser *parse, const uint8_t *data, size_t size)
{
    JitReader reader;
    jit_reader_init(&reader);
    uint64_t taken = parse(&reader, (const char *)data, size / 2);
    if (taken < size)
        parse(&reader, (const char *)data + taken, size - taken);
    g_tree_foreach(reader.table.current, check_jit_function, &reader.table);
    jit_reader_clear(&reader);
}

static void fuzz_perf_sample(const uint8_t *data, size_t size)
{
    static const uint64_t types[] = {PERF_SAMPLE_RAW, PERF_SAMPLE_REGS_USER,
                                     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                                         PERF_SAMPLE_REGS_USER};
    PerfAttributes attributes = {.sample_type = types[size % G_N_ELEMENTS(types)]};
    g_autofree uint8_t *aligned = g_memdup2(data, size);
    PerfSample sample;
    if (perf_sample_parse(&attributes, aligned, size, &sample))
        g_assert_cmpuint(
            sample.raw_size + sample.stack.size + sample.kernel_depth * sizeof(uint64_t), <=, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    FuzzKind kind = *data++ % FUZZ_KINDS;
    g_autofree char *text = g_strndup((const char *)data, --size);
    if (kind == FUZZ_LINE)
        fuzz_trigger(text);
    if (kind == FUZZ_PROC)
        fuzz_proc(text);
    else if (kind == FUZZ_MAPS)
        fuzz_maps(text);
    else if (kind == FUZZ_LINE)
        fuzz_line(text);
    else if (kind == FUZZ_CODE)
        fuzz_code(data, size);
    else if (kind == FUZZ_STACK)
        fuzz_stack(data, size);
    else if (kind == FUZZ_LOG)
        fuzz_log(data, size);
    else if (kind == FUZZ_PERF_MAP || kind == FUZZ_JITDUMP)
        fuzz_jit(kind == FUZZ_JITDUMP ? jitdump_parse : perf_map_parse, data, size);
    else if (kind == FUZZ_PERF_SAMPLE)
        fuzz_perf_sample(data, size);
    else if (kind == FUZZ_LINE_TABLE)
        stamp_parse_md5(data, size, size % 3, (uint8_t[MD5_SIZE]){});
    else
        fuzz_elf(data, size);
    return 0;
}
