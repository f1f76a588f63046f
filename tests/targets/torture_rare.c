/*
 * A thread computes, and now and then makes one large transfer that it does not retry. A stop can
 * fall into that call before dwell has seen it. `make bench` measures how often.
 */
#include "torture.h"

enum { BLOCK_BYTES = 1 << 20 };

static char sent[BLOCK_BYTES], received[BLOCK_BYTES];

static void compute_and_write(Scenario *s)
{
    spin_ns(50 * MS);
    expect_result(s, write(s->fds[1], sent, sizeof sent), sizeof sent);
}

static void compute_and_send(Scenario *s)
{
    spin_ns(50 * MS);
    expect_result(s, send(s->fds[1], sent, sizeof sent, 0), sizeof sent);
}

static void read_available(Scenario *s)
{
    must(read(s->fds[0], received, sizeof received) > 0);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"rare-write", make_pipe, compute_and_write, read_available},
        {"rare-send", make_unix, compute_and_send, read_available},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
