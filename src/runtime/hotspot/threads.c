#include "runtime/hotspot/threads.h"

#include "base/clock.h"

#include <string.h>

constexpr int64_t LIST_INTERVAL_NS = 20 * NS_PER_MS;

enum { MAX_THREADS = 100000, MAX_HELD_LOCKS = 64, UNNAMED_OWNER = 1, WORD = 8 };

static const JvmLayout *layout_of(const JavaThreads *threads)
{
    return threads->heap->classes->layout;
}

void java_threads_clear(JavaThreads *threads)
{
    g_clear_pointer(&threads->by_id, g_hash_table_unref);
}

static pid_t id_of(const JvmLayout *layout, uint64_t thread)
{
    return thread ? (pid_t)jvm_read(layout, jvm_read(layout, thread, JVM_THREAD_SYSTEM_PART),
                                    JVM_THREAD_TID)
                  : 0;
}

static void list_threads(JavaThreads *threads)
{
    const JvmLayout *layout = layout_of(threads);
    java_threads_clear(threads);
    threads->by_id = g_hash_table_new(nullptr, nullptr);
    uint64_t list = jvm_read(layout, 0, JVM_THREADS),
             thread = list ? 0 : jvm_read(layout, 0, JVM_FIRST_THREAD);
    uint64_t array = jvm_read(layout, list, JVM_THREADS_DATA),
             count = jvm_read(layout, list, JVM_THREADS_LENGTH);
    for (uint64_t i = 0; i < MAX_THREADS && (list ? i < count : thread != 0);
         i++, thread = jvm_read(layout, thread, JVM_NEXT_THREAD)) {
        thread = list ? host_pointer(layout->host, array + i * WORD) : thread;
        g_hash_table_insert(threads->by_id, GINT_TO_POINTER(id_of(layout, thread)),
                            GSIZE_TO_POINTER(thread));
    }
}

static uint64_t look_up(JavaThreads *threads, pid_t inner_id)
{
    uint64_t thread =
        threads->by_id
            ? GPOINTER_TO_SIZE(g_hash_table_lookup(threads->by_id, GINT_TO_POINTER(inner_id)))
            : 0;
    return id_of(layout_of(threads), thread) == inner_id ? thread : 0;
}

uint64_t java_threads_find(JavaThreads *threads, pid_t inner_id, int64_t now_ns)
{
    uint64_t thread = look_up(threads, inner_id);
    guint count = threads->by_id ? g_hash_table_size(threads->by_id) : 0;
    if (thread || now_ns < threads->listed_ns + LIST_INTERVAL_NS + count * NS_PER_MS / 4)
        return thread;
    threads->listed_ns = now_ns;
    list_threads(threads);
    return look_up(threads, inner_id);
}

static uint64_t thread_field(JavaThreads *threads, uint64_t thread, HeapField field)
{
    Heap *heap = threads->heap;
    return heap_reference(heap,
                          heap_field(heap, heap_root(heap, thread, JVM_THREAD_OBJECT), field));
}

char *java_thread_name(JavaThreads *threads, uint64_t thread)
{
    return heap_string(threads->heap, thread_field(threads, thread, FIELD_THREAD_NAME));
}

static bool has_on_lock_stack(const JvmLayout *layout, uint64_t thread, uint64_t object)
{
    uint64_t locks = jvm_at(layout, thread, JVM_THREAD_LOCKS),
             start = jvm_at(layout, locks, JVM_LOCKS_START);
    uint64_t end = thread + jvm_read(layout, locks, JVM_LOCKS_END);
    for (uint64_t at = start; object && at < MIN(end, start + MAX_HELD_LOCKS * WORD); at += WORD)
        if (host_pointer(layout->host, at) == object)
            return true;
    return false;
}

/*
 * A monitor has its owner's address, or from Java 24 on its number. If the lock was taken before
 * anyone wanted it too, it has a place on the owner's stack, or else only the owner knows.
 */
