#include "base/path.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

enum { MAX_SYMLINKS = 40 };

static bool is_trusted_owner(uid_t owner)
{
    return owner == 0 || owner == geteuid();
}

static bool stat_parent(const char *path, struct stat *status)
{
    g_autofree char *directory = g_path_get_dirname(path);
    return stat(directory, status) == 0;
}

bool path_is_untrusted_entry(const char *path, const struct stat *status)
{
    struct stat parent;
    return !is_trusted_owner(status->st_uid) && stat_parent(path, &parent) &&
           (parent.st_mode & S_ISVTX) && (parent.st_mode & (S_IWOTH | S_IWGRP)) &&
           parent.st_uid != status->st_uid;
}

static bool is_in_procfs(const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct statfs filesystem;
    return statfs(directory, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* Whether `owner` owns the file at `path` or, if there is none, its directory. */
static bool owns_destination(uid_t owner, const char *path)
{
    struct stat status;
    return (stat(path, &status) == 0 || stat_parent(path, &status)) && status.st_uid == owner;
}

/* `directory` is "" or a resolved path that ends in a slash. Returns nullptr with `error` set. */
static char *resolve_components(const char *directory, const char *path, bool is_trailing,
                                unsigned *symlink_count, GError **error)
{
    g_autoptr(GString) resolved = g_string_new(*path == '/' ? "" : directory);
    while (*path) {
        size_t slash_count = strspn(path, "/"), length = strcspn(path + slash_count, "/");
        g_string_append_len(resolved, path, (gssize)slash_count);
        g_autofree char *parent = g_strdup(resolved->str);
        g_string_append_len(resolved, path + slash_count, (gssize)length);
        path += slash_count + length;
        struct stat link;
        if (lstat(resolved->str, &link) != 0 || !S_ISLNK(link.st_mode) ||
            is_in_procfs(resolved->str))
            continue;
        if (++*symlink_count > MAX_SYMLINKS) {
            (void)fail(error, "%s", g_strerror(ELOOP));
            return nullptr;
        }
        bool is_last = is_trailing && !*path;
        g_autofree char *text = g_file_read_link(resolved->str, error);
        g_autofree char *target =
            text ? resolve_components(parent, text, is_last, symlink_count, error) : nullptr;
        if (!target)
            return nullptr;
        if (path_is_untrusted_entry(resolved->str, &link) ||
            (is_last && !is_trusted_owner(link.st_uid) && !owns_destination(link.st_uid, target))) {
            (void)fail(error,
                       "the symlink %s belongs to another user (uid %u), and is not followed",
                       resolved->str, link.st_uid);
            return nullptr;
        }
        g_string_assign(resolved, target);
    }
    return g_strdup(resolved->str);
}

char *path_resolve_for_writing(const char *path, GError **error)
{
    char *resolved = resolve_components("", path, true, &(unsigned){0}, error);
    if (!resolved)
        g_prefix_error(error, "cannot write %s: ", path);
    return resolved;
}

bool path_is_same_file(const char *first, const char *second)
{
    struct stat first_status, second_status;
    return stat(first, &first_status) == 0 && stat(second, &second_status) == 0 &&
           stat_is_same_file(&first_status, &second_status);
}

char **path_remove_duplicates(char *const *paths)
{
    g_autoptr(GStrvBuilder) unique = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (; *paths; paths++) {
        struct stat status;
        if (stat(*paths, &status) == 0) {
            g_autofree char *inode = g_strdup_printf("%lu:%lu", status.st_dev, status.st_ino);
            const char *earlier = g_hash_table_lookup(seen, inode);
            if (earlier) {
                notice("%s is the same file as %s, and is read once", *paths, earlier);
                continue;
            }
            g_hash_table_insert(seen, g_steal_pointer(&inode), *paths);
        }
        g_strv_builder_add(unique, *paths);
    }
    return g_strv_builder_end(unique);
}
