#include "trace/stop_effect.h"

#include "proc/async_io.h"
#include "proc/descriptor.h"
#include "proc/task.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

constexpr int64_t MAX_RW_COUNT = 0x7ffff000;
constexpr int64_t PIPE_CAPACITY = 65536;

/* struct msghdr and struct iovec, counted in the target's words. */
enum { MSG_IOV = 2, MSG_IOVLEN, IOVEC_WORDS = 2 };

/* Where a call's arguments give the result that it has if nothing interrupts it. */
typedef enum {
    SIZE_NONE,
    SIZE_COUNT,   /* argument `size_index` is the count */
    SIZE_VECTOR,  /* argument `size_index` is the length of the iovec array before it */
    SIZE_MESSAGE, /* argument `size_index` points at a msghdr */
} SizeKind;

typedef struct CallRule CallRule;

typedef struct {
    CallContext context; /* with multiplexed arguments fetched */
    const CallRule *rule;
    bool is_blocked;
    int64_t result; /* for a prediction it is 1, the smallest short count */
} Transfer;

struct CallRule {
    const char *name;
    StopEffect (*get_effect)(const Transfer *transfer);
    SizeKind size_kind;
    int size_index, flags_index; /* of arguments; a `flags_index` of 0 means no MSG_ flags */
};

static bool read_words(const CallContext *context, uint64_t address, uint64_t *words, size_t count)
{
    size_t word_size = context->abi->word_size, size = count * word_size;
    if (memory_read(context->memory, context->tid, address, words, size) != size)
        return false;
    /* Widened in place, last first, so that none is overwritten before it is read. */
    for (size_t i = count; i--;) {
        uint64_t word = 0;
        memcpy(&word, (char *)words + i * word_size, word_size);
        words[i] = word;
    }
    return true;
}

static int64_t sum_vector(const CallContext *context, uint64_t address, uint64_t length)
{
    uint64_t words[IOV_MAX * IOVEC_WORDS];
    int64_t size = 0;
    if (length <= IOV_MAX && read_words(context, address, words, length * IOVEC_WORDS))
        for (uint64_t i = 0; i < length; i++)
            size += (int64_t)MIN(words[i * IOVEC_WORDS + 1], MAX_RW_COUNT);
    return MIN(size, MAX_RW_COUNT);
}

static int64_t get_full_result(const Transfer *transfer)
{
    const CallContext *context = &transfer->context;
    const uint64_t *size = &context->call.args[transfer->rule->size_index];
    uint64_t header[MSG_IOVLEN + 1];
    switch (transfer->rule->size_kind) {
    case SIZE_VECTOR:
        return sum_vector(context, size[-1], (uint32_t)*size);
    case SIZE_MESSAGE:
        return read_words(context, *size, header, G_N_ELEMENTS(header))
                   ? sum_vector(context, header[MSG_IOV], header[MSG_IOVLEN])
                   : 0;
    default:
        return (int64_t)MIN(*size, MAX_RW_COUNT);
    }
}

static int get_fd(const Transfer *transfer)
{
    return (int)transfer->context.call.args[0];
}

static uint64_t get_flags(const Transfer *transfer)
{
    int index = transfer->rule->flags_index;
    return index ? transfer->context.call.args[index] : 0;
}

static bool is_in_interruptible_sleep(const Transfer *transfer)
{
    TaskStat stat;
    return transfer->is_blocked && task_read_stat(transfer->context.tid, &stat) &&
           stat.state == 'S';
}

/* A non-blocking call can sleep too, on a kernel lock. A blocked one may have lost its `fd`. */
static bool can_block(const Transfer *transfer, int fd)
{
    return !(get_flags(transfer) & MSG_DONTWAIT) &&
           (descriptor_blocks(transfer->context.tid, fd) || is_in_interruptible_sleep(transfer));
}

static StopEffect truncate_if(bool condition)
{
    return condition ? EFFECT_TRUNCATE : EFFECT_NONE;
}

