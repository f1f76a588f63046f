#include "proc/cgroup.h"

#include <string.h>

GStrv cgroup_folders(pid_t pid, const char *controller, bool *is_version_1)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
    g_autofree char *text = nullptr;
    g_file_get_contents(path, &text, nullptr, nullptr);
    *is_version_1 = false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) fields = g_strsplit(line, ":", 3);
        if (g_strv_length(fields) != 3 || strstr(fields[2], "/.."))
            continue;
        /* Version 1 names its controllers, and comes first. */
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        *is_version_1 = g_strv_contains((const char *const *)controllers, controller);
        if (*controllers && !*is_version_1)
            continue;
        for (char *cut = strchr(fields[2], '\0'); cut; cut = strrchr(fields[2], '/')) {
            *cut = '\0';
            g_autofree char *folder = g_build_filename(
                "/sys/fs/cgroup", *is_version_1 ? controller : "", fields[2], nullptr);
            g_strv_builder_add(folders, folder);
        }
        break;
    }
    return g_strv_builder_end(folders);
}

int64_t number_in_file(const char *folder, const char *file, const char *key)
{
    g_autofree char *path = g_build_filename(folder, file, nullptr);
    g_autofree char *text = nullptr;
    const char *found =
        g_file_get_contents(path, &text, nullptr, nullptr) ? strstr(text, key) : nullptr;
    char *end = nullptr;
    int64_t number = found ? g_ascii_strtoll(found + strlen(key), &end, 10) : -1;
    return found && end > found + strlen(key) ? number : -1;
}
