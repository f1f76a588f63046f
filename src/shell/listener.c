#include "shell/listener.h"

#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "shell/attend.h"
#include "shell/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { MAX_CALLERS = 64, STANDARD_FDS = 3 };

typedef struct {
    pid_t target;
    Fd socket;
} Door;

struct Listener {
    GArray *doors;   /* of Door */
    GArray *callers; /* of Fd: connected, and yet to be served; the oldest first */
    Fd sender;       /* the one being served, or the one that has sent `quit` */
    bool has_lost_sender;
};

static void door_clear(gpointer door)
{
    fd_close(&((Door *)door)->socket);
}

Listener *listener_new()
{
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){g_array_new(FALSE, FALSE, sizeof(Door)),
                           g_array_new(FALSE, FALSE, sizeof(Fd)), -1};
    g_array_set_clear_func(listener->doors, door_clear);
    g_array_set_clear_func(listener->callers, (GDestroyNotify)fd_close);
    return listener;
}

void listener_free(Listener *listener)
{
    g_array_unref(listener->doors);
    g_array_unref(listener->callers);
    fd_close(&listener->sender);
    g_free(listener);
}

/* Only a caller that has said nothing is dropped to make room. */
static void let_in(Listener *listener, const Door *door)
{
    GArray *callers = listener->callers;
    for (int count = 0, socket = -1; count < MAX_CALLERS; count++) {
        if (callers->len == MAX_CALLERS && fd_is_readable(g_array_index(callers, Fd, 0)))
            return;
        if (!channel_accept(door->socket, &socket))
            return;
        if (socket >= 0 && callers->len == MAX_CALLERS)
            g_array_remove_index(callers, 0);
        if (socket >= 0)
            g_array_append_val(callers, socket);
    }
}

static void open_door(Listener *listener, pid_t target)
{
    for (guint i = 0; i < listener->doors->len; i++)
        if (g_array_index(listener->doors, Door, i).target == target)
            return;
    g_array_append_vals(listener->doors, &(Door){target, channel_listen(target)}, 1);
}

static void match_doors(Listener *listener, const Session *session)
{
    for (guint i = listener->doors->len; i--;) {
        const Door *door = &g_array_index(listener->doors, Door, i);
        bool is_wanted = !door->target;
        for (guint j = 0; j < session->targets->len; j++)
            is_wanted |= g_array_index(session->targets, Target, j).pid == door->target;
        if (!is_wanted) {
            let_in(listener, door);
            g_array_remove_index(listener->doors, i);
        }
    }
    for (guint i = 0; i < session->targets->len; i++)
        open_door(listener, g_array_index(session->targets, Target, i).pid);
    open_door(listener, 0); /* last, since `control start` takes it to mean that all are open */
}

void listener_watch(Listener *listener, const Session *session, GArray *fds)
{
    match_doors(listener, session);
    for (guint i = 0; i < listener->doors->len; i++)
        fd_watch(fds, g_array_index(listener->doors, Door, i).socket);
    for (guint i = 0; i < listener->callers->len; i++)
        fd_watch(fds, g_array_index(listener->callers, Fd, i));
}

/* The descriptors themselves are changed, so that pipes and Unix commands follow. */
static void run_request(Shell *shell, const Request *request, Answer *answer)
{
    notice_make_room();
    fflush(nullptr);
    g_auto(Fd) nothing = fd_open_null();
    int theirs[STANDARD_FDS] = {nothing, request->outputs[0], request->outputs[1]},
        ours[STANDARD_FDS];
    for (int fd = 0; fd < STANDARD_FDS; fd++)
        if ((ours[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS)) >= 0)
            dup2(theirs[fd], fd);
    g_autoptr(GError) error = nullptr;
    if (!attend_run_aside(shell, request->commands, request->folder, false, &error)) {
        answer->status = error_exit_status(error);
        g_strlcpy(answer->message, error->message, sizeof answer->message);
    }
    for (int fd = 0; fd < STANDARD_FDS; fd++) {
        if (ours[fd] >= 0)
            dup2(ours[fd], fd);
        fd_close(&ours[fd]);
    }
}

static void serve_sender(Shell *shell)
{
    Listener *listener = shell->listener;
    g_auto(Request) request = {};
    /* One that has given up waiting no longer expects its commands to run. */
    if (channel_receive(listener->sender, &request) && !fd_is_readable(listener->sender)) {
        Answer answer = {};
        run_request(shell, &request, &answer);
        match_doors(listener, shell->session);
        send(listener->sender, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    if (listener->has_lost_sender)
        signals_clear_interrupt();
    listener->has_lost_sender = false;
    if (!shell->must_quit)
        fd_close(&listener->sender);
}

void listener_serve(Shell *shell)
{
    Listener *listener = shell->listener;
    for (guint i = 0; i < listener->doors->len; i++)
        let_in(listener, &g_array_index(listener->doors, Door, i));
    for (guint i = 0; i < listener->callers->len && !shell->must_quit && !signals_pending();) {
        Fd *caller = &g_array_index(listener->callers, Fd, i);
        if (!fd_is_readable(*caller)) {
            i++;
            continue;
        }
        listener->sender = g_steal_fd(caller);
        g_array_remove_index(listener->callers, i);
        serve_sender(shell);
    }
}

bool listener_is_serving(const Listener *listener)
{
    return listener->sender >= 0;
}

void listener_watch_sender(Listener *listener, GArray *fds)
{
    if (listener->sender < 0)
        return;
    /* Some commands take an interrupt as their ordinary end, and the next may wait as well. */
    if (fd_is_readable(listener->sender)) {
        listener->has_lost_sender = true;
        signals_interrupt();
    }
    fd_watch(fds, listener->sender);
}