static StopEffect get_output_effect(const Transfer *transfer, int fd)
{
    const CallContext *context = &transfer->context;
    DescriptorKind kind = descriptor_kind(context->tid, fd);
    /* A write to a file ignores signals, unless it waits for a FUSE server. */
    if (kind == DESCRIPTOR_FILE)
        return truncate_if(is_in_interruptible_sleep(transfer));
    if (!can_block(transfer, fd))
        return EFFECT_NONE;
    /*
     * An atomic write restarts by descriptor number, which another thread may have reassigned
     * during the wait.
     */
    return truncate_if(context->is_multithreaded || kind != DESCRIPTOR_PIPE ||
                       get_full_result(transfer) > PIPE_BUF);
}

static StopEffect get_write_effect(const Transfer *transfer)
{
    return get_output_effect(transfer, get_fd(transfer));
}

static StopEffect get_pwritev2_effect(const Transfer *transfer)
{
    return transfer->context.call.args[5] & RWF_NOWAIT ? EFFECT_NONE : get_write_effect(transfer);
}

/* Into a pipe, sendfile and splice move what fits and return, with or without a stop. */
static StopEffect get_copy_effect(const Transfer *transfer, int fd)
{
    DescriptorKind kind = descriptor_kind(transfer->context.tid, fd);
    return truncate_if(kind == DESCRIPTOR_FILE ||
                       (kind != DESCRIPTOR_PIPE && can_block(transfer, fd)));
}

static StopEffect get_sendfile_effect(const Transfer *transfer)
{
    return get_copy_effect(transfer, get_fd(transfer));
}

static StopEffect get_splice_effect(const Transfer *transfer)
{
    return get_copy_effect(transfer, (int)transfer->context.call.args[2]);
}

static StopEffect get_receive_effect(const Transfer *transfer)
{
    if (!can_block(transfer, get_fd(transfer)))
        return EFFECT_NONE;
    SocketOptions socket = descriptor_read_socket_options(transfer->context.pid, get_fd(transfer));
    if (socket.is_stream && transfer->result < get_full_result(transfer) &&
        (get_flags(transfer) & MSG_WAITALL || transfer->result < socket.low_water_bytes))
        return EFFECT_TRUNCATE;
    return transfer->is_blocked && socket.has_receive_timeout ? EFFECT_EINTR : EFFECT_NONE;
}

static StopEffect get_terminal_read_effect(const Transfer *transfer)
{
    struct termios modes;
    return truncate_if(can_block(transfer, get_fd(transfer)) &&
                       descriptor_terminal_modes(transfer->context.pid, get_fd(transfer), &modes) &&
                       !(modes.c_lflag & ICANON) &&
                       transfer->result < MIN(modes.c_cc[VMIN], get_full_result(transfer)));
}

static StopEffect get_read_effect(const Transfer *transfer)
{
    switch (descriptor_kind(transfer->context.tid, get_fd(transfer))) {
    case DESCRIPTOR_SOCKET:
        return get_receive_effect(transfer);
    case DESCRIPTOR_TERMINAL:
        return get_terminal_read_effect(transfer);
    case DESCRIPTOR_ENDLESS:
        return EFFECT_RETRY;
    default:
        return EFFECT_NONE;
    }
}

static StopEffect get_recvmmsg_effect(const Transfer *transfer)
{
    bool waits_for_more =
        transfer->result < get_full_result(transfer) && !(get_flags(transfer) & MSG_WAITFORONE);
    if (waits_for_more)
        return truncate_if(can_block(transfer, get_fd(transfer)));
    return transfer->is_blocked ? EFFECT_EINTR : EFFECT_NONE;
}

static StopEffect get_accept_effect(const Transfer *transfer)
{
    SocketOptions socket = descriptor_read_socket_options(transfer->context.pid, get_fd(transfer));
    return socket.has_receive_timeout ? EFFECT_EINTR : EFFECT_NONE;
}

