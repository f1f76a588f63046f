/* Calls that a stop would cut short. Every byte that arrives is checked against its position. */
#include "torture.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { PERIOD = 251, MOST = 1 << 19, PIECES = 5, MESSAGES = 40, VMIN_BYTES = 40 };

static char pattern[MOST + PERIOD];
static _Thread_local char *inbox;

static char *pattern_at(uint64_t position)
{
    return pattern + position % PERIOD;
}

static char *empty_inbox(void)
{
    return inbox ? inbox : (inbox = malloc(MOST));
}

static size_t some_size(void)
{
    return PIECES + random_below(MOST - PIECES);
}

static void cut_up(char *bytes, size_t size, struct iovec pieces[PIECES])
{
    for (int i = 0; i < PIECES; i++) {
        pieces[i] = (struct iovec){bytes, i == PIECES - 1 ? size : random_below(size / 2 + 1)};
        bytes += pieces[i].iov_len;
        size -= pieces[i].iov_len;
    }
}

static void check_sent(Scenario *s, ssize_t result, size_t size)
{
    expect_result(s, result, (long)size);
    s->sent += result > 0 ? (size_t)result : 0;
}

static void check_received(Scenario *s, ssize_t result, size_t at_least)
{
    bool whole = result >= (ssize_t)at_least;
    expect(s, result, whole && memcmp(inbox, pattern_at(s->received), (size_t)result) == 0);
    s->received += result > 0 ? (size_t)result : 0;
}

static void make_low_water(Scenario *s)
{
    make_unix(s);
    setsockopt(s->fds[0], SOL_SOCKET, SO_RCVLOWAT, &(int){VMIN_BYTES}, sizeof(int));
}

static void make_datagrams(Scenario *s)
{
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, s->fds) == 0);
    setsockopt(s->fds[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
}

static int pattern_file(void)
{
    int fd = memfd_create("pattern", 0);
    must(write(fd, pattern, sizeof pattern) == sizeof pattern);
    return fd;
}

static void make_tcp(Scenario *s)
{
    tcp_pair(s->fds);
    s->fds[2] = pattern_file();
}

static void make_splice(Scenario *s)
{
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, s->fds) == 0 && pipe(s->fds + 2) == 0 &&
         fcntl(s->fds[2], F_SETPIPE_SZ, 2 * MOST) > 0);
}

static void make_terminal(Scenario *s)
{
    struct termios modes = {0};
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = VMIN_BYTES;
    must(openpty(&s->fds[1], &s->fds[0], NULL, &modes, NULL) == 0);
}

static void make_terminal_output(Scenario *s)
{
    make_terminal(s);
    int master = s->fds[1];
    s->fds[1] = s->fds[0];
    s->fds[0] = master;
}

static void read_some(Scenario *s)
{
    check_received(s, read(s->fds[0], empty_inbox(), some_size()), 1);
}

static void write_all(Scenario *s)
{
    size_t size = some_size();
    check_sent(s, write(s->fds[1], pattern_at(s->sent), size), size);
}

static void writev_all(Scenario *s)
{
    struct iovec pieces[PIECES];
    size_t size = some_size();
    cut_up(pattern_at(s->sent), size, pieces);
    check_sent(s, writev(s->fds[1], pieces, PIECES), size);
}

static void send_all(Scenario *s)
{
    size_t size = some_size();
    check_sent(s, send(s->fds[1], pattern_at(s->sent), size, 0), size);
}

static void sendmsg_all(Scenario *s)
{
    struct iovec pieces[PIECES];
    size_t size = some_size();
    cut_up(pattern_at(s->sent), size, pieces);
    check_sent(s, sendmsg(s->fds[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES}, 0),
               size);
}

static void recv_all(Scenario *s)
{
    size_t size = some_size();
    check_received(s, recv(s->fds[0], empty_inbox(), size, MSG_WAITALL), size);
}

static void recvmsg_all(Scenario *s)
{
    struct iovec pieces[PIECES];
    size_t size = some_size();
    cut_up(empty_inbox(), size, pieces);
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = PIECES};
    check_received(s, recvmsg(s->fds[0], &message, MSG_WAITALL), size);
}

static void lay_out_messages(char *bytes, struct iovec *pieces, struct mmsghdr *messages)
{
    for (int i = 0; i < MESSAGES; i++) {
        pieces[i] = (struct iovec){bytes + i, 1};
        messages[i] = (struct mmsghdr){{.msg_iov = &pieces[i], .msg_iovlen = 1}};
    }
}

static void sendmmsg_all(Scenario *s)
{
    struct iovec pieces[MESSAGES];
    struct mmsghdr messages[MESSAGES];
    lay_out_messages(pattern_at(s->sent), pieces, messages);
    check_sent(s, sendmmsg(s->fds[1], messages, MESSAGES, 0), MESSAGES);
}

static void recvmmsg_all(Scenario *s)
{
    struct iovec pieces[MESSAGES];
    struct mmsghdr messages[MESSAGES];
    lay_out_messages(empty_inbox(), pieces, messages);
    check_received(s, recvmmsg(s->fds[0], messages, MESSAGES, 0, NULL), MESSAGES);
}

static void sendfile_all(Scenario *s)
{
    off_t offset = (off_t)(s->sent % PERIOD);
    size_t size = some_size();
    check_sent(s, sendfile(s->fds[1], s->fds[2], &offset, size), size);
}

