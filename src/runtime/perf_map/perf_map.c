/* Any JIT's code: unwound by its frames, and named from its perf map or jitdump if it has one. */
#include "base/clock.h"
#include "proc/task.h"
#include "runtime/perf_map/follow.h"
#include "runtime/perf_map/frames.h"
#include "runtime/perf_map/names.h"

#include <sys/stat.h>

constexpr int64_t SEARCH_INTERVAL_NS = 20 * NS_PER_MS;

typedef struct {
    RuntimeHost *host;
    JitFrames *frames;
    JitFile map, dump;
    int64_t searched_ns, maps_read_ns;
    const Image *v8; /* the file that has its builtins; nullptr if the JIT is another */
    bool v8_is_stripped;
} Jit;

/* It goes by the name first, so that a native program's libraries are not opened for it. */
static bool is_generated(const RuntimeHost *host, const Mapping *mapping)
{
    if (!mapping->executable)
        return false;
    if (!mapping->inode)
        return !*mapping->path || g_str_has_prefix(mapping->path, "[anon") ||
               strcmp(mapping->path, "[heap]") == 0;
    bool may_be = mapping->deleted || mapping->writable || g_str_has_prefix(mapping->path, "/dev/");
    const Region *region = may_be ? space_region_of(host->space, mapping) : nullptr;
    return region && !region->image->elf;
}

static void find_v8(Jit *jit, const Maps *maps)
{
    enum { MIN_V8_SIZE = 8 << 20 };
    for (guint i = 0; i < maps->mappings->len && !jit->v8; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        const Region *region =
            mapping->inode && mapping->range.end - mapping->range.start >= MIN_V8_SIZE
                ? space_region_of(jit->host->space, mapping)
                : nullptr;
        Range found = {};
        if (region && region->image->elf)
            host_find_symbols(region, (const char *[]){"_ZN2v82V810GetVersionEv", nullptr}, &found);
        jit->v8 = found.start ? region->image : nullptr;
    }
    jit->v8_is_stripped = jit->v8 && !elf_find_section(jit->v8->elf, ".symtab", &(GElf_Shdr){});
}

static void *open_jit(RuntimeHost *host, const Maps *maps, char **refusal)
{
    /* node runs its builtins long before it compiles anything. */
    Region region;
    bool has_code = host_find_image(host, maps, "node", &region) ||
                    host_find_image(host, maps, "libnode.so*", &region);
    for (guint i = 0; i < maps->mappings->len && !has_code; i++)
        has_code = is_generated(host, &g_array_index(maps->mappings, Mapping, i));
    if (!has_code)
        return nullptr;
    Jit *jit = g_new(Jit, 1);
    *jit = (Jit){host, jit_frames_new(host->space)};
    jit_file_init(&jit->map, perf_map_parse);
    jit_file_init(&jit->dump, jitdump_parse);
    find_v8(jit, maps);
    return jit;
}

static void close_jit(void *state)
{
    Jit *jit = state;
    jit_file_clear(&jit->map);
    jit_file_clear(&jit->dump);
    jit_frames_free(jit->frames);
    g_free(jit);
}

static int64_t birth_ns(pid_t pid)
{
    TaskStat stat;
    return task_read_stat(pid, &stat) ? clock_now_ns() - task_age_ns(&stat) : INT64_MAX;
}

/* Anyone may write to /tmp, and the target may link to what it cannot read itself. */
static void search_map(Jit *jit, const char *root, const TaskStatus *process)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", process->inner_id);
    g_autofree char *outside = g_strconcat(root, path, nullptr);
    struct stat named, opened;
    if (lstat(outside, &named) != 0 ||
        (fstat(jit->map.fd, &opened) == 0 && stat_is_same_file(&named, &opened)))
        return;
    g_auto(Fd) fd = regular_file_open(root, path);
    if (fstat(fd, &opened) != 0 || !stat_is_same_file(&named, &opened) || opened.st_nlink != 1)
        return;
    if (opened.st_uid == 0 || opened.st_uid == process->uids[0] ||
        opened.st_uid == process->uids[1])
        jit_file_adopt(&jit->map, g_steal_fd(&fd), birth_ns(jit->host->pid));
}

/* A JIT maps its dump for no other reason than to be found. */
static void search_dump(Jit *jit, const char *root, const TaskStatus *process)
{
    int64_t read_ns = 0;
    const Maps *maps = space_maps(jit->host->space, &read_ns);
    if (!maps || read_ns == jit->maps_read_ns)
        return;
    jit->maps_read_ns = read_ns;
    g_autofree char *name = g_strdup_printf("/jit-%d.dump", process->inner_id);
    for (guint i = 0; i < maps->mappings->len && jit->dump.fd < 0; i++) {
        const Mapping *mapping = &g_array_index(maps->mappings, Mapping, i);
        if (!g_str_has_suffix(mapping->path, name))
            continue;
        g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%lx-%lx", jit->host->pid,
                                                mapping->range.start, mapping->range.end);
        g_auto(Fd) fd = regular_file_open(nullptr, link);
        fd = fd < 0 ? regular_file_open(root, mapping->path) : fd;
        struct stat opened;
        if (fstat(fd, &opened) == 0 && opened.st_ino == mapping->inode)
            jit_file_adopt(&jit->dump, g_steal_fd(&fd), INT64_MIN);
    }
}

/* Done only once a sample has met generated code that no other runtime knows. */
static void follow_files(Jit *jit, int64_t taken_ns)
{
    TaskStatus process;
    if (taken_ns > jit->searched_ns + SEARCH_INTERVAL_NS) {
        jit->searched_ns = taken_ns;
        g_autofree char *root = g_strdup_printf("/proc/%d/root", jit->host->pid);
        if (task_read_status(jit->host->pid, &process)) {
            search_map(jit, root, &process);
            search_dump(jit, root, &process);
        }
    }
    jit_file_follow(&jit->map, taken_ns);
    jit_file_follow(&jit->dump, taken_ns);
}

/* The dump has times and lines, but V8 buffers it, so where the two differ the map is the newer. */
static JitFunction *find_function(const Jit *jit, uint64_t address, int64_t at_ns)
{
    JitFunction *mapped = jit_file_find(&jit->map, address, at_ns);
    JitFunction *dumped = jit_file_find(&jit->dump, address, at_ns);
    return dumped && (!mapped || !jit->v8 || strcmp(mapped->name, dumped->name) == 0) ? dumped
                                                                                      : mapped;
}

static bool step(void *state, RuntimeThread *thread, void *own, ForeignStep *foreign)
{
    Jit *jit = state;
    if (foreign->native && foreign->native->image != jit->v8)
        return false;
    uint64_t address = foreign->registers->value[abi_native.pc] - foreign->is_caller;
    follow_files(jit, thread->taken_ns);
    JitFunction *function = find_function(jit, address, thread->taken_ns);
    foreign->keeps_name = !function || (foreign->native && !jit->v8_is_stripped);
    if (!foreign->keeps_name)
        foreign->site = jit_function_site(jit->host, function, address, jit->v8);
    /* A sleeper would keep this stack for good, though a later look would name it. */
    thread->wants_copy |= !function && (jit->map.is_behind || jit->dump.is_behind ||
                                        find_function(jit, address, INT64_MAX - 1));
    jit_frames_step(jit->frames, thread, function ? function->range : (Range){}, jit->v8, foreign);
    return true;
}

const Runtime runtime_perf_map = {"JIT", 0, open_jit, close_jit, .step = step};