/* A restarted connect that then times out fails with EALREADY instead of EINPROGRESS. */
static StopEffect get_connect_effect(const Transfer *transfer)
{
    return truncate_if(
        descriptor_read_socket_options(transfer->context.pid, get_fd(transfer)).has_send_timeout);
}

/* A close that sleeps interruptibly lingers on a socket, unless a FUSE server flushes a file. */
static StopEffect get_close_effect(const Transfer *transfer)
{
    char channel[TASK_CHANNEL_SIZE];
    return truncate_if(task_read_file(transfer->context.tid, "wchan", channel, sizeof channel) &&
                       !strstr(channel, "request") && !strstr(channel, "fuse") &&
                       is_in_interruptible_sleep(transfer));
}

static StopEffect get_events_effect(const Transfer *transfer)
{
    return transfer->result < get_full_result(transfer) ? EFFECT_TRUNCATE : EFFECT_EINTR;
}

/* Once it has submitted a request or has a completion, an interrupted wait reports success. */
static StopEffect get_ring_effect(const Transfer *transfer)
{
    const uint64_t *args = transfer->context.call.args;
    uint32_t to_submit = (uint32_t)args[1];
    uint32_t min_complete = args[3] & IORING_ENTER_GETEVENTS ? (uint32_t)args[2] : 0;
    if (min_complete <= (to_submit ? 0 : 1))
        return transfer->is_blocked ? EFFECT_EINTR : EFFECT_NONE;
    if (transfer->is_blocked || transfer->context.has_sqpoll)
        return EFFECT_TRUNCATE;
    return truncate_if(transfer->result == to_submit &&
                       async_io_count_completions(transfer->context.tid, get_fd(transfer)) <
                           min_complete);
}

static StopEffect get_eintr_effect(const Transfer *transfer)
{
    return EFFECT_EINTR;
}

static StopEffect get_retry_effect(const Transfer *transfer)
{
    return EFFECT_RETRY;
}

static StopEffect get_truncate_effect(const Transfer *transfer)
{
    return EFFECT_TRUNCATE;
}

/* The kernel restarts every other call by itself. */
static const CallRule rules[] = {
    {"read", get_read_effect, SIZE_COUNT, 2},
    {"write", get_write_effect, SIZE_COUNT, 2},
    {"pread64", get_read_effect, SIZE_COUNT, 2},
    {"pwrite64", get_write_effect, SIZE_COUNT, 2},
    {"readv", get_read_effect, SIZE_VECTOR, 2},
    {"writev", get_write_effect, SIZE_VECTOR, 2},
    {"preadv", get_read_effect, SIZE_VECTOR, 2},
    {"pwritev", get_write_effect, SIZE_VECTOR, 2},
    {"preadv2", get_read_effect, SIZE_VECTOR, 2},
    {"pwritev2", get_pwritev2_effect, SIZE_VECTOR, 2},
    {"send", get_write_effect, SIZE_COUNT, 2, 3},
    {"sendto", get_write_effect, SIZE_COUNT, 2, 3},
    {"sendmsg", get_write_effect, SIZE_MESSAGE, 1, 2},
    {"sendmmsg", get_write_effect, SIZE_COUNT, 2, 3},
    {"recv", get_receive_effect, SIZE_COUNT, 2, 3},
    {"recvfrom", get_receive_effect, SIZE_COUNT, 2, 3},
    {"recvmsg", get_receive_effect, SIZE_MESSAGE, 1, 2},
    {"recvmmsg", get_recvmmsg_effect, SIZE_COUNT, 2, 3},
    {"sendfile", get_sendfile_effect, SIZE_COUNT, 3},
    {"splice", get_splice_effect, SIZE_COUNT, 4},
    {"copy_file_range", get_truncate_effect, SIZE_COUNT, 4},
    {"getdents", get_truncate_effect, SIZE_COUNT, 2},
    {"getdents64", get_truncate_effect, SIZE_COUNT, 2},
    {"getrandom", get_retry_effect, SIZE_COUNT, 1},
    {"io_getevents", get_events_effect, SIZE_COUNT, 1},
    {"io_pgetevents", get_events_effect, SIZE_COUNT, 1},
    {"io_uring_enter", get_ring_effect},
    {"accept", get_accept_effect},
    {"accept4", get_accept_effect},
    {"connect", get_connect_effect},
    {"close", get_close_effect},
    {"close_range", get_close_effect},
    {"dup2", get_close_effect},
    {"dup3", get_close_effect},
    {"epoll_wait", get_eintr_effect},
    {"epoll_pwait", get_eintr_effect},
    {"epoll_pwait2", get_eintr_effect},
    {"semop", get_eintr_effect},
    {"semtimedop", get_eintr_effect},
    {"ipc", get_eintr_effect},
    {"rt_sigtimedwait", get_eintr_effect},
    {"ioctl", get_eintr_effect},
};

