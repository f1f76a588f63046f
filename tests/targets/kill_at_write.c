/*
 * Preloaded into dwell, this kills the collector in the third commit to x.dwell, after
 * KILL_AT_WRITE page writes. First it copies the file and its journal to `killed` and
 * `killed-journal`.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void copy_file(const char *from_path, const char *to_path)
{
    int from = open(from_path, O_RDONLY), to = open(to_path, O_WRONLY | O_CREAT, 0600);
    if (from < 0 || to < 0 || copy_file_range(from, nullptr, to, nullptr, 1 << 30, 0) <= 0)
        abort();
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
    static long commit_count, write_count;
    ssize_t result = syscall(SYS_pwrite64, fd, buffer, size, offset);
    struct stat written, experiment;
    const char *limit = getenv("KILL_AT_WRITE");
    if (!limit || fstat(fd, &written) != 0 || stat("x.dwell", &experiment) != 0 ||
        written.st_ino != experiment.st_ino)
        return result;
    commit_count += offset == 0; /* a commit writes page 1 last */
    if (commit_count >= 3 && offset != 0 && ++write_count == strtol(limit, nullptr, 10)) {
        copy_file("x.dwell", "killed");
        copy_file("x.dwell-journal", "killed-journal");
        raise(SIGKILL);
    }
    return result;
}
