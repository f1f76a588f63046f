#include "proc/process.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "proc/access.h"
#include "proc/task.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMM_LENGTH = 15, COMMAND_LINE_SIZE = 4096, MAX_CANDIDATES_SHOWN = 20 };
enum { EXEC_LOOKS = 30, EXEC_LOOK_US = 10000 };

static GArray *list_ids(const char *folder, long position)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    DIR *dir = opendir(folder);
    if (!dir)
        return ids;
    seekdir(dir, position);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    closedir(dir);
    return ids;
}

GArray *process_list()
{
    return list_ids("/proc", 0);
}

GArray *process_list_threads_from(pid_t pid, guint skipped)
{
    enum { DOT_ENTRIES = 2 };
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    return list_ids(folder, DOT_ENTRIES + (long)skipped);
}

GArray *process_list_threads(pid_t pid)
{
    return process_list_threads_from(pid, 0);
}

static bool is_alive(pid_t tid)
{
    TaskStat stat;
    return task_read_stat(tid, &stat) && !stat.exiting;
}

/* The directory has a link from each thread's, besides "." and its own name. */
guint process_count_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    struct stat directory;
    return stat(path, &directory) == 0 ? (guint)directory.st_nlink - 2 : 0;
}

pid_t process_live_thread(pid_t pid)
{
    if (is_alive(pid))
        return pid;
    g_autoptr(GArray) tids = process_list_threads(pid);
    for (guint i = 0; i < tids->len; i++)
        if (is_alive(g_array_index(tids, pid_t, i)))
            return g_array_index(tids, pid_t, i);
    return 0;
}

char *process_command_line(pid_t tid)
{
    char text[COMMAND_LINE_SIZE] = {};
    task_read_file(tid, "cmdline", text, sizeof text);
    size_t length = sizeof text - 1;
    while (length && !text[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return g_strdup(g_strchomp(text));
}

static bool runs_file_named(pid_t pid, const char *name)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *path = g_file_read_link(link, nullptr);
    return path && (strcmp(path, name) == 0 || strcmp((strrchr(path, '/') ?: "/") + 1, name) == 0);
}

static bool is_named(pid_t pid, const char *name)
{
    TaskStat stat;
    if (pid == getpid() || !task_read_stat(pid, &stat))
        return false;
    /* The kernel keeps only the start of a long name. */
    bool same = strlen(stat.name) == COMM_LENGTH ? strncmp(stat.name, name, COMM_LENGTH) == 0
                                                 : strcmp(stat.name, name) == 0;
    return (same || runs_file_named(pid, name)) && process_live_thread(pid);
}

static void keep_named(GArray *pids, const char *name)
{
    for (guint i = pids->len; i--;)
        if (!is_named(g_array_index(pids, pid_t, i), name))
            g_array_remove_index(pids, i);
}

static char *list_candidates(const GArray *pids)
{
    GString *list = g_string_new(nullptr);
    for (guint i = 0; i < MIN(pids->len, MAX_CANDIDATES_SHOWN); i++) {
        g_autofree char *command = process_command_line(g_array_index(pids, pid_t, i));
        g_autofree char *safe = text_printable(command);
        g_string_append_printf(list, "\n%7d  %.100s", g_array_index(pids, pid_t, i), safe);
    }
    g_string_append(list, pids->len > MAX_CANDIDATES_SHOWN ? "\n    ..." : "");
    return g_string_free(list, FALSE);
}

/* A main class or a script is only an argument, and to attach to whatever has it would be a guess.
 */
static bool fail_for_name(const char *name, GError **error)
{
    if (!task_read_stat(1, &(TaskStat){}))
        return fail(error,
                    "no process is named '%s', unless /proc hides it (the hidepid mount option); "
                    "run dwell with sudo",
                    name);
    g_autoptr(GArray) pids = process_list();
    for (guint i = pids->len; i--;) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autofree char *command = process_command_line(pid);
        if (!*name || !strstr(command, name) || pid == getpid() || pid == getppid())
            g_array_remove_index(pids, i);
    }
    g_autofree char *candidates = list_candidates(pids);
    return fail(error, "no process is named '%s'; `ps -e` lists the names%s%s", name,
                pids->len ? ". These have it in their command lines:" : "", candidates);
}

static bool find_by_name(const char *name, pid_t *pid, GError **error)
{
    g_autoptr(GArray) pids = process_list();
    keep_named(pids, name);
    /* A child has its parent's name until it execs, as one of popen's is about to. */
    for (int i = 0; i < EXEC_LOOKS && pids->len > 1; i++) {
        g_usleep(EXEC_LOOK_US);
        keep_named(pids, name);
    }
    if (pids->len == 0)
        return fail_for_name(name, error);
    *pid = g_array_index(pids, pid_t, 0);
    if (pids->len == 1)
        return true;
    g_autofree char *candidates = list_candidates(pids);
    return fail(error, "%u processes are named '%s'; give the pid of one:%s", pids->len, name,
                candidates);
}

bool process_find(const char *pid_or_name, pid_t *pid, GError **error)
{
    if (!access_check_proc(error))
        return false;
    if (!*pid_or_name || pid_or_name[strspn(pid_or_name, "0123456789")])
        return find_by_name(pid_or_name, pid, error);
    int64_t id = 0;
    if (!integer_parse(pid_or_name, 0, INT32_MAX, "a pid", &id, error))
        return false;
    TaskStatus status;
    *pid = task_read_status((pid_t)id, &status) ? status.process : (pid_t)id;
    return true;
}
