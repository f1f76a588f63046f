#include "runtime/cpython/threads.h"

#include "base/clock.h"
#include "runtime/cpython/objects.h"

enum { MAX_INTERPRETERS = 256, MAX_THREADS = 1 << 15, MAX_CHUNKS = 1024, LISTING_SHARE = 10 };

constexpr int64_t SEARCH_INTERVAL_NS = 200 * NS_PER_MS;

void python_threads_init(PythonThreads *threads, const Python *python)
{
    *threads = (PythonThreads){python, g_hash_table_new(nullptr, nullptr)};
}

void python_threads_clear(PythonThreads *threads)
{
    g_hash_table_unref(threads->by_id);
}

static void list_interpreter(PythonThreads *threads, uint64_t interpreter, GHashTable *seen)
{
    const RuntimeHost *host = threads->python->host;
    const PythonLayout *layout = threads->python->layout;
    uint8_t state[STATE_BYTES];
    for (uint64_t address = host_pointer(host, interpreter + layout->interpreter.threads);
         g_hash_table_size(seen) < MAX_THREADS &&
         g_hash_table_add(seen, GSIZE_TO_POINTER(address)) &&
         space_read(host->space, address, state, sizeof state);
         address = word_at(state, STATE_NEXT)) {
        /* Until a new thread has run, its state may have the id of the one that made it. */
        if (word_at(state, layout->state.chunk))
            g_hash_table_insert(threads->by_id,
                                GINT_TO_POINTER((pid_t)word_at(state, layout->state.native_id)),
                                GSIZE_TO_POINTER(address));
    }
}

/* The main interpreter is the last, so a thread that is in several counts as being in that. */
static void list_threads(PythonThreads *threads)
{
    const Python *python = threads->python;
    int64_t listed_ns = clock_now_ns();
    g_hash_table_remove_all(threads->by_id);
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    uint64_t interpreter =
        host_pointer(python->host, python->runtime + python->layout->runtime.interpreters);
    for (int i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        list_interpreter(threads, interpreter, seen);
        interpreter = host_pointer(python->host, interpreter + python->layout->interpreter.next);
    }
    int64_t took_ns = clock_now_ns() - listed_ns;
    bool is_costly = g_hash_table_size(seen) > MAX_THREADS / 8;
    threads->next_list_ns = listed_ns + (is_costly ? took_ns * LISTING_SHARE : 0);
}

static uint64_t gil_of(const Python *python, uint64_t interpreter)
{
    const PythonLayout *layout = python->layout;
    return layout->interpreter.gil
               ? host_pointer(python->host, interpreter + layout->interpreter.gil)
               : python->runtime + layout->runtime.gil;
}

PythonState python_threads_find(PythonThreads *threads, pid_t inner_id, int64_t taken_ns)
{
    const RuntimeHost *host = threads->python->host;
    const PythonLayout *layout = threads->python->layout;
    if (taken_ns > threads->next_list_ns)
        list_threads(threads);
    uint64_t address =
        GPOINTER_TO_SIZE(g_hash_table_lookup(threads->by_id, GINT_TO_POINTER(inner_id)));
    uint8_t state[STATE_BYTES];
    if (!address || !space_read(host->space, address, state, sizeof state) ||
        word_at(state, layout->state.native_id) != (uint64_t)inner_id)
        return (PythonState){};
    uint64_t chunk = word_at(state, layout->state.chunk), previous = 0;
    for (int i = 0; i < MAX_CHUNKS && (previous = host_pointer(host, chunk + CHUNK_PREVIOUS)); i++)
        chunk = previous;
    uint64_t size = host_pointer(host, chunk + CHUNK_SIZE);
    if (size <= CHUNK_DATA || chunk + size < chunk)
        return (PythonState){};
    return (PythonState){address,
                         word_at(state, layout->state.ident),
                         gil_of(threads->python, word_at(state, STATE_INTERPRETER)),
                         {chunk, chunk + size}};
}

pid_t python_state_id(const Python *python, uint64_t state)
{
    return (pid_t)host_pointer(python->host, state + python->layout->state.native_id);
}

static uint64_t main_interpreter(const Python *python)
{
    return host_pointer(python->host,
                        python->runtime + python->layout->runtime.interpreters + sizeof(uint64_t));
}

uint64_t python_main_gil(const Python *python)
{
    return gil_of(python, main_interpreter(python));
}

static char *read_name(const PythonThreads *threads, uint64_t ident)
{
    const Python *python = threads->python;
    uint64_t thread = dict_find_number(python, threads->active, ident);
    return object_text(python, instance_attribute(python, thread, "_name"));
}

char *python_thread_name(PythonThreads *threads, const PythonState *state, int64_t taken_ns)
{
    const Python *python = threads->python;
    if (!threads->active && taken_ns > threads->next_search_ns) {
        uint64_t modules = host_pointer(python->host, main_interpreter(python) +
                                                          python->layout->interpreter.modules);
        threads->active =
            module_attribute(python, dict_find_text(python, modules, "threading"), "_active");
        threads->next_search_ns = taken_ns + SEARCH_INTERVAL_NS;
    }
    /* The program runs on, and may free any of it while it is being read. */
    g_autofree char *name = read_name(threads, state->ident);
    g_autofree char *again = name ? read_name(threads, state->ident) : nullptr;
    return g_strcmp0(name, again) == 0 ? g_steal_pointer(&name) : nullptr;
}
