/*
 * How one dwell reaches another. A listener has an abstract socket for itself and one for each of
 * its targets. Those leave no file behind, and their names end in a random part, so that nobody can
 * take them first. Anyone can make or call such a name, so both ends check the other's user.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    pid_t dwell;
    pid_t target; /* 0 for the listener itself */
    char name[100];
} Address;

/* The commands write to `outputs`, which are files in memory: no slow reader can hold them up. */
typedef struct {
    char *folder, *commands;
    int outputs[2];
} Request;

typedef struct {
    int status; /* as dwell would exit with */
    char message[4096];
} Answer;

/* These return a socket that does not block, or -1. */
int channel_listen(pid_t target);
int channel_connect(const Address *address);

/* False if nobody is calling. `*socket` is -1 if it was another user. */
bool channel_accept(int listener, int *socket);

/* What other processes claim to be, as a new array of Address. Only connecting proves it. */
GArray *channel_list();

bool channel_send(int socket, const Request *request, GError **error);

/* The request is to be cleared whether or not this succeeds. */
bool channel_receive(int socket, Request *request);

void request_clear(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)
