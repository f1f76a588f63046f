#include "record/waits.h"

#include "base/hash.h"
#include "wait/object.h"
#include "wait/owner.h"

#include <fcntl.h>

/* A program can wait on ever new addresses. Past this many, a wait may get a second row. */
enum { MAX_REMEMBERED = 1 << 16 };

struct Waits {
    FutexRoles *roles;
    Objects *objects;
    GHashTable *calls; /* see call_place -> the number of the system call made there, plus 1 */
};

typedef struct {
    const char *syscall;
    WaitKind kind;
    uint64_t address;
    uint32_t variable;
    const char *object;
    bool is_timed;
    uint32_t holder;
    pid_t other;
    bool other_is_gone;
} WaitRow;

Waits *waits_new(Sites *sites)
{
    Waits *waits = g_new(Waits, 1);
    *waits =
        (Waits){futex_roles_new(sites), objects_new(), g_hash_table_new(hash_wide_key, nullptr)};
    return waits;
}

void waits_free(Waits *waits)
{
    futex_roles_free(waits->roles);
    objects_free(waits->objects);
    g_hash_table_unref(waits->calls);
    g_free(waits);
}

static uint32_t add_wait(Ledger *ledger, const WaitRow *wait)
{
    g_autofree char *key = g_strdup_printf(
        "%s %x %lx %x %x %x %x %x %s", wait->syscall, wait->kind, wait->address, wait->variable,
        wait->is_timed, wait->holder, wait->other, wait->other_is_gone, wait->object ?: "");
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(ledger->waits, key));
    if (row)
        return row;
    if (g_hash_table_size(ledger->waits) >= MAX_REMEMBERED)
        g_hash_table_remove_all(ledger->waits);
    row = rows_add(&ledger->wait_rows, 0, wait->holder);
    g_hash_table_insert(ledger->waits, g_steal_pointer(&key), GUINT_TO_POINTER(row));
    WRITE(ledger->writer, PUT_WAIT, ROW_KEY(&ledger->wait_rows, row), TEXT(wait->syscall),
          TEXT(wait_kind_name(wait->kind)), NUMBER(wait->address), NUMBER(wait->variable),
          TEXT(wait->object), NUMBER(wait->is_timed), NUMBER(wait->holder), NUMBER(wait->other),
          NUMBER(wait->other_is_gone));
    return row;
}

static void set_holder(Ledger *ledger, WaitRow *wait, Track *holder)
{
    wait->holder = ledger_thread_row(ledger, holder);
    wait->other = holder->subject->tid;
}

static uint32_t add_futex_wait(Ledger *ledger, Track *track, const LockWords *words)
{
    enum { TIMEOUT = 3 };
    const FutexWait *futex = &track->futex;
    Space *space = track->process->space;
    WaitRow wait = {"futex", futex->role.kind, futex->call.args[0]};
    /* glibc's conditions and read-write locks each have two futexes, side by side. */
    if (futex->role.is_glibc && (wait.kind == WAIT_CONDITION || wait.kind == WAIT_RWLOCK))
        wait.address &= ~UINT64_C(7);
    wait.is_timed = futex->call.args[TIMEOUT] != 0;
    const Region *region = space_find_data(space, wait.address);
    if (region)
        wait.variable =
            stacks_add_variable(ledger->stacks, region->image, wait.address - region->bias);

    pid_t owner = futex_owner(&futex->role, futex->abi, &futex->call, words, space);
    Track *holder = owner ? tracks_find_inner(ledger->tracks, track, owner) : nullptr;
    if (holder) {
        set_holder(ledger, &wait, holder);
    } else if (owner && wait.kind != WAIT_JOIN) {
        wait.other = owner;
        wait.other_is_gone = !tracks_inner_may_exist(track, owner);
    }
    return add_wait(ledger, &wait);
}

/* 0 unless a runtime knows the wait. */
static uint32_t add_runtime_wait(Ledger *ledger, Track *track, const Walk *walk, WaitKind *kind)
{
    RuntimeWait found;
    if (!runtimes_describe_wait(track->process->runtimes, &track->runtime, walk, &found))
        return 0;
    WaitRow wait = {"futex", *kind = found.kind, found.address, 0, found.object, found.is_timed};
    Track *holder = g_hash_table_lookup(track->process->threads, GINT_TO_POINTER(found.owner));
    /* A waiter that has been given the lock since its sample does not wait for itself. */
    if (holder && holder != track)
        set_holder(ledger, &wait, holder);
    track->subject->lock_address = found.watched;
    track->subject->watches_lock = found.watched && track->runtime.thread.is_blocked;
    return add_wait(ledger, &wait);
}

static WaitKind kind_of_call(const char *name, const Syscall *call)
{
    enum { COMPAT_SETLKW64 = 14 };
    int command = (int)call->args[1];
    if (g_str_has_prefix(name, "futex"))
        return WAIT_FUTEX;
    if (strcmp(name, "semop") == 0 || strcmp(name, "semtimedop") == 0)
        return WAIT_SEMAPHORE;
    bool locks_file =
        strcmp(name, "flock") == 0 ||
        (strcmp(name, "fcntl") == 0 &&
         (command == F_SETLKW || command == F_OFD_SETLKW || command == COMPAT_SETLKW64));
    return locks_file ? WAIT_FILE_LOCK : WAIT_NONE;
}