static void splice_all(Scenario *s)
{
    size_t size = some_size();
    must(write(s->fds[3], pattern_at(s->sent), size) == (ssize_t)size);
    ssize_t moved = splice(s->fds[2], NULL, s->fds[1], NULL, size, 0);
    check_sent(s, moved, size);
    if (moved < (ssize_t)size)
        must(read(s->fds[2], empty_inbox(), MOST) > 0);
}

static void type_slowly(Scenario *s)
{
    spin_ns((int64_t)random_below(20) * US);
    check_sent(s, write(s->fds[1], pattern_at(s->sent), 3), 3);
}

static void read_vmin(Scenario *s)
{
    check_received(s, read(s->fds[0], empty_inbox(), 60), VMIN_BYTES);
}

static void make_files(Scenario *s)
{
    s->fds[0] = pattern_file();
    s->fds[1] = memfd_create("copy", 0);
    s->fds[2] = open("/dev/zero", O_RDWR);
    s->fds[3] = open("/dev/urandom", O_RDWR);
}

static void copy_all(Scenario *s)
{
    size_t size = some_size();
    off64_t from = 0, to = 0;
    expect_result(s, copy_file_range(s->fds[0], &from, s->fds[1], &to, size, 0), (long)size);
    expect(s, 0,
           pread(s->fds[1], empty_inbox(), size, 0) == (ssize_t)size &&
               memcmp(inbox, pattern, size) == 0);
    expect_result(s, pwrite(s->fds[1], pattern + 1, size, 0), (long)size);
}

static void read_devices(Scenario *s)
{
    struct iovec pieces[PIECES];
    size_t size = some_size();
    cut_up(memset(empty_inbox(), 1, size), size, pieces);
    ssize_t result =
        random_below(2) ? readv(s->fds[2], pieces, PIECES) : pread(s->fds[2], inbox, size, 0);
    expect(s, result, result == (ssize_t)size && !memchr(inbox, 1, size));
    size /= 16;
    expect_result(s, read(s->fds[3], inbox, size), (long)size);
    expect_result(s, syscall(SYS_getrandom, inbox, size, 0), (long)size);
}

/* Any call may return fewer entries than fit. None may be lost or repeated. */
static void list_directory(Scenario *s)
{
    int fd = open("/usr/include/linux", O_RDONLY | O_DIRECTORY);
    uint64_t total = 0;
    for (long size; (size = syscall(SYS_getdents64, fd, empty_inbox(), MOST)) > 0;)
        total += (uint64_t)size;
    s->received = s->received ?: total;
    expect(s, (long)total, total > 0 && total == s->received);
    close(fd);
}

/* What is short by nature must stay so: a retry would block here for ever. */
static void stay_short(Scenario *s)
{
    int fds[2];
    must(pipe2(fds, O_NONBLOCK) == 0);
    expect_result(s, write(fds[1], pattern, MOST), fcntl(fds[1], F_GETPIPE_SZ));
    fcntl(fds[0], F_SETFL, 0);
    expect_result(s, read(fds[0], empty_inbox(), MOST), fcntl(fds[1], F_GETPIPE_SZ));
    close(fds[0]);
    close(fds[1]);
    expect_result(s, send(s->fds[1], pattern, 5, 0), 5);
    expect_result(s, recv(s->fds[0], inbox, MOST, MSG_WAITALL), 5);
}

static _Atomic long sigpipes;

static void count_sigpipe(int number)
{
    sigpipes++;
}

static void make_hangups(Scenario *s)
{
    signal(SIGPIPE, count_sigpipe);
    make_pipe(s);
}

/* A write to a socket that has moved something returns its count, and raises no SIGPIPE. */
static void write_until_hangup(Scenario *s)
{
    int fds[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    send_fd(s, fds[0]);
    long before = sigpipes;
    ssize_t result = write(fds[1], pattern, MOST);
    expect(s, result, result > 0 && result < MOST && sigpipes == before);
    close(fds[1]);
}

static void hang_up(Scenario *s)
{
    struct pollfd reader = {.fd = receive_fd(s), .events = POLLIN};
    poll(&reader, 1, -1);
    spin_ns((int64_t)random_below(50) * US);
    close(reader.fd);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"write-pipe", make_pipe, write_all, read_some},
        {"writev-pipe", make_pipe, writev_all, read_some},
        {"send-recv", make_unix, send_all, recv_all},
        {"sendmsg-recvmsg", make_tcp, sendmsg_all, recvmsg_all},
        {"mmsg", make_datagrams, sendmmsg_all, recvmmsg_all},
        {"sendfile", make_tcp, sendfile_all, read_some},
        {"splice", make_splice, splice_all, read_some},
        {"write-tty", make_terminal_output, write_all, read_some},
        {"read-vmin", make_terminal, read_vmin, type_slowly},
        {"rcvlowat", make_low_water, read_vmin, type_slowly},
        {"copy_file_range", make_files, copy_all},
        {"devices", make_files, read_devices},
        {"getdents", NULL, list_directory},
        {"stays-short", make_datagrams, stay_short},
        {"hangup", make_hangups, write_until_hangup, hang_up},
        {NULL},
    };
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % PERIOD);
    return run_scenarios(scenarios, argv);
}
