#include "proc/async_io.h"

#include "proc/cgroup.h"
#include "proc/descriptor.h"
#include "proc/maps.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 1024, RING_INFO_SIZE = 1 << 16 };

static const char ring_path[] = "anon_inode:[io_uring]";

/* Older kernels list a registered file by its base name, and newer ones by its path. */
static bool is_device_path(const char *path)
{
    static const char *const names[] = {"urandom", "random", "zero", "full", nullptr};
    const char *slash = strrchr(path, '/');
    return g_strv_contains(names, slash ? slash + 1 : path);
}

static int64_t parse_ring_field(const char *info, const char *key)
{
    const char *line = strstr(info, key);
    return line ? strtoll(line + strlen(key), nullptr, 10) : -1;
}

/* The kernel omits the list of files while the ring is locked, as it is during such a read. */
static bool may_have_registered_device(pid_t tid, int ring_fd)
{
    g_autofree char *info = g_malloc(RING_INFO_SIZE);
    descriptor_read_info(tid, ring_fd, info, RING_INFO_SIZE);
    int64_t file_count = parse_ring_field(info, "\nUserFiles:");
    if (file_count <= 0)
        return file_count < 0;
    char *rest = strstr(info, "\nUserFiles:") + 1;
    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n")) && !g_str_has_prefix(line, "UserBufs:");) {
        const char *separator = strstr(line, ": ");
        if (separator && is_device_path(separator + strlen(": ")))
            return true;
    }
    return false;
}

static bool has_aio_context(pid_t tid)
{
    /* On most machines no process has one, and the maps need not be read. */
    g_autoptr(Maps) maps = number_in_file("/proc/sys/fs", "aio-nr", "") ? maps_read(tid) : nullptr;
    for (guint i = 0; maps && i < maps->mappings->len; i++)
        if (strcmp(g_array_index(maps->mappings, Mapping, i).path, "/[aio]") == 0)
            return true;
    return false;
}

bool async_io_may_read_device(pid_t tid, bool has_sqpoll)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    int directory_fd = dirfd(directory);
    bool has_ring = false, has_device = false;
    const struct dirent *entry = nullptr;
    for (int count = 0;
         directory_fd >= 0 && count < MAX_DESCRIPTORS && (entry = readdir(directory)); count++) {
        ssize_t length = readlinkat(directory_fd, entry->d_name, path, sizeof path - 1);
        path[MAX(length, 0)] = '\0';
        bool is_ring = strcmp(path, ring_path) == 0;
        has_ring |= is_ring;
        int fd = (int)strtol(entry->d_name, nullptr, 10);
        has_device |=
            is_ring ? !has_sqpoll && may_have_registered_device(tid, fd) : is_device_path(path);
    }
    closedir(directory);
    return has_device && (has_ring || has_aio_context(tid));
}

int64_t async_io_count_completions(pid_t tid, int ring_fd)
{
    char info[512];
    descriptor_read_info(tid, ring_fd, info, sizeof info);
    int64_t head = parse_ring_field(info, "\nCqHead:"), tail = parse_ring_field(info, "\nCqTail:");
    return head < 0 || tail < 0 ? -1 : (int64_t)(uint32_t)(tail - head);
}
