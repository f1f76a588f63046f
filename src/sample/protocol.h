/*
 * What the front process asks of the collector. A request reaches the sampler, which does its
 * part and passes it down the ring, in order with the samples; the recorder does its part and
 * answers.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum {
    ASK_ATTACH,   /* number: a pid */
    ASK_DETACH,   /* number: a pid */
    ASK_FOLLOW,   /* number: whether descendants are taken in */
    ASK_RATE,     /* number: ticks a second */
    ASK_BUDGET,   /* number: the slowdown allowed, in millionths; negative if the rate is fixed even
                     so */
    ASK_KERNEL,   /* number: whether blocked threads' kernel stacks are read */
    ASK_KEEP,     /* number: the nanoseconds that the flight recorder keeps; 0 for all */
    ASK_LIMIT,    /* number: the bytes that the file may take; 0 for any */
    ASK_ENGINE,   /* number: an EngineKind */
    ASK_EVENTS,   /* text: their names, with commas between */
    ASK_SYSCALLS, /* number: whether they are traced; text: which, or none for all */
    ASK_PROBE,    /* text: as probe_request_format makes it, or none to remove all */
    ASK_ARM,      /* opens the perf events, which can take a while, before time begins to count */
    ASK_ON,
    ASK_OFF,        /* number: 0, or FORGET_PHASE (record/phases.h) */
    ASK_SWEEP,      /* number: which sweep. The answer counts the threads that another would help */
    ASK_MARK,       /* text: its name */
    ASK_STORE,      /* text: the experiment to write, or none; number: whether it is temporary */
    ASK_DEBUG_PATH, /* text: folders, with colons between */
    ASK_FLUSH,      /* answered once all that was sampled is named and committed */
    ASK_FINISH,     /* likewise. The answer counts the stops that are still awaited */

    TELL_DONE,
    TELL_FAILED,   /* text: why */
    TELL_PROGRESS, /* number: frames still to be named; text: the module in hand */
    TELL_NOTICE,   /* text: for the user */
    TELL_HALTED,   /* text: why collection has switched itself off; number: whether as asked */
} MessageKind;

typedef struct {
    MessageKind kind;
    uint32_t sequence; /* an answer has that of its request */
    int64_t number;
    char text[PATH_MAX];
} Message;

typedef enum { ENGINE_AUTO, ENGINE_PTRACE, ENGINE_PERF } EngineKind;

/* One function's first instruction. */
typedef struct {
    pid_t pid;
    uint64_t address; /* 0 if its file is not mapped yet */
    uint64_t offset;  /* in the file */
    bool is_timed;
    char path[PATH_MAX / 2], name[PATH_MAX / 4];
} ProbeRequest;

/* The first returns a new string. */
char *probe_request_format(const ProbeRequest *request);
void probe_request_parse(const char *text, ProbeRequest *request);

enum { DEFAULT_RATE_HZ = 100, MAX_RATE_HZ = 10000, DEFAULT_BUDGET_PPM = 20000 };

/* Neither blocks. Receiving gives 1, or 0 once the peer has gone, or -1 if nothing is there. */
bool message_send(int socket, const Message *message);
int message_receive(int socket, Message *message);
