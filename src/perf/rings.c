#include "perf/rings.h"

#include "arch/perf.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/hash.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

/* The least is what every user may lock on each CPU. */
enum { LEAST_BYTES = 512 << 10, MOST_BYTES_IN_ALL = 128 << 20 };

typedef struct {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    uint8_t *data;
    uint64_t size, head, tail;
    int64_t next_ns; /* of the sample at the tail; INT64_MAX if there is none */
} CpuRing;

struct PerfRings {
    GArray *rings;
    GHashTable *counters; /* id -> PerfCounter */
    int ready;
    int64_t lost;
    uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* for one that straddles the end */
};

int perf_open(PerfAttributes *attributes, pid_t tid, int cpu)
{
    attributes->size = sizeof *attributes;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_may_watch_cpus()
{
    g_auto(Fd) fd = perf_open(
        &(PerfAttributes){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1},
        -1, 0);
    return fd >= 0;
}

bool perf_fail(const PerfAttributes *attributes, int cause, GError **error)
{
    g_autofree char *paranoia = nullptr;
    g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &paranoia, nullptr, nullptr);
    if (!paranoia)
        return fail(error, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
    if (cause == EACCES || cause == EPERM)
        return fail(
            error,
            "kernel.perf_event_paranoid is %s, and this needs %d or less, or CAP_PERFMON (sudo)%s",
            g_strchomp(paranoia), attributes->exclude_kernel ? 2 : 1,
            cause == EPERM ? "; a container's seccomp profile may forbid it too" : "");
    if (cause == EMFILE)
        return fail(error, "it takes a descriptor for each thread on each CPU, which is more than "
                           "`ulimit -Hn` allows");
    if (cause == ENOSPC)
        return fail(error, "the processor has no hardware breakpoint left; it has four or so, and "
                           "root needs none");
    if (!perf_is_hardware(attributes))
        return fail(error, "the kernel refuses it: %s", g_strerror(cause));
    g_auto(Fd) cycles = perf_open(
        &(PerfAttributes){.type = PERF_TYPE_HARDWARE, .exclude_kernel = 1, .disabled = 1}, 0, -1);
    return cycles < 0
               ? fail(error,
                      "this machine has no hardware counters (no PMU, as in many virtual machines)")
               : fail(error, "this processor cannot sample that event (%s)", g_strerror(cause));
}

static CpuRing *ring_at(const PerfRings *rings, guint index)
{
    return &g_array_index(rings->rings, CpuRing, index);
}

static void ring_clear(gpointer data)
{
    CpuRing *ring = data;
    munmap(ring->control, (size_t)(ring->data - (uint8_t *)ring->control) + ring->size);
    close(ring->fd);
}

/* Each belongs to an event that counts nothing, so that it outlasts the counters. */
static bool add_rings(PerfRings *rings, size_t size, GError **error)
{
    size_t page = (size_t)getpagesize();
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        PerfAttributes nothing = {.type = PERF_TYPE_SOFTWARE,
                                  .config = PERF_COUNT_SW_DUMMY,
                                  .exclude_kernel = 1,
                                  .disabled = 1,
                                  .watermark = 1,
                                  .wakeup_watermark = (uint32_t)size / 8};
        g_auto(Fd) fd = perf_open(&nothing, 0, cpu);
        if (fd < 0 && (errno == ENODEV || errno == EINVAL) && cpu > 0)
            continue;
        if (fd < 0)
            return perf_fail(&nothing, errno, error);
        uint8_t *mapped = mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (mapped == MAP_FAILED) {
            g_array_set_size(rings->rings, 0);
            return size > LEAST_BYTES
                       ? add_rings(rings, size / 2, error)
                       : fail(error, "its buffers need more locked memory than `ulimit -l` and "
                                     "kernel.perf_event_mlock_kb allow");
        }
        epoll_ctl(rings->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN});
        g_array_append_vals(
            rings->rings, &(CpuRing){cpu, g_steal_fd(&fd), (void *)mapped, mapped + page, size}, 1);
    }
    return true;
}

PerfRings *perf_rings_new(size_t size, GError **error)
{
    PerfRings *rings = g_new0(PerfRings, 1);
    rings->rings = g_array_new(FALSE, FALSE, sizeof(CpuRing));
    g_array_set_clear_func(rings->rings, ring_clear);
    rings->counters = g_hash_table_new(hash_wide_key, nullptr);
    rings->ready = epoll_create1(EPOLL_CLOEXEC);
    while (size > LEAST_BYTES && size * (size_t)sysconf(_SC_NPROCESSORS_CONF) > MOST_BYTES_IN_ALL)
        size /= 2;
    if (!add_rings(rings, size, error))
        g_clear_pointer(&rings, perf_rings_free);
    return rings;
}

void perf_rings_free(PerfRings *rings)
{
    g_array_unref(rings->rings);
    g_hash_table_unref(rings->counters);
    close(rings->ready);
    g_free(rings);
}

int perf_rings_fd(const PerfRings *rings)
{
    return rings->ready;
}

guint perf_rings_count(const PerfRings *rings)
{
    return rings->rings->len;
}

int perf_rings_cpu(const PerfRings *rings, guint ring)
{
    return ring_at(rings, ring)->cpu;
}

bool perf_rings_connect(PerfRings *rings, guint ring, int fd, uint64_t id, PerfCounter *counter)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_at(rings, ring)->fd) == 0 &&
           g_hash_table_insert(rings->counters, GSIZE_TO_POINTER(id), counter);
}

