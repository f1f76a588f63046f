/*
 * Writes a made-up experiment of a busy server: synthesize FILE SECONDS THREADS FUNCTIONS
 *
 * Every thread has a span at every tick of 100 Hz, in a stack that is drawn afresh by a random
 * descent through a fixed call graph. A tenth of them wait for one of a few held locks.
 */
#include "base/hash.h"
#include "base/state.h"
#include "store/block.h"
#include "store/file.h"

#include <stdio.h>
#include <stdlib.h>

enum { TICK_US = 10000, SITES = 8, LEVELS = 24, LOCKS = 8, LOCK_SITES = 16, SHARED_LEVELS = 12 };

static Writer *writer;
static GHashTable *stacks;
static GRand *chance;
static uint32_t functions;

static uint32_t child_of(uint32_t parent, uint32_t function, uint32_t site)
{
    uint32_t frame = 1 + function * SITES + site;
    gpointer id = g_hash_table_lookup(stacks, hash_pair_key(parent, frame));
    if (!id) {
        id = GUINT_TO_POINTER(g_hash_table_size(stacks) + 1);
        g_hash_table_insert(stacks, hash_pair_key(parent, frame), id);
        WRITE(writer, PUT_STACK, NUMBER(GPOINTER_TO_UINT(id)), NUMBER(GPOINTER_TO_UINT(id)),
              NUMBER(parent), NUMBER(frame));
    }
    return GPOINTER_TO_UINT(id);
}

/* Each call site is an eighth as likely as the one before, and the leaf's address is anywhere. */
static uint32_t draw_stack(GRand *random)
{
    uint32_t stack = 0, function = 0;
    for (int level = 0; level < LEVELS && (level < SHARED_LEVELS || g_rand_int(random) % 6);
         level++) {
        uint32_t site = level < SHARED_LEVELS - 3
                            ? 0
                            : (uint32_t)__builtin_ctz(g_rand_int(random) | 1U << 21) / 3;
        stack = child_of(stack, function, site);
        function = hash_mix(1 + function * SITES + site) % functions;
    }
    return child_of(stack, function, g_rand_int(random) % SITES);
}

static void write_code()
{
    WRITE(writer, PUT_MODULE, NUMBER(1), TEXT("/srv/server"), TEXT("ab12"));
    WRITE(writer, PUT_MODULE, NUMBER(2), TEXT("/lib/libc.so.6"), TEXT("cd34"));
    for (uint32_t function = 0; function < functions; function++) {
        g_autofree char *name =
            g_strdup_printf("store::Table<%u>::step_%u", function % 7, function);
        g_autofree char *file = g_strdup_printf("/src/part%u.cc", function / 20);
        int64_t name_id = writer_name(writer, name), file_id = writer_name(writer, file);
        for (uint32_t site = 0; site < SITES; site++) {
            uint32_t frame = 1 + function * SITES + site, start = 4096 + function * 256;
            WRITE(writer, PUT_FRAME, NUMBER(frame), NUMBER(function % 10 == 9 ? 2 : 1),
                  NUMBER(start + site * 16), NUMBER(start));
            WRITE(writer, PUT_LOCATION, NUMBER(frame), NUMBER(0), NUMBER(name_id), NUMBER(file_id),
                  NUMBER(1 + function % 20 * 10 + site));
        }
    }
}

static void write_threads(int64_t threads)
{
    WRITE(writer, PUT_PROCESS, NUMBER(1), NUMBER(1), NUMBER(1000), TEXT("server"),
          TEXT("/srv/server"));
    for (int64_t thread = 1; thread <= threads; thread++) {
        WRITE(writer, PUT_THREAD, NUMBER(thread), NUMBER(thread), NUMBER(1), NUMBER(1000 + thread),
              TEXT("worker"), NUMBER(thread), TEXT(""));
        for (int64_t lock = 0, id = 1 + (thread - 1) * LOCKS; lock < LOCKS; lock++, id++)
            WRITE(writer, PUT_WAIT, NUMBER(id), NUMBER(id), TEXT("futex"), TEXT("mutex"),
                  NUMBER(0x1000 + lock * 64), NUMBER(0), TEXT(""), NUMBER(0), NUMBER(thread),
                  NUMBER(1000 + thread), NUMBER(0));
    }
}

static void write_spans(int64_t ticks, int32_t threads)
{
    uint32_t lock_stacks[LOCK_SITES];
    for (int i = 0; i < LOCK_SITES; i++)
        lock_stacks[i] = draw_stack(chance);
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(StoredSpan));
    for (int64_t tick = 0; tick < ticks; tick++) {
        int64_t holder = g_rand_int_range(chance, 0, threads),
                lock = g_rand_int_range(chance, 0, LOCKS);
        for (int64_t thread = 0; thread < threads; thread++) {
            int32_t lot = g_rand_int_range(chance, 0, 10);
            StoredSpan span = {1 + thread,     0,      lot < 6 ? STATE_RUNNING : STATE_CPU_WAIT, 0,
                               tick * TICK_US, TICK_US};
            if (lot == 9 && thread != holder)
                span = (StoredSpan){1 + thread,
                                    lock_stacks[lock * 2 + thread % 2],
                                    STATE_LOCK_WAIT,
                                    1 + holder * LOCKS + lock,
                                    tick * TICK_US,
                                    TICK_US,
                                    1};
            span.stack = span.stack ?: draw_stack(chance);
            g_array_append_val(spans, span);
        }
        if (tick % 40 == 39 || tick == ticks - 1 || spans->len >= BLOCK_SPANS) {
            block_write(writer, spans);
            g_array_set_size(spans, 0);
        }
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    if (argc != 5 || !experiment_create(argv[1], &error) ||
        !(writer = writer_open(argv[1], &error))) {
        fprintf(stderr, "%s\n", error ? error->message : "usage: FILE SECONDS THREADS FUNCTIONS");
        return 1;
    }
    int64_t ticks = 100 * strtol(argv[2], nullptr, 10);
    int32_t threads = (int32_t)strtol(argv[3], nullptr, 10);
    functions = (uint32_t)strtol(argv[4], nullptr, 10);
    stacks = g_hash_table_new(hash_wide_key, nullptr);
    chance = g_rand_new_with_seed(1);
    WRITE(writer, PUT_FACT, TEXT("ticks"), NUMBER(ticks));
    WRITE(writer, PUT_FACT, TEXT("sampled_ns"), NUMBER(ticks * TICK_US * 1000));
    WRITE(writer, PUT_FACT, TEXT("cpus"), NUMBER(threads));
    WRITE(writer, PUT_PERIOD, NUMBER(0), NUMBER(ticks * TICK_US));
    WRITE(writer, PUT_MARK, NUMBER(0), TEXT("first"));
    WRITE(writer, PUT_MARK, NUMBER(ticks / 2 * TICK_US), TEXT("second"));
    write_code();
    write_threads(threads);
    write_spans(ticks, threads);
    bool done = writer_commit(writer);
    writer_close(writer);
    return !done;
}
