/* Calls that a stop would end early, with EINTR or otherwise. */
#include "torture.h"
#include "uring.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/syscall.h>

/* Some work first, so that the thread is often caught on its way into the call. */
static struct timespec brief(void)
{
    spin_ns((int64_t)random_below(5) * US);
    return as_timespec((1 + (int64_t)random_below(30)) * US);
}

static void make_epoll(Scenario *s)
{
    s->fds[0] = epoll_create1(0);
    s->fds[1] = eventfd(0, 0);
    s->fds[2] = eventfd(0, 0);
    must(epoll_ctl(s->fds[0], EPOLL_CTL_ADD, s->fds[1], &(struct epoll_event){EPOLLIN}) == 0);
}

static void epoll_timeout(Scenario *s)
{
    struct epoll_event event;
    struct timespec time = brief();
    int result = epoll_pwait2(s->fds[0], &event, 1, &time, NULL);
    /*
     * It came with Linux 5.11. The older call's shortest wait is long, so most turns do not wait.
     */
    if (result < 0 && errno == ENOSYS)
        result = epoll_wait(s->fds[0], &event, 1, random_below(8) == 0);
    expect_result(s, result, 0);
}

static void epoll_answer(Scenario *s)
{
    struct epoll_event event;
    eventfd_t count = 0;
    expect_result(s, epoll_wait(s->fds[0], &event, 1, -1), 1);
    eventfd_read(s->fds[1], &count);
    eventfd_write(s->fds[2], 1);
}

static void epoll_ask(Scenario *s)
{
    eventfd_t count = 0;
    brief();
    eventfd_write(s->fds[1], 1);
    expect_result(s, eventfd_read(s->fds[2], &count), 0);
}

static void give_timeouts(int fd)
{
    struct timeval ample = {600, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &ample, sizeof ample);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &ample, sizeof ample);
}

static void make_timed_pair(Scenario *s)
{
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, s->fds) == 0);
    give_timeouts(s->fds[0]);
    give_timeouts(s->fds[1]);
}

static void timed_ask(Scenario *s)
{
    char byte = 0;
    expect_result(s, send(s->fds[0], &byte, 1, 0), 1);
    expect_result(s, recv(s->fds[0], &byte, 1, 0), 1);
}

static void timed_answer(Scenario *s)
{
    char byte = 0;
    expect_result(s, read(s->fds[1], &byte, 1), 1);
    brief();
    expect_result(s, write(s->fds[1], &byte, 1), 1);
}

static struct sockaddr_in server;

static void make_server(Scenario *s)
{
    s->fds[0] = listen_on_loopback(&server);
    give_timeouts(s->fds[0]);
}

static void timed_connect(Scenario *s)
{
    char byte = 0;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(fd >= 0);
    give_timeouts(fd);
    expect_result(s, connect(fd, (struct sockaddr *)&server, sizeof server), 0);
    if (send(fd, &byte, 1, MSG_NOSIGNAL) == 1)
        expect_error(s, recv(fd, &byte, 1, 0), ECONNRESET);
    close(fd);
}

/* Ends with a reset, so that no port is left waiting; but only once the client is through. */
static void timed_accept(Scenario *s)
{
    char byte = 0;
    int fd = accept(s->fds[0], NULL, NULL);
    expect(s, fd, fd >= 0);
    if (fd < 0)
        return;
    expect_result(s, recv(fd, &byte, 1, 0), 1);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

static void make_semaphores(Scenario *s)
{
    s->fds[0] = semget(IPC_PRIVATE, 3, 0600);
    must(s->fds[0] >= 0);
}

static void semaphore_ask(Scenario *s)
{
    struct timespec time = brief();
    expect_error(s, semtimedop(s->fds[0], &(struct sembuf){2, -1, 0}, 1, &time), EAGAIN);
    semop(s->fds[0], &(struct sembuf){0, 1, 0}, 1);
    expect_result(s, semop(s->fds[0], &(struct sembuf){1, -1, 0}, 1), 0);
}

static void semaphore_answer(Scenario *s)
{
    expect_result(s, semop(s->fds[0], &(struct sembuf){0, -1, 0}, 1), 0);
    semop(s->fds[0], &(struct sembuf){1, 1, 0}, 1);
}

static void make_queues(Scenario *s)
{
    char name[32];
    snprintf(name, sizeof name, "/torture%d", getpid());
    s->fds[0] = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){0, 1, 1});
    mq_unlink(name);
    s->fds[1] = msgget(IPC_PRIVATE, 0600);
    must(s->fds[0] >= 0 && s->fds[1] >= 0);
}

static void queue_ask(Scenario *s)
{
    long type = 0;
    expect_result(s, mq_send(s->fds[0], "x", 1, 0), 0);
    expect_result(s, msgrcv(s->fds[1], &type, 0, 0, 0), 0);
}

static void queue_answer(Scenario *s)
{
    char byte = 0;
    expect_result(s, mq_receive(s->fds[0], &byte, 1, NULL), 1);
    expect_result(s, msgsnd(s->fds[1], &(long){1}, 0, 0), 0);
}