static const CallRule *find_rule(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(rules); i++)
        if (strcmp(name, rules[i].name) == 0)
            return &rules[i];
    return nullptr;
}

static bool init_transfer(Transfer *transfer, const CallContext *context, bool is_blocked,
                          int64_t result)
{
    *transfer = (Transfer){.context = *context,
                           .rule = find_rule(abi_syscall_name(context->abi, &context->call)),
                           .is_blocked = is_blocked,
                           .result = result};
    return transfer->rule && (!abi_syscall_is_multiplexed(context->abi, &context->call) ||
                              read_words(context, context->call.args[1],
                                         transfer->context.call.args, SYSCALL_ARG_COUNT));
}

bool stop_effect_is_possible(const char *name)
{
    return find_rule(name) != nullptr;
}

uint32_t stop_effect_get_variant(const Abi *abi, const Syscall *call)
{
    enum { FLAG_BITS = 4 };
    const CallRule *rule = find_rule(abi_syscall_name(abi, call));
    uint32_t variant = (uint32_t)call->number << FLAG_BITS;
    if (!rule || abi_syscall_is_multiplexed(abi, call))
        return variant;
    if (rule->get_effect == get_ring_effect)
        return variant | (call->args[1] > 0) << 2 | (uint32_t)MIN(call->args[2], 2);
    uint64_t flags = rule->flags_index ? call->args[rule->flags_index] : 0;
    uint64_t count = rule->size_kind == SIZE_COUNT ? call->args[rule->size_index] : 0;
    return variant | !!(flags & MSG_WAITALL) << 3 | !!(flags & MSG_DONTWAIT) << 2 |
           (count > PIPE_BUF) << 1 | (count > 1);
}

StopEffect stop_effect_predict(const CallContext *context, bool is_blocked)
{
    Transfer transfer;
    if (!init_transfer(&transfer, context, is_blocked, 1))
        return EFFECT_NONE;
    /* Without a wait as evidence, the arguments must imply one. Most writes fit into the buffer. */
    bool is_write = transfer.rule->get_effect == get_write_effect;
    if (!is_blocked && (transfer.rule->size_kind == SIZE_NONE ||
                        get_full_result(&transfer) <= (is_write ? PIPE_CAPACITY : 1)))
        return EFFECT_NONE;
    return transfer.rule->get_effect(&transfer);
}

bool stop_effect_is_short_result(const CallContext *context, int64_t result)
{
    Transfer transfer;
    if (result < 0 || !init_transfer(&transfer, context, false, result))
        return false;
    if (transfer.rule->size_kind == SIZE_NONE)
        return transfer.rule->get_effect == get_ring_effect;
    return result > 0 && result < get_full_result(&transfer);
}

StopEffect stop_effect_assess(const CallContext *context, int64_t result)
{
    Transfer transfer;
    return init_transfer(&transfer, context, false, result) ? transfer.rule->get_effect(&transfer)
                                                            : EFFECT_NONE;
}
