/* CPython, read from outside. */
#include "base/clock.h"
#include "runtime/cpython/frames.h"
#include "runtime/cpython/objects.h"
#include "wait/futex.h"

#include <linux/futex.h>

constexpr int64_t NAME_INTERVAL_NS = 200 * NS_PER_MS;
constexpr int64_t EXTRA_KEPT_NS = NS_PER_S;
constexpr int64_t SWEEP_NS = NS_PER_MS;

enum { CHUNK_MARGIN = 2048, MAX_RETRIES = 3, GIL_COPY = GIL_SWITCHES + sizeof(uint64_t) };

/* A GIL at one moment. */
typedef struct {
    uint64_t address, holder, switches;
    int64_t at_ns;
} GilView;

typedef struct {
    Python python;
    Codes codes;
    PythonThreads threads;
    FutexRoles *roles;
    GilView copied_gil, read_gil; /* the last that came with any sample, and that was read later */
} Interpreter;

typedef struct {
    PythonState state;
    uint64_t chunk_bytes; /* how much of it to copy */
    Range elsewhere;
    int64_t elsewhere_ns, named_ns;
    int64_t lacked_gil_ns; /* when it last waited, and no other thread's sample had the GIL */
    int retries;

    /* Of the last sample. */
    uint64_t awaited_gil;
    bool is_in_semaphore;
    FramesFound found;
} PythonThread;

static void *open_python(RuntimeHost *host, const Maps *maps, char **refusal)
{
    Python python;
    if (!python_find(&python, host, maps, refusal))
        return nullptr;
    Interpreter *interpreter = g_new0(Interpreter, 1);
    interpreter->python = python;
    codes_init(&interpreter->codes, &interpreter->python);
    python_threads_init(&interpreter->threads, &interpreter->python);
    interpreter->roles = futex_roles_new(host->sites);
    return interpreter;
}

static void close_python(void *state)
{
    Interpreter *interpreter = state;
    python_threads_clear(&interpreter->threads);
    codes_clear(&interpreter->codes);
    futex_roles_free(interpreter->roles);
    g_free(interpreter);
}

static GilView view_gil(uint64_t gil, const uint8_t *bytes, int64_t at_ns)
{
    bool is_locked = field_at(bytes, GIL_IS_LOCKED, sizeof(int)) == 1;
    return (GilView){gil, is_locked ? word_at(bytes, GIL_HOLDER) : 0, word_at(bytes, GIL_SWITCHES),
                     at_ns};
}

static bool has_gil_copy(const Interpreter *interpreter, const RuntimeThread *thread, uint64_t gil)
{
    return interpreter->copied_gil.address == gil &&
           ABS(thread->taken_ns - interpreter->copied_gil.at_ns) < SWEEP_NS;
}

/* One copy serves a whole sweep, which leaves the other threads room for their generators. */
static void note_gil(Interpreter *interpreter, const RuntimeThread *thread, PythonThread *own)
{
    if (own->awaited_gil && !has_gil_copy(interpreter, thread, own->awaited_gil))
        own->lacked_gil_ns = thread->taken_ns;
    const StackPart *part = &thread->stack->parts[STACK_PART_COUNT + EXTRA_SPARE];
    if (part->address == own->state.gil && part->size == GIL_COPY)
        interpreter->copied_gil = view_gil(part->address, part->bytes, thread->taken_ns);
}

/* Whether some word of the innermost `count` frames points into that GIL. */
static bool mentions_gil(StackCopy *stack, const Walk *walk, size_t count, uint64_t gil)
{
    uint64_t word = 0;
    for (uint64_t at = walk->sps[0];
         gil && at < walk->sps[count] && stack_copy_read(stack, at, sizeof word, &word);
         at += sizeof word)
        if (word - gil < GIL_BYTES)
            return true;
    return false;
}

/* The GIL is a mutex and two conditions, and every other lock of Python's is a semaphore. */
static void note_wait(Interpreter *interpreter, RuntimeThread *thread, PythonThread *own,
                      const Walk *walk)
{
    const Python *python = &interpreter->python;
    size_t caller = 0;
    while (caller < walk->depth && walk->frames[caller].site->image == walk->frames[0].site->image)
        caller++;
    own->awaited_gil = 0;
    own->is_in_semaphore = false;
    if (caller + 1 >= walk->depth || walk->frames[caller].site->image != python->image)
        return;
    WaitKind kind =
        futex_classify(interpreter->roles, walk, &(Syscall){.args = {0, FUTEX_WAIT_BITSET}}).kind;
    own->is_in_semaphore = kind == WAIT_SEMAPHORE;
    if (kind != WAIT_CONDITION && kind != WAIT_MUTEX)
        return;
    uint64_t gil = own->state.gil ?: python_main_gil(python);
    own->awaited_gil = mentions_gil(thread->stack, walk, caller + 1, gil) ? gil : 0;
}

