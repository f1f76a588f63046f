/* The HotSpot JVM, read from outside. */
#include "base/clock.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/unloading.h"

#include <string.h>

constexpr int64_t NAME_INTERVAL_NS = 200 * NS_PER_MS;

/*
 * Functions of the JVM's that say what a thread is, or what it does, where it has kept its symbols.
 */
typedef enum { IN_VM_THREAD, IN_WATCHER, IN_SAFEPOINT, IN_VM_OPERATION, IN_MONITOR } Landmark;
static const struct {
    const char *symbol;
    Landmark activity;
} landmarks[] = {
    {"_ZN8VMThread3runEv", IN_VM_THREAD},
    {"_ZN13WatcherThread3runEv", IN_WATCHER},
    {"_ZN20SafepointSynchronize5blockEP10JavaThread", IN_SAFEPOINT},
    {"_ZN8VMThread7executeEP12VM_Operation", IN_VM_OPERATION},
    {"_ZN13ObjectMonitor6EnterIEP6Thread", IN_MONITOR},
    {"_ZN13ObjectMonitor6EnterIEP10JavaThread", IN_MONITOR},
    {"_ZN13ObjectMonitor14enter_internalEP10JavaThread", IN_MONITOR},
};

typedef struct {
    Region library;
    JvmLayout layout;
    Classes classes;
    CodeCache code;
    Unloading unloading;
    Heap heap;
    JavaThreads threads;
    Range landmarks[G_N_ELEMENTS(landmarks)];
} Jvm;

typedef struct {
    uint64_t address; /* of its JavaThread; 0 if it is none */
    int64_t named_ns;
    bool has_java_frames; /* in the walk in hand */
    bool is_parked, is_timed;
} JvmThread;

static void *open_jvm(RuntimeHost *host, const Maps *maps, char **refusal)
{
    Region library;
    if (!host_find_image(host, maps, "libjvm.so", &library))
        return nullptr;
    Jvm *jvm = g_new(Jvm, 1);
    *jvm = (Jvm){library};
    /* One that is only starting will map its code cache yet, and so be asked again. */
    if (!layout_read(&jvm->layout, host, &library, refusal)) {
        g_free(jvm);
        return nullptr;
    }
    classes_init(&jvm->classes, &jvm->layout);
    code_cache_init(&jvm->code, &jvm->classes);
    unloading_init(&jvm->unloading, &jvm->layout);
    jvm->heap.classes = &jvm->classes;
    jvm->threads.heap = &jvm->heap;
    const char *symbols[G_N_ELEMENTS(landmarks) + 1] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++)
        symbols[i] = landmarks[i].symbol;
    host_find_symbols(&library, symbols, jvm->landmarks);
    return jvm;
}

static void close_jvm(void *state)
{
    Jvm *jvm = state;
    java_threads_clear(&jvm->threads);
    code_cache_clear(&jvm->code);
    classes_clear(&jvm->classes);
    g_free(jvm);
}

static void begin(void *state, RuntimeThread *thread, void *data)
{
    Jvm *jvm = state;
    JvmThread *own = data;
    if (unloading_outdates_names(&jvm->unloading, thread)) {
        classes_forget(&jvm->classes);
        code_cache_forget(&jvm->code);
    }
    classes_refresh(&jvm->classes);
    own->has_java_frames = false;
    if (thread->role != ROLE_GC)
        own->address = java_threads_find(&jvm->threads, thread->inner_id, thread->taken_ns);
}

static bool step(void *state, RuntimeThread *thread, void *data, ForeignStep *foreign)
{
    Jvm *jvm = state;
    JvmThread *own = data;
    if (foreign->native ||
        !code_cache_contains(&jvm->code, foreign->registers->value[abi_native.pc]))
        return false;
    /* If no native function on the way has saved it, a thread that still sleeps has it here. */
    const JvmLayout *layout = &jvm->layout;
    uint64_t anchor = jvm_at(layout, own->address, JVM_THREAD_ANCHOR);
    bool lacks_fp =
        !registers_know(foreign->registers, abi_native.fp) && own->address &&
        jvm_read(layout, anchor, JVM_ANCHOR_SP) == foreign->registers->value[abi_native.sp];
    frames_step(&jvm->code, thread, lacks_fp ? jvm_read(layout, anchor, JVM_ANCHOR_FP) : 0,
                foreign);
    own->has_java_frames = true;
    return true;
}

/* A bit for each Landmark. */
static unsigned find_activities(const Jvm *jvm, const Walk *walk, bool *is_in_jvm)
{
    unsigned found = 0;
    for (size_t depth = 0; depth < walk->depth && !walk->frames[depth].site->names; depth++) {
        const Frame *frame = &walk->frames[depth];
        *is_in_jvm |= frame->site->image == jvm->library.image;
        for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++)
            if (range_contains(jvm->landmarks[i], frame->site->address + frame->bias))
                found |= 1U << landmarks[i].activity;
    }
    return found;
}

