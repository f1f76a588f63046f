#include "collect/client.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/text.h"
#include "collect/collector.h"
#include "proc/access.h"
#include "proc/task.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* After a signal, a collector that is merely busy still gets this long to answer. */
constexpr int64_t GRACE_NS = 3 * NS_PER_S;

/* Collectors leave in their own time. Other children, such as a pipe's, are not ours to reap. */
static void reap_earlier_collectors(pid_t newest)
{
    static GSList *earlier;
    for (GSList *link = earlier, *next; link; link = next) {
        next = link->next;
        if (waitpid(GPOINTER_TO_INT(link->data), nullptr, WNOHANG) != 0)
            earlier = g_slist_delete_link(earlier, link);
    }
    earlier = g_slist_prepend(earlier, GINT_TO_POINTER(newest));
}

static void tell_what_the_kernel_lacks()
{
    if (!kernel_has_schedstat())
        notice("this kernel has no schedstat, so cpu-wait is runnable time less CPU time, and "
               "sampling costs more");
    /* It came with pidfd_getfd, by which dwell learns whether some reads are safe to stop. */
    if (syscall(SYS_openat2, -1, "", nullptr, 0) < 0 && errno != EINVAL)
        notice("this kernel is older than Linux 5.6, or a seccomp filter makes it seem so: names "
               "may be missing, threads that block on sockets are not stopped, and a stop may "
               "truncate a read of a terminal");
}

Client *client_start(const Launch *launch, GError **error)
{
    if (!access_check_proc(error))
        return nullptr;
    tell_what_the_kernel_lacks();
    int sockets[2] = {-1, -1};
    pid_t front = getpid();
    fflush(nullptr);
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 ? fork() : -1;
    if (pid == 0) {
        close(sockets[0]);
        collector_run(sockets[1], front, launch);
        exit(0);
    }
    int cause = errno;
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        (void)fail(error, "cannot start the collector: %s", g_strerror(cause));
        return nullptr;
    }
    reap_earlier_collectors(pid);
    Client *client = g_new(Client, 1);
    *client = (Client){.pid = pid, .socket = sockets[0]};
    return client;
}

void client_free(Client *client)
{
    close(client->socket);
    g_free(client->halt_reason);
    g_free(client);
}

/* False if there is no message now. */
static bool receive(Client *client, Message *message)
{
    int received = client->has_died ? -1 : message_receive(client->socket, message);
    if (received > 0 && message->kind == TELL_NOTICE)
        notice("%s", message->text);
    const char *reason = received > 0 && message->kind == TELL_HALTED ? message->text
                         : received == 0 ? "the collector process has died; the experiment is "
                                           "whole up to its last second"
                                         : nullptr;
    if (reason && !client->halt_reason) {
        client->halt_reason = g_strdup(reason);
        client->is_at_limit = received > 0 && message->number;
    }
    client->has_died |= received == 0;
    return received > 0;
}

void client_poll(Client *client)
{
    Message message;
    while (receive(client, &message))
        continue;
}

static bool await(Client *client, Message *message, GError **error)
{
    int64_t deadline_ns = INT64_MAX;
    bool was_interrupted = signals_pending();
    while (!client->has_died) {
        if (!receive(client, message)) {
            if (signals_pending())
                deadline_ns = MIN(deadline_ns, clock_now_ns() + GRACE_NS);
            if (clock_now_ns() > deadline_ns)
                return fail(error, "interrupted; the collector finishes in the background");
            poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, 100);
        } else if (message->sequence != client->sequence) {
            continue;
        } else if (message->kind != TELL_PROGRESS) {
            return message->kind == TELL_DONE || fail(error, "%s", message->text);
        } else if (signals_pending() && !was_interrupted) {
            return fail(error, "interrupted; the collector finishes in the background");
        } else {
            progress_show("naming %ld frame%s: reading %s", message->number,
                          text_plural(message->number), message->text);
        }
    }
    return fail(error, "%s", client->halt_reason ?: "the collector process has died");
}

bool client_ask(Client *client, MessageKind kind, int64_t number, const char *text, int64_t *answer,
                GError **error)
{
    Message message = {kind, ++client->sequence, number, ""};
    if (text && g_strlcpy(message.text, text, sizeof message.text) >= sizeof message.text)
        return fail_usage(error, "'%.40s...' is longer than the limit of %zu bytes", text,
                          sizeof message.text - 1);
    message_send(client->socket, &message);
    bool done = await(client, &message, error);
    progress_clear();
    if (done && answer)
        *answer = message.number;
    return done;
}