/* The copy follows a deeper stack at once, and a shallower one slowly. */
static void choose_extras(RuntimeThread *thread, PythonThread *own)
{
    const PythonState *state = &own->state;
    const FramesFound *found = &own->found;
    uint64_t size = state->chunk.end - state->chunk.start;
    uint64_t wanted = MIN(found->top - state->chunk.start, size) + CHUNK_MARGIN;
    own->chunk_bytes = MAX(wanted, own->chunk_bytes - own->chunk_bytes / 256);
    if (found->elsewhere.end) {
        if (thread->taken_ns > own->elsewhere_ns + EXTRA_KEPT_NS ||
            !elsewhere_extend(&own->elsewhere, found->elsewhere))
            own->elsewhere = found->elsewhere;
        own->elsewhere_ns = thread->taken_ns;
    }
    bool wants_gil = thread->taken_ns < own->lacked_gil_ns + EXTRA_KEPT_NS ||
                     thread->taken_ns > own->elsewhere_ns + EXTRA_KEPT_NS;
    thread->extras[EXTRA_STATE] = (Range){state->address, state->address + STATE_BYTES};
    thread->extras[EXTRA_CHUNK] =
        (Range){state->chunk.start, state->chunk.start + MIN(own->chunk_bytes, size)};
    thread->extras[EXTRA_SPARE] =
        wants_gil ? (Range){state->gil, state->gil + GIL_COPY} : own->elsewhere;
}

static void finish(void *state, RuntimeThread *thread, void *data, Walk *walk)
{
    Interpreter *interpreter = state;
    const Python *python = &interpreter->python;
    PythonThread *own = data;
    bool has_state = sample_has_state(python, thread, &own->state);
    own->found = (FramesFound){};
    bool runs_python = has_state || walk_has_evaluator(python, walk);
    if (runs_python && !has_state)
        own->state = python_threads_find(&interpreter->threads, thread->inner_id, thread->taken_ns);
    note_wait(interpreter, thread, own, walk);
    note_gil(interpreter, thread, own);
    if (!runs_python)
        return;
    own->found = frames_insert(&interpreter->codes, thread, &own->state, walk);
    /* A thread that calls into Python now and then may have a new state each time. */
    if (has_state && own->found.has_gap && !own->found.code && !own->found.elsewhere.end)
        own->state = python_threads_find(&interpreter->threads, thread->inner_id, thread->taken_ns);
    choose_extras(thread, own);
    bool lacks_gil = own->awaited_gil && !has_gil_copy(interpreter, thread, own->awaited_gil);
    own->retries = own->found.has_gap || lacks_gil ? MIN(own->retries + 1, MAX_RETRIES + 1) : 0;
    thread->wants_copy |= own->retries && own->retries <= MAX_RETRIES;

    if (!own->state.address || thread->taken_ns < own->named_ns + NAME_INTERVAL_NS)
        return;
    g_autofree char *name =
        python_thread_name(&interpreter->threads, &own->state, thread->taken_ns);
    own->named_ns = name ? thread->taken_ns : own->named_ns;
    if (name)
        g_strlcpy(thread->name, name, sizeof thread->name);
}

/* The holder's state; or 0. What is read late counts only if the GIL has not changed hands since
 * before the sample. */
static uint64_t find_gil_holder(Interpreter *interpreter, const RuntimeThread *thread, uint64_t gil)
{
    if (thread->stack && has_gil_copy(interpreter, thread, gil))
        return interpreter->copied_gil.holder;
    uint8_t bytes[GIL_COPY];
    if (!space_read(interpreter->python.host->space, gil, bytes, sizeof bytes))
        return 0;
    GilView now = view_gil(gil, bytes, clock_now_ns()), *first = &interpreter->read_gil;
    if (first->address != gil || first->switches != now.switches)
        *first = now;
    const GilView *copied = &interpreter->copied_gil;
    bool has_stayed = first->at_ns <= thread->taken_ns ||
                      (copied->address == gil && copied->switches == now.switches);
    return has_stayed || !thread->stack ? now.holder : 0;
}

/* A lock also serves as a signal, in conditions, queues and joins. Only the code tells which. */
static bool takes_lock(const Python *python, const PythonCode *code, uint64_t instruction)
{
    static const char *const takers[] = {"Condition.__enter__", "Condition._acquire_restore",
                                         nullptr};
    /* A pool's idle processes queue for the lock of the pipe that brings work. */
    if (code_is_in_library(code, "*/multiprocessing/*"))
        return false;
    if (host_number(python->host, instruction, 1) == python->layout->before_with)
        return true;
    if (code_is_in_library(code, "*/threading.py"))
        return g_strv_contains(takers, code->name);
    /* SimpleQueue.get has no frame of its own. */
    return tuple_has_text(python, code->names, "acquire") &&
           !tuple_has_text(python, code->names, "get");
}

static bool describe_wait(void *state, RuntimeThread *thread, void *data, const Walk *walk,
                          RuntimeWait *wait)
{
    Interpreter *interpreter = state;
    const Python *python = &interpreter->python;
    const PythonThread *own = data;
    uint64_t gil = own->awaited_gil;
    if (gil) {
        uint64_t holder = find_gil_holder(interpreter, thread, gil);
        *wait =
            (RuntimeWait){WAIT_GIL, gil == python_main_gil(python) ? 0 : gil,
                          .owner = python_state_id(python, holder), .watched = gil + GIL_HOLDER};
        return true;
    }
    const PythonCode *code =
        own->is_in_semaphore ? codes_find(&interpreter->codes, own->found.code, thread->taken_ns)
                             : nullptr;
    if (!code || !takes_lock(python, code, own->found.instruction))
        return false;
    *wait = (RuntimeWait){WAIT_MUTEX};
    g_snprintf(wait->object, sizeof wait->object, "in %s", code->name);
    return true;
}

const Runtime runtime_cpython = {"CPython",        sizeof(PythonThread),
                                 open_python,      close_python,
                                 .finish = finish, .describe_wait = describe_wait};
