#include "wait/futex.h"

#include "image/gotable.h"

#include <linux/futex.h>
#include <string.h>

enum { FRAMES_TO_SEARCH = 7, TAIL_CALL_HOPS = 2, WRAPPER_SIZE = 512 };

/* Patterns for a linker's names, with leading underscores dropped from those of C. */
static const struct {
    const char *pattern;
    WaitKind kind;
} patterns[] = {
    {"pthread_mutex_*lock", WAIT_MUTEX},
    {"lll_lock_wait", WAIT_MUTEX},
    {"pthread_rwlock_*dlock", WAIT_RWLOCK},
    {"pthread_rwlock_*wrlock", WAIT_RWLOCK},
    {"pthread_cond_*wait*", WAIT_CONDITION},
    {"sem_*wait", WAIT_SEMAPHORE},
    {"pthread_barrier_wait", WAIT_BARRIER},
    {"pthread_*join*", WAIT_JOIN},
    {"malloc", WAIT_ARENA},
    {"calloc", WAIT_ARENA},
    {"realloc", WAIT_ARENA},
    {"free", WAIT_ARENA},
    {"posix_memalign", WAIT_ARENA},
    {"IO_*", WAIT_STDIO},
    {"lockfile", WAIT_STDIO},
    {"flockfile", WAIT_STDIO},
    {"*printf", WAIT_STDIO},
    {"*printf_chk", WAIT_STDIO},
    {"fputc", WAIT_STDIO},
    {"putchar", WAIT_STDIO},
    {"runtime.lock2", WAIT_MUTEX},
    {"runtime.note*sleep*", WAIT_CONDITION},
    {"Z*St*futex_wait_until*", WAIT_CONDITION},
    {"Z*St*atomic_wait_address*", WAIT_CONDITION},
    {"Z*4absl*7CondVar*Wait*", WAIT_CONDITION},
    {"*5Mutex14lock_contended*", WAIT_MUTEX},
    {"*8RawMutex9lock_slow*", WAIT_MUTEX},
    {"*6RwLock*_contended*", WAIT_RWLOCK},
    {"*9RawRwLock*_slow*", WAIT_RWLOCK},
    {"*7Barrier4wait*", WAIT_BARRIER},
    {"*7Condvar*wait*", WAIT_CONDITION},
    {"*6thread*park*", WAIT_CONDITION},
    {"*6Parker*park*", WAIT_CONDITION},
};

typedef struct {
    Range range;
    WaitKind kind;
} Function;

typedef struct {
    GArray *functions; /* of Function */
    GoTable go;
    bool is_glibc;
    uint32_t tid_offset;
} ImageRoles;

struct FutexRoles {
    Sites *sites;
    GPatternSpec *specs[G_N_ELEMENTS(patterns)];
    GHashTable *images; /* Image -> ImageRoles */
};

static void image_roles_free(gpointer data)
{
    g_array_unref(((ImageRoles *)data)->functions);
    g_free(data);
}

FutexRoles *futex_roles_new(Sites *sites)
{
    FutexRoles *roles = g_new(FutexRoles, 1);
    roles->sites = sites;
    roles->images = g_hash_table_new_full(nullptr, nullptr, nullptr, image_roles_free);
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        roles->specs[i] = g_pattern_spec_new(patterns[i].pattern);
    return roles;
}

void futex_roles_free(FutexRoles *roles)
{
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        g_pattern_spec_free(roles->specs[i]);
    g_hash_table_unref(roles->images);
    g_free(roles);
}

static WaitKind kind_of_name(const FutexRoles *roles, const char *symbol)
{
    /* Large programs have 100,000 mangled names, and only their standard libraries' matter. */
    bool is_mangled = g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
    if (is_mangled && !strstr(symbol, "3std") && !strstr(symbol, "parking_lot") &&
        !strstr(symbol, "__atomic_") && !strstr(symbol, "7CondVar"))
        return WAIT_NONE;
    symbol += strspn(symbol, "_");
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, "@"));
    size_t length = strlen(name);
    if (!g_str_is_ascii(name))
        return WAIT_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_spec_match(roles->specs[i], length, name, nullptr))
            return patterns[i].kind;
    return WAIT_NONE;
}