static ThreadRole role_of_name(const char *name)
{
    static const char *const services[] = {"Service Thread",      "Signal Dispatcher",
                                           "Sweeper thread",      "Monitor Deflation Thread",
                                           "Notification Thread", "Attach Listener",
                                           "Reference Handler",   "Finalizer",
                                           "Common-Cleaner",      nullptr};
    return g_pattern_match_simple("C? CompilerThread*", name) ? ROLE_COMPILER
           : g_strv_contains(services, name)                  ? ROLE_VM
                                                              : ROLE_PROGRAM;
}

/* Those that the JVM runs and that are no Java threads are the collector's, but for two. */
static ThreadRole role_of_native(const Jvm *jvm, const Walk *walk)
{
    enum { START_FRAMES = 3 };
    bool is_in_jvm = false;
    unsigned activities = find_activities(jvm, walk, &is_in_jvm);
    if (!walk->complete || walk->depth <= START_FRAMES ||
        walk->frames[walk->depth - START_FRAMES].site->image != jvm->library.image)
        return ROLE_PROGRAM;
    return activities & (1U << IN_VM_THREAD | 1U << IN_WATCHER) || !jvm->landmarks[0].start
               ? ROLE_VM
               : ROLE_GC;
}

static void cut_at_java(const Jvm *jvm, Walk *walk)
{
    for (size_t depth = 0; depth < walk->depth; depth++)
        if (walk->frames[depth].site->names) {
            walk->frames[depth].site = stub_frame(jvm->layout.host, "[classes were unloaded]");
            walk->depth = depth + 1;
            walk->complete = false;
        }
}

static void finish(void *state, RuntimeThread *thread, void *data, Walk *walk)
{
    Jvm *jvm = state;
    JvmThread *own = data;
    if (own->has_java_frames && unloading_spoils(&jvm->unloading, thread))
        cut_at_java(jvm, walk);
    if (!own->address || thread->taken_ns < own->named_ns + NAME_INTERVAL_NS) {
        if (!own->address && !own->named_ns && !own->has_java_frames)
            thread->role = role_of_native(jvm, walk);
        return;
    }
    g_autofree char *name = java_thread_name(&jvm->threads, own->address);
    /* A collection may have moved it while it was being read. */
    g_autofree char *again = name && strcmp(name, thread->name) != 0
                                 ? java_thread_name(&jvm->threads, own->address)
                                 : nullptr;
    own->named_ns = name ? thread->taken_ns : own->named_ns;
    if (again && strcmp(name, again) == 0)
        g_strlcpy(thread->name, name, sizeof thread->name);
    thread->role = role_of_name(thread->name);
}

static bool has_frame(const Walk *walk, const char *pattern)
{
    enum { JAVA_FRAMES_TO_SEARCH = 3 };
    for (size_t depth = 0, seen = 0; depth < walk->depth && seen < JAVA_FRAMES_TO_SEARCH; depth++) {
        const GArray *names = walk->frames[depth].site->names;
        for (guint i = names ? names->len : 0; i-- && seen++ < JAVA_FRAMES_TO_SEARCH;)
            if (g_pattern_match_simple(pattern, g_array_index(names, Location, i).function))
                return true;
    }
    return false;
}

static bool describe_wait(void *state, RuntimeThread *thread, void *data, const Walk *walk,
                          RuntimeWait *wait)
{
    Jvm *jvm = state;
    JvmThread *own = data;
    if (!own->address || !own->has_java_frames)
        return false;
    bool is_in_jvm = !walk;
    unsigned activities = walk ? find_activities(jvm, walk, &is_in_jvm) : 0;
    if (activities & (1U << IN_SAFEPOINT | 1U << IN_VM_OPERATION)) {
        *wait = (RuntimeWait){WAIT_SAFEPOINT, .is_timed = true};
        return true;
    }
    if (walk) {
        own->is_parked = has_frame(walk, "*.Unsafe.park");
        own->is_timed = has_frame(walk, "*.LockSupport.park?*");
    }
    bool is_known = is_in_jvm && (own->is_parked ? java_thread_parking : java_thread_monitor)(
                                     &jvm->threads, own->address, wait);
    wait->is_timed = own->is_timed;
    /*
     * The thread has moved on since its sample, and only its stack tells what it was waiting for.
     */
    if (activities & 1U << IN_MONITOR && wait->kind != WAIT_MONITOR)
        *wait = (RuntimeWait){WAIT_MONITOR};
    return is_known || wait->kind;
}

const Runtime runtime_hotspot = {"HotSpot", sizeof(JvmThread), open_jvm, close_jvm, begin, step,
                                 finish,    describe_wait};