uint32_t waits_add_call(Ledger *ledger, const Abi *abi, long number)
{
    const char *name = abi_syscall_name(abi, &(Syscall){number});
    g_autofree char *numbered = name ? nullptr : g_strdup_printf("syscall_%ld", number);
    return add_wait(ledger, &(WaitRow){.syscall = name ?: numbered});
}

uint32_t waits_add_channel(Ledger *ledger, const char *channel)
{
    return *channel ? add_wait(ledger, &(WaitRow){.syscall = "", .object = channel}) : 0;
}

/* A C library may make all of its calls from one place, a few frames in. */
static gpointer call_place(const Walk *walk)
{
    enum { TELLING_FRAMES = 4 };
    size_t key = 0;
    for (size_t i = 0; i < MIN(walk->depth, TELLING_FRAMES); i++)
        key = key * 1000003 + GPOINTER_TO_SIZE(walk->frames[i].site);
    return GSIZE_TO_POINTER(key);
}

static void remember_call(Waits *waits, const Walk *walk, long number)
{
    if (g_hash_table_size(waits->calls) >= MAX_REMEMBERED)
        g_hash_table_remove_all(waits->calls);
    g_hash_table_insert(waits->calls, call_place(walk), GSIZE_TO_POINTER(number + 1));
}

uint32_t waits_add_call_at(Waits *waits, Ledger *ledger, const Abi *abi, const Walk *walk)
{
    long number = (long)GPOINTER_TO_SIZE(g_hash_table_lookup(waits->calls, call_place(walk))) - 1;
    return number < 0 ? 0 : waits_add_call(ledger, abi, number);
}

WaitKind waits_interpret(Waits *waits, Ledger *ledger, Track *track, const CaptureRecord *capture,
                         const Abi *abi, const Walk *walk)
{
    const Syscall *call = &capture->position.call;
    Subject *subject = track->subject;
    const char *name = capture->resumed_call ?: abi_syscall_name(abi, call);
    g_autofree char *numbered =
        !name && call->number >= 0 ? g_strdup_printf("syscall_%ld", call->number) : nullptr;
    WaitRow wait = {.syscall = name ?: numbered ?: ""};
    wait.kind = kind_of_call(wait.syscall, call);
    bool is_blocked = capture->kind != CAPTURE_STOPPED;
    track->futex = (FutexWait){};
    track->waits_in_runtime = false;
    if (call->number >= 0 && !capture->resumed_call && capture->kind != CAPTURE_TORN)
        remember_call(waits, walk, call->number);
    if (strcmp(wait.syscall, "futex") == 0) {
        track->runnable_wait = add_wait(ledger, &(WaitRow){.syscall = "futex"});
        track->captured.wait = add_runtime_wait(ledger, track, walk, &wait.kind);
        track->waits_in_runtime = track->captured.wait;
        if (track->waits_in_runtime)
            return wait.kind;
        subject->lock_address = 0;
        track->futex = (FutexWait){futex_classify(waits->roles, walk, call), abi, *call};
        subject->watches_lock = is_blocked && futex_owner_may_change(&track->futex.role);
        track->captured.wait = add_futex_wait(ledger, track, &capture->lock_words);
        return track->futex.role.kind;
    }
    WaitObject object = {};
    if (!abi_syscall_is_multiplexed(abi, call))
        object = objects_describe(waits->objects,
                                  &(ObjectQuery){subject->pid, subject->tid, track->process->space,
                                                 wait.syscall, call, wait.kind});
    wait.object = object.words ?: *capture->channel ? capture->channel : nullptr;
    wait.other = object.other;
    track->wants_second_look = object.is_deferred && is_blocked;
    /* A file lock belongs to a process, so only a lone thread is known to be its holder. */
    Track *holder =
        wait.kind == WAIT_FILE_LOCK ? tracks_find_lone(ledger->tracks, wait.other) : nullptr;
    if (holder)
        set_holder(ledger, &wait, holder);
    track->captured.wait = *wait.syscall || wait.object ? add_wait(ledger, &wait) : 0;
    track->runnable_wait =
        wait.kind ? add_wait(ledger, &(WaitRow){.syscall = wait.syscall}) : track->captured.wait;
    g_free(object.words);
    return wait.kind;
}

void waits_update_holder(Ledger *ledger, Track *track, const LockRecord *record)
{
    if ((!track->futex.role.kind && !track->waits_in_runtime) || !track->captured.stack)
        return;
    space_begin_sample(track->process->space, track->subject->tid, 0);
    WaitKind kind = track->futex.role.kind;
    uint32_t wait = track->waits_in_runtime ? add_runtime_wait(ledger, track, nullptr, &kind)
                                            : add_futex_wait(ledger, track, &record->words);
    bool is_waiting = track->current.state == track->captured.state;
    if (!wait || wait == track->captured.wait ||
        (track->waits_in_runtime && wait_kind_state(kind) != track->captured.state))
        return;
    track->captured.wait = wait;
    if (is_waiting)
        ledger_add_activity(ledger, track,
                            &(TimeRecord){track->subject, record->at_ns, STILL_GOING,
                                          STATE_AS_CAPTURED, track->is_open},
                            track->captured);
}
