#include "store/output_file.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "store/file.h"
#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Leaves room within NAME_MAX for ".XXXXXX" and SQLite's "-journal". */
enum { MAX_TEMPORARY_PREFIX_BYTES = 230 };

struct OutputFile {
    char *path;           /* as the user gave it */
    char *destination;    /* with symlinks resolved */
    char *temporary_path; /* nullptr if the destination is written directly */
    /* As of the open, and zero if absent. A trigger may run in another working directory. */
    struct stat directory_status, destination_status;
    OutputFlags flags;
    FILE *stream;
    Fd replaced_fd; /* holds LOCK_RANGE_REPLACE on an experiment that is to be replaced */
    bool is_input;  /* the command has read the destination */
    bool is_new;    /* OUTPUT_APPEND created the destination, and it is not yet committed */
};

static GSList *open_files; /* of OutputFile */
static GSList *input_fds;
static unsigned broken_pipe_count;

static bool fail_to_write(const OutputFile *file, GError **error)
{
    return fail(error, "cannot write %s: %s", file->path, g_strerror(errno));
}

static bool fail_as_input(const OutputFile *file, GError **error)
{
    return fail(error, "%s is also an input of this command; choose another name for the output",
                file->path);
}

static bool fail_as_existing(const OutputFile *file, GError **error)
{
    return fail(error, "%s already exists; choose another name%s", file->path,
                file->flags & OUTPUT_HAS_FORCE_OPTION ? ", or add --force to replace it" : "");
}

static bool is_destination(const OutputFile *file, int fd)
{
    struct stat input;
    return fstat(fd, &input) == 0 && S_ISREG(input.st_mode) &&
           stat_is_same_file(&input, &file->destination_status);
}

static bool has_same_destination(const OutputFile *first, const OutputFile *second)
{
    return g_str_equal(basename(first->destination), basename(second->destination)) &&
           stat_is_same_file(&first->directory_status, &second->directory_status);
}

static bool check_conflicts(const OutputFile *file, GError **error)
{
    for (const GSList *link = input_fds; link; link = link->next)
        if (is_destination(file, GPOINTER_TO_INT(link->data)))
            return fail_as_input(file, error);
    for (const GSList *link = open_files; link; link = link->next) {
        const OutputFile *other = link->data;
        if (other->stream && (other->temporary_path || file->temporary_path) &&
            has_same_destination(file, other))
            return fail(error, "%s is the destination of two outputs; choose another name",
                        file->path);
    }
    return true;
}