static void signal_timeout(Scenario *s)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    struct timespec time = brief();
    expect_error(s, sigtimedwait(&set, NULL, &time), EAGAIN);
}

static void restarting_calls(Scenario *s)
{
    static int word;
    struct timespec time = brief();
    expect_result(s, nanosleep(&time, NULL), 0);
    expect_result(s, ppoll(NULL, 0, &time, NULL), 0);
    expect_result(s, pselect(0, NULL, NULL, NULL, &time, NULL), 0);
    expect_error(s, syscall(SYS_futex, &word, FUTEX_WAIT, 0, &time), ETIMEDOUT);
}

static aio_context_t aio;

static void make_aio(Scenario *s)
{
    must(syscall(SYS_io_setup, 8, &aio) == 0);
    s->fds[0] = eventfd(1, 0);
    s->fds[1] = eventfd(0, 0);
    s->fds[2] = eventfd(0, 0);
}

/* One event is ready at once, and the other only when the peer has had its turn. */
static void aio_wait(Scenario *s)
{
    struct io_event events[2];
    struct timespec time = brief();
    expect_result(s, syscall(SYS_io_getevents, aio, 1, 2, events, &time), 0);
    struct iocb polls[2];
    for (int i = 0; i < 2; i++)
        polls[i] = (struct iocb){
            .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)s->fds[i], .aio_buf = POLLIN};
    must(syscall(SYS_io_submit, aio, 2, (struct iocb *[]){&polls[0], &polls[1]}) == 2);
    eventfd_write(s->fds[2], 1);
    long count = syscall(SYS_io_getevents, aio, 2, 2, events, NULL);
    expect(s, count, count == 2 && events[0].obj != events[1].obj);
    while (count < 2)
        count = (count < 0 ? 0 : count) + (syscall(SYS_io_getevents, aio, 1, 1, events, NULL) > 0);
    eventfd_t value = 0;
    eventfd_read(s->fds[1], &value);
}

static void aio_complete(Scenario *s)
{
    eventfd_t value = 0;
    eventfd_read(s->fds[2], &value);
    eventfd_write(s->fds[1], 1);
}

static Uring timer_ring, worker_ring;

static void make_timer_ring(Scenario *s)
{
    must(uring_open(&timer_ring, 1, 0));
}

static void submit_and_wait(Scenario *s)
{
    /*
     * Or it would run out during the stop. Some are longer still, for an emulated machine's stops.
     */
    struct __kernel_timespec time = {0, (random_below(8) ? 10 : 100) * brief().tv_nsec};
    long result = uring_submit_and_wait(
        &timer_ring,
        (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&time, .len = 1});
    expect(s, result, result == 1 && uring_has_result(&timer_ring));
    uring_take_result(&timer_ring);
}

static void make_worker_ring(Scenario *s)
{
    must(uring_open(&worker_ring, 1, 0) && (s->fds[0] = open("/dev/urandom", O_RDONLY)) >= 0);
}

/* The kernel's own thread does this read, and there is no system call of that thread's to repeat.
 */
static void read_by_worker(Scenario *s)
{
    static char bytes[1 << 18];
    uring_submit_and_wait(&worker_ring, uring_read(s->fds[0], bytes, sizeof bytes, IOSQE_ASYNC));
    expect_result(s, uring_take_result(&worker_ring), sizeof bytes);
}

static void write_setting(const char *path, const char *format, unsigned id)
{
    FILE *file = fopen(path, "w");
    must(file && fprintf(file, format, id, id) > 0 && fclose(file) == 0);
}

/* A user who has no id in the new namespace could not own a queue there. */
static void unshare_unprivileged(void)
{
    unsigned user = getuid(), group = getgid();
    must(unshare(CLONE_NEWUSER | CLONE_NEWIPC) == 0);
    write_setting("/proc/self/uid_map", "%u %u 1", user);
    write_setting("/proc/self/setgroups", "deny", 0);
    write_setting("/proc/self/gid_map", "%u %u 1", group);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"epoll-timeout", make_epoll, epoll_timeout},
        {"epoll", make_epoll, epoll_answer, epoll_ask},
        {"socket-timeout", make_timed_pair, timed_ask, timed_answer},
        {"connect-accept", make_server, timed_connect, timed_accept},
        {"semop", make_semaphores, semaphore_ask, semaphore_answer},
        {"queues", make_queues, queue_ask, queue_answer},
        {"sigtimedwait", NULL, signal_timeout},
        {"restarting", NULL, restarting_calls},
        {"io_getevents", make_aio, aio_wait, aio_complete},
        {"io_uring", make_timer_ring, submit_and_wait},
        {"io_uring-worker", make_worker_ring, read_by_worker},
        {NULL},
    };
    /* So that the semaphores and queues go with the process, however it ends. */
    if (unshare(CLONE_NEWIPC) != 0)
        unshare_unprivileged();
    return run_scenarios(scenarios, argv);
}
