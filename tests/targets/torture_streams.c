/*
 * Streams that a correct program writes and reads with retry loops. A short count or an EINTR is no
 * anomaly here, but a byte that is lost or repeated is.
 */
#include "torture.h"

enum { PERIOD = 251, BLOCK_BYTES = 1 << 19 };

static char pattern[BLOCK_BYTES + PERIOD];

static void write_block(Scenario *s)
{
    spin_ns(200 * US);
    for (uint64_t end = s->sent + BLOCK_BYTES; s->sent < end;) {
        ssize_t count = write(s->fds[1], pattern + s->sent % PERIOD, end - s->sent);
        must(count > 0 || errno == EINTR);
        s->sent += count > 0 ? (uint64_t)count : 0;
    }
}

/* dwell knows that stdio retries, and so stops a single-threaded program within its writes. */
static void write_through_stdio(Scenario *s)
{
    FILE *stream = fdopen(s->fds[1], "w");
    if (!stream)
        abort();
    for (;; s->sent += BLOCK_BYTES)
        must(fwrite(pattern + s->sent % PERIOD, BLOCK_BYTES, 1, stream) == 1);
}

static void start_stdio_writer(Scenario *s)
{
    make_pipe(s);
    if (fork() == 0) {
        close(s->fds[0]);
        write_through_stdio(s);
    }
}

static void read_and_compare(Scenario *s)
{
    char bytes[1 << 16];
    ssize_t count = read(s->fds[0], bytes, sizeof bytes);
    expect(s, count, count > 0 && memcmp(bytes, pattern + s->received % PERIOD, count) == 0);
    s->received += (uint64_t)count;
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"stdio", start_stdio_writer, read_and_compare},
        {"pipe", make_pipe, read_and_compare, write_block},
        {"socket", make_unix, read_and_compare, write_block},
        {NULL},
    };
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % PERIOD);
    return run_scenarios(scenarios, argv);
}