typedef struct {
    FutexRoles *roles;
    ImageRoles *found;
    FunctionIndex *index;
    WaitKind kind;
    Elf *elf;
} Scan;

static void add_symbol(const ElfSymbol *symbol, void *data)
{
    Scan *scan = data;
    Function function = {symbol->range,
                         symbol->is_code ? kind_of_name(scan->roles, symbol->name) : WAIT_NONE};
    if (function.kind && function.range.end > function.range.start)
        g_array_append_val(scan->found->functions, function);
    /* glibc describes the field to debuggers as its size, its count and its offset. */
    uint32_t field[3];
    size_t size = 0;
    const uint8_t *bytes = g_str_has_prefix(symbol->name, "_thread_db_pthread_tid")
                               ? elf_bytes_at(scan->elf, symbol->range.start, &size)
                               : nullptr;
    if (size >= sizeof field)
        scan->found->tid_offset = ((uint32_t *)memcpy(field, bytes, sizeof field))[2];
    scan->found->is_glibc |= g_str_has_prefix(symbol->name, "_IO_2_1_stdout_") &&
                             symbol->range.end - symbol->range.start > sizeof(uint64_t);
}

static void add_tail_callee(uint64_t target, void *data)
{
    Scan *scan = data;
    FunctionExtent extent;
    Function function = {.kind = scan->kind};
    if (function_index_find(scan->index, target, &extent) && extent.range.start == target) {
        function.range = extent.range;
        g_array_append_val(scan->found->functions, function);
    }
}

/* In a stripped C library, sem_wait and pthread_join jump to nameless code and leave no frame. */
static void follow_tail_calls(Scan *scan, const Image *image)
{
    GArray *functions = scan->found->functions;
    for (guint hop = 0, next = 0; hop < TAIL_CALL_HOPS; hop++) {
        for (guint end = functions->len; next < end; next++) {
            Function function = g_array_index(functions, Function, next);
            scan->kind = function.kind;
            if (function.kind != WAIT_STDIO && function.kind != WAIT_CONDITION &&
                function.range.end - function.range.start < WRAPPER_SIZE)
                code_each_exit(image->abi, image_code_range(image, function.range), add_tail_callee,
                               scan);
        }
    }
}

static const ImageRoles *roles_of(FutexRoles *roles, Image *image)
{
    ImageRoles *found = g_hash_table_lookup(roles->images, image);
    if (found)
        return found;
    found = g_new0(ImageRoles, 1);
    found->functions = g_array_new(FALSE, FALSE, sizeof(Function));
    Scan scan = {roles, found, sites_functions(roles->sites, image), WAIT_NONE, image->elf};
    elf_each_symbol(image->elf, add_symbol, &scan);
    follow_tail_calls(&scan, image);
    ranges_sort(found->functions);
    go_table_open(&found->go, image->elf);
    g_hash_table_insert(roles->images, image, found);
    return found;
}

static FutexRole role_of_site(FutexRoles *roles, const Site *site)
{
    const ImageRoles *image = roles_of(roles, site->image);
    const Function *function = ranges_find(image->functions, site->address);
    GoFunction go;
    if (!function && go_table_find(&image->go, site->address, &go))
        return (FutexRole){kind_of_name(roles, go.name), false};
    return (FutexRole){function ? function->kind : WAIT_NONE, image->is_glibc, image->tid_offset};
}

FutexRole futex_classify(FutexRoles *roles, const Walk *walk, const Syscall *call)
{
    int operation = (int)call->args[1] & FUTEX_CMD_MASK;
    FutexRole role = {};
    for (size_t i = 0; i < MIN(walk->depth, FRAMES_TO_SEARCH) && !role.kind; i++)
        role = role_of_site(roles, walk->frames[i].site);
    /* A program may carry glibc's symbols without being it, or wrap its functions. */
    role.is_glibc &= role_of_site(roles, walk->frames[0].site).is_glibc;
    /* glibc waits for the condition with a bitset; any other wait in there is for its mutex. */
    if (role.kind == WAIT_CONDITION && role.is_glibc && operation != FUTEX_WAIT_BITSET &&
        operation != FUTEX_WAIT_REQUEUE_PI)
        role.kind = WAIT_MUTEX;
    return role.kind ? role : (FutexRole){WAIT_FUTEX, false};
}
