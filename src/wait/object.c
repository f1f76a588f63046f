#include "wait/object.h"

#include "base/clock.h"
#include "proc/process.h"
#include "proc/sockets.h"
#include "wait/owner.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/*
 * The kernel's tables of sockets and of locks are slow to read, and reading them holds others up.
 */
enum { TABLE_SHARE = 200, MAX_RELATIVES = 16, MAX_PIPES = 4096, COMMAND_LENGTH = 60 };
constexpr int64_t TABLE_GAP_NS = 100 * NS_PER_MS;

typedef struct {
    char *words;
    pid_t other;
} Pipe;

struct Objects {
    GHashTable *sockets; /* inode -> words */
    GHashTable *pipes;   /* "pid link" -> Pipe */
    int64_t sockets_due_ns, locks_due_ns;
};

static void pipe_free(gpointer data)
{
    g_free(((Pipe *)data)->words);
    g_free(data);
}

Objects *objects_new()
{
    Objects *objects = g_new0(Objects, 1);
    objects->sockets = g_hash_table_new(nullptr, nullptr);
    objects->pipes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pipe_free);
    return objects;
}

void objects_free(Objects *objects)
{
    g_hash_table_unref(objects->sockets);
    g_hash_table_unref(objects->pipes);
    g_free(objects);
}

static int64_t next_due_ns(int64_t start_cpu_ns)
{
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    return clock_now_ns() + MAX(spent_ns * TABLE_SHARE, TABLE_GAP_NS);
}

static WaitObject describe_socket(Objects *objects, pid_t tid, gpointer inode)
{
    bool is_new = !g_hash_table_contains(objects->sockets, inode);
    if (is_new && clock_now_ns() < objects->sockets_due_ns)
        return (WaitObject){g_strdup("socket"), 0, true};
    if (is_new) {
        int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        g_hash_table_unref(objects->sockets);
        objects->sockets = sockets_read(tid);
        objects->sockets_due_ns = next_due_ns(start_ns);
        if (!g_hash_table_contains(objects->sockets, inode))
            g_hash_table_insert(objects->sockets, inode, g_strdup("socket"));
    }
    return (WaitObject){g_strdup(g_hash_table_lookup(objects->sockets, inode))};
}

static char *read_fd_link(pid_t tid, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    return g_file_read_link(path, nullptr);
}

typedef struct {
    pid_t pids[2 * MAX_RELATIVES];
    size_t count, most;
} Relatives;

static bool add_relative(pid_t child, void *data)
{
    Relatives *relatives = data;
    relatives->pids[relatives->count++] = child;
    return relatives->count < relatives->most;
}

static void add_children(Relatives *relatives, pid_t tid)
{
    TaskFiles files;
    task_files_init(&files, tid, tid);
    relatives->most = relatives->count + MAX_RELATIVES;
    task_files_each_child(&files, add_relative, relatives);
    task_files_close(&files);
}

static char *name_process(const char *prefix, pid_t pid)
{
    g_autofree char *command = process_command_line(pid);
    return *command ? g_strdup_printf("%s \"%.*s\"", prefix, COMMAND_LENGTH, command) : nullptr;
}

/* Looking through every process's descriptors would cost too much, and pipes join relatives. */
static Pipe find_other_end(const ObjectQuery *query, const char *link)
{
    TaskStat stat = {};
    task_read_stat(query->pid, &stat);
    Relatives relatives = {};
    add_children(&relatives, query->tid);
    size_t children = relatives.count;
    add_children(&relatives, stat.parent);
    for (size_t i = 0; i < relatives.count; i++) {
        for (int fd = 0; fd <= 2 && relatives.pids[i] != query->pid; fd++) {
            g_autofree char *theirs = read_fd_link(relatives.pids[i], fd);
            g_autofree char *ours = read_fd_link(query->tid, fd);
            /* The same number in both is the same end, inherited. */
            if (g_strcmp0(theirs, link) == 0 && g_strcmp0(ours, link) != 0)
                return (Pipe){
                    name_process(i < children ? "pipe with child" : "pipe with", relatives.pids[i]),
                    relatives.pids[i]};
        }
    }
    return (Pipe){};
}

static WaitObject describe_pipe(Objects *objects, const ObjectQuery *query, const char *link)
{
    g_autofree char *key = g_strdup_printf("%d %s", query->pid, link);
    const Pipe *known = g_hash_table_lookup(objects->pipes, key);
    if (!known) {
        if (g_hash_table_size(objects->pipes) >= MAX_PIPES)
            g_hash_table_remove_all(objects->pipes);
        Pipe found = find_other_end(query, link);
        known = g_memdup2(&found, sizeof found);
        g_hash_table_insert(objects->pipes, g_steal_pointer(&key), (gpointer)known);
    }
    return (WaitObject){g_strdup(known->words ?: "pipe"), known->other};
}

static WaitObject describe_file_lock(Objects *objects, const ObjectQuery *query, int fd, char *path)
{
    if (clock_now_ns() < objects->locks_due_ns)
        return (WaitObject){path, 0, true};
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", query->tid, fd);
    g_autofree char *locks = nullptr;
    struct stat file;
    bool known =
        stat(link, &file) == 0 && g_file_get_contents("/proc/locks", &locks, nullptr, nullptr);
    objects->locks_due_ns = next_due_ns(start_ns);
    return (WaitObject){path, known ? file_lock_owner(locks, query->pid, file.st_ino) : 0};
}

static WaitObject describe_child(const ObjectQuery *query)
{
    Relatives children = {};
    add_children(&children, query->tid);
    /* The argument is of no use in another pid namespace, and an only child needs none. */
    pid_t asked = (pid_t)query->call->args[strcmp(query->name, "waitid") == 0];
    for (size_t i = 0; i < children.count; i++)
        if (children.count == 1 || children.pids[i] == asked)
            return (WaitObject){name_process("child", children.pids[i]), children.pids[i]};
    return (WaitObject){g_strdup("any child")};
}

static int descriptor_of(const ObjectQuery *query)
{
    static const char *const prefixes[] = {
        "read",      "write",     "pread",           "pwrite",         "recv",
        "send",      "accept",    "connect",         "fsync",          "fdatasync",
        "flock",     "fcntl",     "ioctl",           "getdents",       "splice",
        "ftruncate", "fallocate", "sync_file_range", "copy_file_range"};
    const uint64_t *args = query->call->args;
    struct pollfd only;
    if (g_str_has_suffix(query->name, "poll"))
        return args[1] == 1 && space_read(query->space, args[0], &only, sizeof only) ? only.fd : -1;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(query->name, prefixes[i]) && !strstr(query->name, "link"))
            return (int)args[0];
    return -1;
}

WaitObject objects_describe(Objects *objects, const ObjectQuery *query)
{
    static const char socket_link[] = "socket:[";
    if (strcmp(query->name, "wait4") == 0 || strcmp(query->name, "waitid") == 0)
        return describe_child(query);
    int fd = descriptor_of(query);
    g_autofree char *link = fd < 0 ? nullptr : read_fd_link(query->tid, fd);
    if (!link)
        return (WaitObject){};
    if (query->kind == WAIT_FILE_LOCK)
        return describe_file_lock(objects, query, fd, g_steal_pointer(&link));
    if (g_str_has_prefix(link, socket_link))
        return describe_socket(objects, query->tid,
                               GSIZE_TO_POINTER(strtoul(link + strlen(socket_link), nullptr, 10)));
    if (g_str_has_prefix(link, "pipe:["))
        return describe_pipe(objects, query, link);
    return (WaitObject){g_steal_pointer(&link)};
}