void perf_rings_disconnect(PerfRings *rings, uint64_t id)
{
    g_hash_table_remove(rings->counters, GSIZE_TO_POINTER(id));
}

int64_t perf_rings_take_lost(PerfRings *rings)
{
    int64_t lost = rings->lost;
    rings->lost = 0;
    return lost;
}

typedef struct {
    const uint8_t *next; /* nullptr once something has been missing */
    size_t left;
} Fields;

static const void *take(Fields *fields, uint64_t size)
{
    const uint8_t *start = size <= fields->left ? fields->next : nullptr;
    *fields = start ? (Fields){start + size, fields->left - size} : (Fields){};
    return start;
}

static uint64_t take_number(Fields *fields, size_t size)
{
    uint64_t number = 0;
    const void *start = take(fields, size);
    if (start)
        memcpy(&number, start, size);
    return number;
}

bool perf_sample_parse(const PerfAttributes *attributes, const uint8_t *record, size_t size,
                       PerfSample *sample)
{
    Fields fields = {record, size};
    take(&fields, sizeof(uint64_t));
    *sample = (PerfSample){.pid = (pid_t)take_number(&fields, sizeof(uint32_t))};
    sample->tid = (pid_t)take_number(&fields, sizeof(uint32_t));
    sample->at_ns = (int64_t)take_number(&fields, sizeof(uint64_t));
    sample->period = attributes->sample_type & PERF_SAMPLE_PERIOD
                         ? take_number(&fields, sizeof(uint64_t))
                         : attributes->sample_period;
    if (attributes->sample_type & PERF_SAMPLE_CALLCHAIN) {
        sample->kernel_depth = (uint16_t)take_number(&fields, sizeof(uint64_t));
        sample->kernel_frames = take(&fields, sample->kernel_depth * sizeof(uint64_t));
    }
    if (attributes->sample_type & PERF_SAMPLE_RAW) {
        sample->raw_size = take_number(&fields, sizeof(uint32_t));
        sample->raw = take(&fields, sample->raw_size);
    }
    uint64_t abi = attributes->sample_type & PERF_SAMPLE_REGS_USER
                       ? take_number(&fields, sizeof(uint64_t))
                       : 0;
    const uint64_t *values =
        abi ? take(&fields, (size_t)__builtin_popcountll(perf_register_mask) * sizeof *values)
            : nullptr;
    if (values) {
        sample->abi = abi == PERF_SAMPLE_REGS_ABI_32 ? &abi_compat : &abi_native;
        perf_registers(sample->abi, values, &sample->registers);
        uint64_t room = take_number(&fields, sizeof(uint64_t));
        const uint8_t *bytes = take(&fields, room);
        uint64_t copied = room ? take_number(&fields, sizeof(uint64_t)) : 0;
        sample->stack =
            (StackPart){sample->registers.value[sample->abi->sp], MIN(room, copied), bytes};
    }
    return fields.next != nullptr;
}

/* Records are whole words, so no word straddles the end. */
static uint64_t word_at(const CpuRing *ring, size_t index)
{
    return *(const uint64_t *)(ring->data +
                               ((ring->tail + index * sizeof(uint64_t)) & (ring->size - 1)));
}

static const struct perf_event_header *header_at(const CpuRing *ring)
{
    return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

static void seek_sample(PerfRings *rings, CpuRing *ring)
{
    enum { LOST_COUNT = 2, SAMPLE_TIME = 3 };
    for (; ring->tail < ring->head && header_at(ring)->type != PERF_RECORD_SAMPLE;
         ring->tail += MAX(header_at(ring)->size, sizeof(uint64_t)))
        rings->lost +=
            header_at(ring)->type == PERF_RECORD_LOST ? (int64_t)word_at(ring, LOST_COUNT) : 0;
    ring->next_ns = ring->tail < ring->head ? (int64_t)word_at(ring, SAMPLE_TIME) : INT64_MAX;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static void visit_sample(PerfRings *rings, const CpuRing *ring)
{
    const struct perf_event_header *header = header_at(ring);
    const PerfCounter *counter =
        g_hash_table_lookup(rings->counters, GSIZE_TO_POINTER(word_at(ring, 1)));
    const uint8_t *record = (const uint8_t *)header;
    size_t to_end = (size_t)(ring->data + ring->size - record);
    if (header->size > to_end) {
        record = memcpy(rings->record, record, to_end);
        memcpy((uint8_t *)rings->record + to_end, ring->data, header->size - to_end);
    }
    PerfSample sample;
    if (!counter || !perf_sample_parse(&counter->attributes, record + sizeof *header,
                                       header->size - sizeof *header, &sample))
        return;
    sample.is_in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    counter->visit(&sample, counter->data);
}

void perf_rings_drain(PerfRings *rings, int64_t until_ns)
{
    for (guint i = 0; i < rings->rings->len; i++) {
        ring_at(rings, i)->head =
            __atomic_load_n(&ring_at(rings, i)->control->data_head, __ATOMIC_ACQUIRE);
        seek_sample(rings, ring_at(rings, i));
    }
    for (;;) {
        CpuRing *earliest = ring_at(rings, 0);
        for (guint i = 1; i < rings->rings->len; i++)
            earliest =
                ring_at(rings, i)->next_ns < earliest->next_ns ? ring_at(rings, i) : earliest;
        if (earliest->next_ns == INT64_MAX || earliest->next_ns > until_ns)
            return;
        visit_sample(rings, earliest);
        earliest->tail += header_at(earliest)->size;
        seek_sample(rings, earliest);
    }
}