static bool lock_replaced_file(OutputFile *file, GError **error)
{
    fd_close(&file->replaced_fd);
    int fd = file->replaced_fd =
        open(file->destination, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return fail_to_write(file, error);
    lock_set_range(fd, LOCK_RANGE_REPLACE, F_RDLCK);
    return !(lock_is_range_held(fd, LOCK_RANGE_RESERVED) ||
             lock_is_range_held(fd, LOCK_RANGE_REPLACE)) ||
           fail(error,
                "%s is still being recorded or written; let that end, or choose another name for "
                "the output",
                file->path);
}

/* Runs again before the rename, since the destination may have changed in between. */
static bool check_destination(OutputFile *file, GError **error)
{
    struct stat status;
    if (lstat(file->flags & (OUTPUT_REPLACE | OUTPUT_APPEND) ? file->destination : file->path,
              &status) != 0)
        return errno == ENOENT || fail_to_write(file, error);
    if (!(file->flags & (OUTPUT_REPLACE | OUTPUT_APPEND)))
        return fail_as_existing(file, error);
    if (file->temporary_path && !S_ISREG(status.st_mode))
        return fail(error, "cannot replace %s: it is not a regular file", file->path);
    if (file->flags & OUTPUT_EXPERIMENT)
        return lock_replaced_file(file, error);
    if (experiment_is_at(file->destination))
        return fail(error,
                    "%s is an experiment, and a report would destroy it; choose another name",
                    file->path);
    if (!file->temporary_path)
        return !path_is_untrusted_entry(file->destination, &status) ||
               fail(error,
                    "cannot write %s: it belongs to another user (uid %u) in a shared "
                    "directory",
                    file->path, status.st_uid);
    /* rename() would replace a read-only file, or a program that is running. */
    g_auto(Fd) fd = open(file->destination, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return fd >= 0 || fail_to_write(file, error);
}

static char *make_temporary_template(const char *destination)
{
    const char *name = basename(destination);
    size_t length = (size_t)(name - destination) + MIN(strlen(name), MAX_TEMPORARY_PREFIX_BYTES);
    return g_strdup_printf("%.*s.XXXXXX", (int)length, destination);
}

/* A duplicate of one of dwell's own descriptors shares its offset, and may be a socket. */
static int open_procfs_link(const char *path)
{
    int fd = (int)strtol(basename(path), nullptr, 10);
    struct stat own, named;
    return fstat(fd, &own) == 0 && stat(path, &named) == 0 && stat_is_same_file(&own, &named)
               ? fcntl(fd, F_DUPFD_CLOEXEC, 0)
               : open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

static int open_descriptor(OutputFile *file, const struct stat *existing)
{
    if (file->temporary_path)
        return g_mkstemp_full(file->temporary_path, O_WRONLY | O_CLOEXEC, 0600);
    if (existing && S_ISLNK(existing->st_mode))
        return open_procfs_link(file->destination);
    int fd = open(file->destination,
                  O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW |
                      (existing ? 0 : O_CREAT | O_EXCL),
                  0600);
    file->is_new = fd >= 0 && !existing;
    return fd;
}

static bool open_stream(OutputFile *file, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(file->destination);
    stat(directory, &file->directory_status);
    stat(file->destination, &file->destination_status);
    struct stat status;
    bool exists = lstat(file->destination, &status) == 0;
    bool is_direct = (file->flags & OUTPUT_APPEND) ||
                     (exists && !S_ISREG(status.st_mode) && !(file->flags & OUTPUT_EXPERIMENT));
    file->temporary_path = is_direct ? nullptr : make_temporary_template(file->destination);
    bool is_allowed = check_conflicts(file, error) && check_destination(file, error);
    int fd = is_allowed ? open_descriptor(file, exists ? &status : nullptr) : -1;
    file->stream = fd >= 0 ? fdopen(fd, "w") : nullptr;
    if (file->stream)
        return true;
    if (is_allowed && exists && !is_direct)
        (void)fail(error, "cannot write %s: cannot create a temporary file in its directory: %s",
                   file->path, g_strerror(errno));
    else if (is_allowed)
        fail_to_write(file, error);
    if (fd < 0)
        output_file_keep_temporary(file); /* it was not created */
    fd_close(&fd);
    return false;
}

OutputFile *output_file_open(const char *path, OutputFlags flags, GError **error)
{
    g_autoptr(OutputFile) file = g_new(OutputFile, 1);
    *file = (OutputFile){.path = g_strdup(path), .flags = flags, .replaced_fd = -1};
    if (!*path) {
        (void)fail_usage(error, "the name of the output file is empty");
        return nullptr;
    }
    if (!(file->destination = path_resolve_for_writing(path, error)) || !open_stream(file, error))
        return nullptr;
    open_files = g_slist_prepend(open_files, file);
    return g_steal_pointer(&file);
}

FILE *output_file_get_stream(const OutputFile *file)
{
    return file->stream;
}

const char *output_file_get_temporary_path(const OutputFile *file)
{
    return file->temporary_path;
}

static bool close_stream(OutputFile *file, GError **error)
{
    FILE *stream = g_steal_pointer(&file->stream);
    /* stdio does not keep the errno of an earlier write, but another write fails the same way. */
    if (ferror(stream) && file->temporary_path)
        fputc('\n', stream);
    /* Some filesystems report a full disk only at fsync(), and the earlier file must outlive it. */
    bool needs_sync = file->temporary_path && access(file->destination, F_OK) == 0;
    bool is_written = output_flush(stream, file->path, error) &&
                      (!needs_sync || fsync(fileno(stream)) == 0 || fail_to_write(file, error));
    return fclose(stream) == 0 ? is_written : is_written && fail_to_write(file, error);
}

static bool rename_temporary(OutputFile *file, GError **error)
{
    int result = renameat2(AT_FDCWD, file->temporary_path, AT_FDCWD, file->destination,
                           file->flags & OUTPUT_REPLACE ? 0 : RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL) /* NFS lacks RENAME_NOREPLACE */
        result = rename(file->temporary_path, file->destination);
    if (result != 0)
        return errno == EEXIST ? fail_as_existing(file, error) : fail_to_write(file, error);
    if (file->flags & OUTPUT_EXPERIMENT)
        experiment_remove_journal(file->destination);
    g_clear_pointer(&file->temporary_path, g_free);
    return true;
}

bool output_file_commit(OutputFile *file, GError **error)
{
    if (file->is_input)
        return fail_as_input(file, error);
    if (!close_stream(file, error))
        return false;
    file->is_new = false;
    return !file->temporary_path ||
           (check_destination(file, error) && rename_temporary(file, error));
}

char *output_file_commit_beside(OutputFile *file)
{
    g_autofree char *original = file->destination;
    file->destination = experiment_find_free_path(original);
    file->flags &= ~OUTPUT_REPLACE;
    return rename_temporary(file, nullptr) ? g_strdup(file->destination)
                                           : g_steal_pointer(&file->temporary_path);
}

void output_file_keep_temporary(OutputFile *file)
{
    g_clear_pointer(&file->temporary_path, g_free);
}

void output_file_free(OutputFile *file)
{
    open_files = g_slist_remove(open_files, file);
    if (file->stream)
        fclose(file->stream);
    struct stat status;
    if (file->temporary_path)
        experiment_remove(file->temporary_path);
    else if (file->is_new && lstat(file->destination, &status) == 0 && status.st_size == 0)
        unlink(file->destination);
    fd_close(&file->replaced_fd);
    g_free(file->temporary_path);
    g_free(file->destination);
    g_free(file->path);
    g_free(file);
}

bool output_check_input(int fd, GError **error)
{
    for (const GSList *link = open_files; link; link = link->next) {
        OutputFile *file = link->data;
        if (is_destination(file, fd)) {
            file->is_input = true;
            return fail_as_input(file, error);
        }
    }
    return true;
}

void output_push_input(int fd)
{
    input_fds = g_slist_prepend(input_fds, GINT_TO_POINTER(fd));
}

void output_pop_input()
{
    input_fds = g_slist_delete_link(input_fds, input_fds);
}

bool output_flush(FILE *stream, const char *name, GError **error)
{
    if (fflush(stream) == 0 && !ferror(stream))
        return true;
    int cause = errno;
    clearerr(stream);
    if (!fd_is_broken_pipe(fileno(stream)))
        return fail(error, "cannot write %s: %s", name, g_strerror(cause ?: EIO));
    broken_pipe_count++;
    return true;
}

unsigned output_count_broken_pipes()
{
    return broken_pipe_count;
}
