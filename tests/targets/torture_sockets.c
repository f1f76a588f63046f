/* Calls that cannot be resumed once a stop has interrupted them, because their state is lost. */
#include "torture.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>

enum { PAYLOAD_BYTES = 1 << 20, MESSAGE_BYTES = 300 };

static char payload[PAYLOAD_BYTES];

/* Returns the number of bytes before the end of the file. */
static long drain(int fd)
{
    char bytes[1 << 16];
    long total = 0;
    for (ssize_t count; (count = read(fd, bytes, sizeof bytes)) > 0;)
        total += count;
    return total;
}

/* The close has to wait until the peer has begun to read. */
static void linger_on_close(Scenario *s)
{
    int fds[2];
    tcp_pair(fds);
    setsockopt(fds[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 60}, sizeof(struct linger));
    while (send(fds[1], payload, sizeof payload, MSG_DONTWAIT) > 0)
        continue;
    send_fd(s, fds[0]);
    close(fds[1]);
    expect(s, 0, ++s->sent <= *(volatile uint64_t *)&s->received);
}

static void read_late(Scenario *s)
{
    int fd = receive_fd(s);
    sleep_ns(MS / 2);
    s->received++;
    drain(fd);
    /* A reset leaves no port in TIME_WAIT. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

static void make_timed_terminal(Scenario *s)
{
    struct termios modes = {0};
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 40;
    modes.c_cc[VTIME] = 200;
    must(openpty(&s->fds[1], &s->fds[0], NULL, &modes, NULL) == 0);
}

static void read_timed(Scenario *s)
{
    char bytes[40];
    expect_result(s, read(s->fds[0], bytes, sizeof bytes), sizeof bytes);
}

static void send_three_bytes(Scenario *s)
{
    spin_ns(10 * US);
    must(write(s->fds[1], "abc", 3) == 3);
}

static void receive_with_control(Scenario *s)
{
    char bytes[MESSAGE_BYTES], control[64];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    expect_result(s, recvmsg(s->fds[0], &message, MSG_WAITALL), sizeof bytes);
}

static void send_on_request(Scenario *s)
{
    char request = 0;
    must(read(s->fds[1], &request, 1) == 1);
    for (int piece = 0; piece < 4; piece++) {
        sleep_ns(50 * US);
        must(write(s->fds[1], payload, MESSAGE_BYTES / 4) == MESSAGE_BYTES / 4);
    }
}

static void *request_and_receive(void *scenario)
{
    must(write(((Scenario *)scenario)->fds[0], "?", 1) == 1);
    receive_with_control(scenario);
    return NULL;
}

static void *close_with_linger(void *scenario)
{
    linger_on_close(scenario);
    return NULL;
}

/* As in a server with a thread for each connection. */
static void receive_in_new_thread(Scenario *s)
{
    pthread_join(start_thread_named("connection", request_and_receive, s), NULL);
}

static void linger_in_new_thread(Scenario *s)
{
    pthread_join(start_thread_named("connection", close_with_linger, s), NULL);
}

/* A write stays on the file that it began with, whatever becomes of its descriptor. */
static void write_while_reassigned(Scenario *s)
{
    int fds[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    send_fd(s, fds[0]);
    send_fd(s, fds[1]);
    expect_result(s, write(fds[1], payload, sizeof payload), sizeof payload);
    close(fds[1]);
}

static void reassign_descriptor(Scenario *s)
{
    struct pollfd reader = {.fd = receive_fd(s), .events = POLLIN};
    int writer = receive_fd(s), other[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, other) == 0 && poll(&reader, 1, -1) == 1 &&
         dup2(other[1], writer) == writer);
    close(other[1]);
    drain(reader.fd);
    s->anomalies += drain(other[0]) != 0;
    close(reader.fd);
    close(other[0]);
}

static void ignore_sigpipe(Scenario *s)
{
    signal(SIGPIPE, SIG_IGN);
    make_pipe(s);
}

/* The call that the reset ends returns its count. The next must report the reset. */
static void transfer_until_reset(Scenario *s, bool is_receiving)
{
    static char received[PAYLOAD_BYTES];
    int fds[2];
    tcp_pair(fds);
    send_fd(s, fds[0]);
    ssize_t result = 0;
    do
        result = is_receiving ? recv(fds[1], received, sizeof received, MSG_WAITALL)
                              : write(fds[1], payload, sizeof payload);
    while (result > 0);
    expect_error(s, result, ECONNRESET);
    close(fds[1]);
}

static void reset_after_pieces(Scenario *s, bool is_receiving)
{
    char bytes[1 << 15] = {0};
    int fd = receive_fd(s);
    for (int piece = 0; piece < 4; piece++) {
        must((is_receiving ? read(fd, bytes, sizeof bytes)
                           : send(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0 ||
             errno == EAGAIN);
        sleep_ns(30 * US);
    }
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

static void receive_until_reset(Scenario *s)
{
    transfer_until_reset(s, true);
}

static void send_until_reset(Scenario *s)
{
    transfer_until_reset(s, false);
}

static void send_and_reset(Scenario *s)
{
    reset_after_pieces(s, false);
}

static void receive_and_reset(Scenario *s)
{
    reset_after_pieces(s, true);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"linger", make_pipe, linger_on_close, read_late},
        {"linger-threads", make_pipe, linger_in_new_thread, read_late},
        {"vmin-vtime", make_timed_terminal, read_timed, send_three_bytes},
        {"waitall-control", make_unix, receive_with_control, send_three_bytes},
        {"waitall-threads", make_unix, receive_in_new_thread, send_on_request},
        {"reassigned-fd", make_pipe, write_while_reassigned, reassign_descriptor},
        {"reset-recv", make_pipe, receive_until_reset, send_and_reset},
        {"reset-send", ignore_sigpipe, send_until_reset, receive_and_reset},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
