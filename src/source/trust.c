#include "source/trust.h"

#include "base/error.h"

#include <string.h>

static char *real_path(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    return g_file_read_link(link, nullptr) ?: g_strdup("");
}

bool trust_check_name(int fd, const char *path, GError **error)
{
    /* Of compiled languages only: scripts and settings are where passwords are kept. */
    static const char pattern[] =
        "/[^/.][^/"
        "]*\\.(c|h|i|cc|hh|cp|[chit]pp|[chi]xx|[ch]\\+\\+|cppm|tcc|txx|inc|inl|ic|def|s|sx|asm|"
        "java|kt|scala|rs|go|zig|d|m|mm|cu|cuh|f|for|f\\d\\d|ad[abs]|pas|swift|nim|ml|hs|pyx|y|yy|"
        "l|ll|rl)\\z"
        "|/include/c\\+\\+/[^/]+/(\\w+/)*\\w+\\z";
    g_autofree char *real = real_path(fd);
    return g_regex_match_simple(pattern, real, G_REGEX_RAW | G_REGEX_CASELESS, 0) ||
           fail(error,
                "%s is not read, since it is not named like source code, or links to a file that "
                "is not; to allow it, give --source-map %s=FILE",
                path, path);
}

static bool is_public(int fd, const struct stat *file, const char *view)
{
    g_autofree char *real = real_path(fd);
    for (char *slash; (slash = strrchr(real, '/'));) {
        *slash = 0;
        g_autofree char *folder = g_strconcat(view, real, "/", nullptr);
        struct stat status;
        if (stat(folder, &status) != 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return file->st_mode & S_IROTH;
}

bool trust_check_access(int fd, const char *path, const Binary *binary, GError **error)
{
    struct stat file = {};
    const struct stat *program = &binary->file;
    if (fstat(fd, &file) == 0 && is_public(fd, &file, binary->image->root))
        return true;
    bool is_makers =
        (program->st_uid == 0 || program->st_uid == file.st_uid) && !(program->st_mode & S_IWOTH);
    bool is_more_private = program->st_mode & ~file.st_mode & (S_IRGRP | S_IROTH);
    g_autofree char *folder = g_path_get_dirname(path);
    return (is_makers && !is_more_private) ||
           fail(error,
                "%s is not read, since it is more private than %s, which names it; to allow it, "
                "give --source-map %s=%s",
                path, binary->image->path, folder, folder);
}
