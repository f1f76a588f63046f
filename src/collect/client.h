/* The front process's handle on its collector. */
#pragma once

#include "collect/launch.h"
#include "sample/protocol.h"

typedef struct {
    pid_t pid;
    int socket;
    uint32_t sequence;
    bool has_store; /* it has been told which experiment to write */
    bool has_died;
    bool is_at_limit;  /* which the user has set, so the halt is no failure */
    char *halt_reason; /* why collection has switched itself off; for the owner to take */
} Client;

/* No SQLite connection may be open, since this forks. `launch` may be nullptr. */
Client *client_start(const Launch *launch, GError **error);

/* The collector then finishes by itself, if it has not been asked to. */
void client_free(Client *client);

/* Waits for the answer, with progress on a terminal. Ctrl-C ends the wait, not the request. */
bool client_ask(Client *client, MessageKind kind, int64_t number, const char *text, int64_t *answer,
                GError **error);

/* Takes in what the collector has said unasked. Does not wait. */
void client_poll(Client *client);
