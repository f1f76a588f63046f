#include "runtime/perf_map/follow.h"

#include "base/clock.h"

#include <sys/stat.h>

constexpr int64_t MAX_FILE_SIZE = INT64_C(4) << 30;
constexpr int MAX_TABLE_BYTES = 256 << 20;
/* Reading may hold the recorder up this long at once, and take a quarter of its time. */
constexpr int64_t MAX_STALL_NS = 250 * NS_PER_MS;
enum { READING_SHARE = 4 };
/* A file's time is that of the kernel's last tick. */
constexpr int64_t TICK_NS = 10 * NS_PER_MS;
/* On a busy machine that tick can be late, and no pid comes round again this soon. */
constexpr int64_t STALE_AFTER_NS = NS_PER_S;

void jit_file_init(JitFile *file, JitParser *parse)
{
    *file = (JitFile){parse, .fd = -1};
    jit_reader_init(&file->reader);
}

void jit_file_clear(JitFile *file)
{
    fd_close(&file->fd);
    jit_reader_clear(&file->reader);
}

static void start_over(JitFile *file, int fd)
{
    jit_reader_clear(&file->reader);
    *file = (JitFile){file->parse, .fd = fd, .debt_ns = file->debt_ns};
    jit_reader_init(&file->reader);
}

static int64_t modified_ns(const struct stat *status)
{
    return CLAMP(status->st_mtim.tv_sec, 0, INT64_MAX / NS_PER_S / 2) * NS_PER_S +
           status->st_mtim.tv_nsec;
}

/* The latest that it can have been written, by the samples' clock. */
static int64_t written_ns(const struct stat *status)
{
    int64_t age_ns = clock_read_ns(CLOCK_REALTIME) - modified_ns(status) - TICK_NS;
    return clock_now_ns() - MAX(age_ns, 0);
}

static void note_end(JitFile *file, const struct stat *status)
{
    uint64_t end = MIN(file->offset, (uint64_t)status->st_size);
    size_t size = MIN(end, sizeof file->last.bytes);
    file->last.offset = end - size;
    file->last.size = size;
    if (pread(file->fd, file->last.bytes, size, (off_t)file->last.offset) != (ssize_t)size)
        file->last.size = 0;
    file->size = (uint64_t)status->st_size;
    file->modified_ns = modified_ns(status);
}

static bool was_rewritten(const JitFile *file)
{
    char bytes[sizeof file->last.bytes];
    return pread(file->fd, bytes, file->last.size, (off_t)file->last.offset) !=
               (ssize_t)file->last.size ||
           memcmp(bytes, file->last.bytes, file->last.size) != 0;
}

void jit_file_adopt(JitFile *file, int fd, int64_t born_ns)
{
    struct stat status;
    fd_close(&file->fd);
    start_over(file, fd);
    if (fstat(fd, &status) == 0 && written_ns(&status) + STALE_AFTER_NS < born_ns) {
        file->offset = (uint64_t)status.st_size;
        note_end(file, &status);
    }
}

static void read_on(JitFile *file, uint64_t size, int64_t deadline_ns)
{
    g_autofree char *chunk = g_malloc(JIT_CHUNK_SIZE);
    JitReader *reader = &file->reader;
    file->is_behind = false;
    while (file->offset < size && !reader->is_broken && !file->is_behind) {
        ssize_t length =
            pread(file->fd, chunk, MIN(JIT_CHUNK_SIZE, size - file->offset), (off_t)file->offset);
        uint64_t taken = length > 0 ? file->parse(reader, chunk, (size_t)length) : 0;
        if (!taken)
            return;
        file->offset += taken;
        reader->is_broken |= reader->table.bytes > MAX_TABLE_BYTES;
        file->is_behind = file->offset < size && clock_now_ns() > deadline_ns;
    }
}

void jit_file_follow(JitFile *file, int64_t until_ns)
{
    struct stat status;
    if (file->fd < 0 || file->current_ns >= until_ns)
        return;
    int64_t now_ns = clock_now_ns();
    if ((file->is_behind && now_ns < file->debt_ns) || fstat(file->fd, &status) != 0)
        return;
    if (file->is_behind || (uint64_t)status.st_size != file->size ||
        modified_ns(&status) != file->modified_ns) {
        if (was_rewritten(file))
            start_over(file, file->fd);
        file->reader.is_broken |= status.st_size > MAX_FILE_SIZE;
        /* What is there at the first look counts as having always been. */
        file->reader.moment =
            (Moment){file->current_ns, file->current_ns ? written_ns(&status) : 0};
        read_on(file, (uint64_t)status.st_size, now_ns + MAX_STALL_NS);
        note_end(file, &status);
        file->debt_ns = now_ns + (clock_now_ns() - now_ns) * READING_SHARE;
    }
    file->current_ns = file->is_behind ? file->current_ns : now_ns;
}

JitFunction *jit_file_find(const JitFile *file, uint64_t address, int64_t at_ns)
{
    return file->is_behind || file->reader.is_broken
               ? nullptr
               : jit_table_find(&file->reader.table, address, at_ns);
}
