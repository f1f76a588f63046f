/*
 * Self-checking targets. No call is ever retried: any result that an unwatched program would not
 * have seen is an anomaly. The arguments name the scenarios to run, and none means all. Each line
 * of input gets "NAME CALLS ANOMALIES" for each, with commas between.
 */
#pragma once

#include "target.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>

typedef struct Scenario Scenario;

struct Scenario {
    const char *name;
    void (*prepare)(Scenario *scenario);     /* may be NULL */
    void (*turn)(Scenario *scenario);        /* called for ever */
    void (*peer_turn)(Scenario *scenario);   /* likewise, in a second thread; may be NULL */
    void (*leader_turn)(Scenario *scenario); /* likewise, in the main thread; may be NULL */
    int fds[4];
    uint64_t sent, received;
    _Atomic long calls, anomalies;
    bool is_chosen;
};

static Scenario *all_scenarios;
static unsigned base_seed;
static _Thread_local unsigned seed;

static inline size_t random_below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static inline void expect(Scenario *scenario, long result, bool as_expected)
{
    int cause = errno;
    scenario->calls++;
    if (!as_expected && scenario->anomalies++ < 3)
        fprintf(stderr, "%s: got %ld (%s)\n", scenario->name, result, strerror(cause));
}

static inline void expect_result(Scenario *scenario, long result, long wanted)
{
    expect(scenario, result, result == wanted);
}

static inline void expect_error(Scenario *scenario, long result, int wanted)
{
    expect(scenario, result, result == -1 && errno == wanted);
}

static inline void must(bool worked)
{
    if (!worked) {
        perror("setting up");
        abort();
    }
}

static inline int listen_on_loopback(struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(fd >= 0 && bind(fd, (struct sockaddr *)address, size) == 0 && listen(fd, 16) == 0 &&
         getsockname(fd, (struct sockaddr *)address, &size) == 0);
    return fd;
}

static inline void make_pipe(Scenario *s)
{
    must(pipe(s->fds) == 0);
}

static inline void make_unix(Scenario *s)
{
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, s->fds) == 0);
}

/* These two pass a descriptor to the peer thread, through the pipe of make_pipe. */
static inline void send_fd(Scenario *s, int fd)
{
    must(write(s->fds[1], &fd, sizeof fd) == sizeof fd);
}

static inline int receive_fd(Scenario *s)
{
    int fd = -1;
    must(read(s->fds[0], &fd, sizeof fd) == sizeof fd);
    return fd;
}

/* With small buffers, so that large transfers have to wait. */
static inline void tcp_pair(int fds[2])
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address), room = 1 << 17;
    fds[1] = socket(AF_INET, SOCK_STREAM, 0);
    must(fds[1] >= 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    must(connect(fds[1], (struct sockaddr *)&address, sizeof address) == 0);
    fds[0] = accept(listener, NULL, NULL);
    close(listener);
}

static inline void *repeat(Scenario *scenario, void (*turn)(Scenario *), unsigned salt)
{
    seed = base_seed + 2 * (unsigned)(scenario - all_scenarios) + salt;
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;)
        turn(scenario);
    return NULL;
}

static inline void *repeat_turn(void *scenario)
{
    return repeat(scenario, ((Scenario *)scenario)->turn, 0);
}

static inline void *repeat_peer_turn(void *scenario)
{
    return repeat(scenario, ((Scenario *)scenario)->peer_turn, 1);
}

static inline void tell_counts(const char *line)
{
    for (const Scenario *scenario = all_scenarios; scenario->name; scenario++)
        if (scenario->is_chosen)
            printf("%s %ld %ld,", scenario->name, scenario->calls, scenario->anomalies);
    putchar('\n');
}

static inline void *answer_requests(void *unused)
{
    obey(tell_counts);
    return NULL;
}

static inline int run_scenarios(Scenario *scenarios, char **argv)
{
    const char *seed_text = getenv("TORTURE_SEED");
    all_scenarios = scenarios;
    base_seed = seed_text ? (unsigned)strtoul(seed_text, NULL, 10) : 1;
    for (Scenario *scenario = scenarios; scenario->name; scenario++) {
        scenario->is_chosen = !argv[1];
        for (char **name = argv + 1; *name; name++)
            scenario->is_chosen |= strcmp(*name, scenario->name) == 0;
        if (scenario->is_chosen && scenario->prepare)
            scenario->prepare(scenario);
    }
    for (Scenario *scenario = scenarios; scenario->name; scenario++) {
        if (scenario->is_chosen)
            start_thread_named(scenario->name, repeat_turn, scenario);
        if (scenario->is_chosen && scenario->peer_turn)
            start_thread_named("peer", repeat_peer_turn, scenario);
    }
    for (Scenario *scenario = scenarios; scenario->name; scenario++) {
        if (scenario->is_chosen && scenario->leader_turn) {
            start_thread_named("requests", answer_requests, NULL);
            repeat(scenario, scenario->leader_turn, 0);
        }
    }
    obey(tell_counts);
    return 0;
}
