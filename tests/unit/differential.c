/*
 * differential PID STOPS [STEPS]: stops the process's running threads at random instructions, and
 * compares dwell's walk with stock libunwind-ptrace's, from all registers and from sp and pc alone.
 * With STEPS, it also compares at each of that many instructions after each stop.
 */
#include "arch/machine.h"
#include "base/clock.h"
#include "proc/process.h"
#include "proc/task.h"
#include "unwind/walk.h"

#include <libunwind-ptrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { STACK_BYTES = 512 << 10, WARM_WALKS = 20 };

typedef struct {
    long complete, wrong, gaps;
} Score;

typedef struct {
    Unwinder *unwinder, *blind_unwinder; /* the second must not learn from the first's registers */
    Space *space;
    unw_addr_space_t oracle;
    Memory memory;
    long steps, stops, compared, frames, warm_frames;
    int64_t warm_ns;
    Score full, from_sp;
} Trial;

typedef struct {
    uint64_t pcs[MAX_STACK_DEPTH];
    size_t depth;
} Chain;

/* Where a frame has no table, libunwind goes on by guesswork, and is no oracle from there on. */
static void ask_oracle(Trial *trial, pid_t tid, Chain *chain)
{
    void *context = _UPT_create(tid);
    unw_cursor_t cursor;
    unw_proc_info_t info;
    unw_word_t pc = 0;
    chain->depth = 0;
    bool more = unw_init_remote(&cursor, trial->oracle, context) == 0;
    while (more && chain->depth < MAX_STACK_DEPTH && unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0) {
        chain->pcs[chain->depth++] = pc;
        more = unw_get_proc_info(&cursor, &info) == 0 && info.end_ip > info.start_ip + 1 &&
               unw_step(&cursor) > 0;
    }
    _UPT_destroy(context);
}

static void score(Score *score, const Walk *walk, const Chain *chain)
{
    /* With no link register, a leaf's caller may be known only by its function, or not at all. */
    const Site *second = HAS_LINK_REGISTER && walk->depth > 1 ? walk->frames[1].site : nullptr;
    bool has_gap = second && !second->image->elf && walk->complete;
    size_t hidden = has_gap && chain->depth > walk->depth ? chain->depth - walk->depth : 0;
    bool agrees = !walk->complete || walk->depth + hidden >= chain->depth;
    for (size_t i = 0; i < MIN(walk->depth, chain->depth); i++) {
        Frame frame = walk->frames[i];
        const Site *site = frame.site;
        uint64_t pc = chain->pcs[i ? i + hidden : 0] - frame.bias;
        agrees &= !site->image->elf || site->pc == pc ||
                  (site == second && site->pc == site->function.range.start &&
                   range_contains(site->function.range, pc - 1));
    }
    score->complete += walk->complete;
    score->gaps += has_gap;
    score->wrong += !agrees;
    if (!agrees || (!walk->complete && getenv("SHOW_INCOMPLETE"))) {
        const Site *last = walk->frames[walk->depth - 1].site, *leaf = walk->frames[0].site;
        fprintf(stderr, "%s: %zu frames against %zu, from %s+%#lx to %s+%#lx\n",
                agrees ? "incomplete" : "wrong", walk->depth, chain->depth, leaf->image->path,
                leaf->pc, last->image->path, last->pc);
    }
}

static void compare(Trial *trial, pid_t tid, const Machine *machine)
{
    static Chain chain;
    static uint8_t bytes[STACK_BYTES];
    const Abi *abi = machine_abi(machine);
    Registers all, few = {};
    machine_registers(machine, &all);
    registers_set(&few, abi->sp, all.value[abi->sp]);
    registers_set(&few, abi->pc, all.value[abi->pc]);
    StackCopy stack = {{{all.value[abi->sp] - abi->red_zone, 0, bytes}}};
    stack.parts[0].size =
        memory_read(&trial->memory, tid, stack.parts[0].address, bytes, sizeof bytes);
    ask_oracle(trial, tid, &chain);
    trial->stops++;
    trial->compared += chain.depth > 1;
    trial->frames += (long)chain.depth;

    space_begin_sample(trial->space, tid, clock_now_ns());
    score(&trial->from_sp,
          unwinder_walk(trial->blind_unwinder, trial->space, abi, few, &stack, nullptr), &chain);
    score(&trial->full, unwinder_walk(trial->unwinder, trial->space, abi, all, &stack, nullptr),
          &chain);
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < WARM_WALKS; i++)
        trial->warm_frames +=
            (long)unwinder_walk(trial->unwinder, trial->space, abi, all, &stack, nullptr)->depth;
    trial->warm_ns += clock_now_ns() - start_ns;
}

static void stop_and_compare(Trial *trial, pid_t tid)
{
    int status = 0;
    Machine machine;
    if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0 ||
        ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0 ||
        waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
        return;
    for (long step = 0; machine_read(tid, &machine); step++) {
        compare(trial, tid, &machine);
        if (step == trial->steps || WSTOPSIG(status) != SIGTRAP)
            break;
        ptrace(PTRACE_SINGLESTEP, tid, nullptr, nullptr);
        waitpid(tid, &status, __WALL);
    }
    int signal = status >> 16 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, tid, nullptr, GINT_TO_POINTER(signal));
}

int main(int argc, char **argv)
{
    pid_t pid = (pid_t)strtol(argv[1], nullptr, 10);
    long wanted = strtol(argv[2], nullptr, 10);
    Library *library = library_new();
    Trial trial = {unwinder_new(library), unwinder_new(library), space_new(library),
                   unw_create_addr_space(&_UPT_accessors, 0), MEMORY_INIT};
    unw_set_caching_policy(trial.oracle, UNW_CACHE_GLOBAL);
    trial.steps = argv[3] ? strtol(argv[3], nullptr, 10) : 0;
    g_random_set_seed(1);
    while (trial.stops < wanted && process_live_thread(pid)) {
        g_autoptr(GArray) tids = process_list_threads(pid);
        for (guint i = 0; i < tids->len && trial.stops < wanted; i++) {
            TaskStat stat;
            if (task_read_stat(g_array_index(tids, pid_t, i), &stat) && stat.state == 'R')
                stop_and_compare(&trial, g_array_index(tids, pid_t, i));
        }
        g_usleep((gulong)g_random_int_range(20, 200));
    }
    printf("stops=%ld compared=%ld frames=%ld complete=%ld wrong=%ld complete_from_sp=%ld "
           "wrong_from_sp=%ld gaps_from_sp=%ld warm_ns=%.1f\n",
           trial.stops, trial.compared, trial.frames, trial.full.complete, trial.full.wrong,
           trial.from_sp.complete, trial.from_sp.wrong, trial.from_sp.gaps,
           (double)trial.warm_ns / (double)MAX(trial.warm_frames, 1));
    fflush(stdout);
    _Exit(0); /* libunwind keeps its last image mapped, which a leak checker would report */
}