static bool owns(const JvmLayout *layout, uint64_t thread, uint64_t owner, uint64_t object)
{
    if (owner == UNNAMED_OWNER)
        return has_on_lock_stack(layout, thread, object);
    return owner == thread || owner == jvm_read(layout, thread, JVM_THREAD_OWNER_ID) ||
           jvm_read(layout, thread, JVM_THREAD_STACK_END) - owner <=
               jvm_read(layout, thread, JVM_THREAD_STACK_SIZE);
}

static pid_t find_owner(JavaThreads *threads, uint64_t monitor, uint64_t object)
{
    const JvmLayout *layout = layout_of(threads);
    uint64_t owner = jvm_read(layout, monitor, JVM_MONITOR_OWNER);
    owner =
        owner == UNNAMED_OWNER ? jvm_read(layout, monitor, JVM_MONITOR_STACK_LOCK) ?: owner : owner;
    /* The usual case needs no search. */
    pid_t direct = jvm_size(layout, JVM_THREAD_OWNER_ID) ? 0 : id_of(layout, owner);
    if (!owner || (direct && look_up(threads, direct) == owner))
        return direct;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, threads->by_id);
    for (gpointer id, thread; g_hash_table_iter_next(&iterator, &id, &thread);)
        if (owns(layout, GPOINTER_TO_SIZE(thread), owner, object))
            return GPOINTER_TO_INT(id);
    return 0;
}

/* "ReentrantLock" says as much as its package and its inner class would. */
static void name_after_class(RuntimeWait *wait, const char *class)
{
    bool is_standard = g_str_has_prefix(class, "java.util.concurrent.");
    g_strlcpy(wait->object, is_standard ? strrchr(class, '.') + 1 : class, sizeof wait->object);
    char *inner = strrchr(wait->object, '$');
    if (is_standard && inner && g_str_has_suffix(inner, "Sync"))
        *inner = '\0';
    else if (is_standard && inner)
        memmove(wait->object, inner + 1, strlen(inner));
}

bool java_thread_monitor(JavaThreads *threads, uint64_t thread, RuntimeWait *wait)
{
    const JvmLayout *layout = layout_of(threads);
    uint64_t entered = jvm_read(layout, thread, JVM_THREAD_ENTERS),
             monitor = entered ?: jvm_read(layout, thread, JVM_THREAD_AWAITS);
    if (!monitor)
        return false;
    uint64_t object = heap_root(threads->heap, monitor, JVM_MONITOR_OBJECT);
    const JavaClass *class = heap_class_of(threads->heap, object);
    *wait = (RuntimeWait){entered ? WAIT_MONITOR : WAIT_CONDITION, monitor};
    name_after_class(wait, class ? class->name : "");
    if (entered) {
        wait->owner = find_owner(threads, monitor, object);
        wait->watched = jvm_at(layout, monitor, JVM_MONITOR_OWNER);
    }
    return true;
}

bool java_thread_parking(JavaThreads *threads, uint64_t thread, RuntimeWait *wait)
{
    Heap *heap = threads->heap;
    uint64_t blocker = thread_field(threads, thread, FIELD_PARK_BLOCKER),
             owner_at = heap_field(heap, blocker, FIELD_LOCK_OWNER);
    const JavaClass *class = heap_class_of(heap, blocker);
    if (!class)
        return false;
    uint64_t owner = heap_reference(heap, owner_at);
    /* A latch and a semaphore are built as a lock is, but nobody ever owns them. */
    bool is_lock = owner || (owner_at && strstr(class->name, "Lock$"));
    *wait = (RuntimeWait){!is_lock                           ? WAIT_CONDITION
                          : strstr(class->name, "ReadWrite") ? WAIT_RWLOCK
                                                             : WAIT_MUTEX,
                          blocker};
    name_after_class(wait, class->name);
    wait->owner =
        id_of(layout_of(threads),
              host_pointer(layout_of(threads)->host, heap_field(heap, owner, FIELD_THREAD_NATIVE)));
    wait->watched = is_lock ? owner_at : 0;
    return true;
}
