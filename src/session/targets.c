/* The session's processes: attaching, launching, and waiting for them. */
#include "session/session.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/units.h"
#include "proc/process.h"
#include "proc/task.h"
#include "store/file.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int64_t PROGRESS_INTERVAL_NS = 250 * NS_PER_MS;

static Attendant attendant;

static Target *target_at(const Session *session, guint index)
{
    return &g_array_index(session->targets, Target, index);
}

static int find_target(const Session *session, pid_t pid)
{
    for (guint i = 0; i < session->targets->len; i++)
        if (target_at(session, i)->pid == pid)
            return (int)i;
    return -1;
}

static void add_target(Session *session, pid_t pid, const char *name, int exit_fd)
{
    Target target = {pid, g_strdup(name), exit_fd};
    g_array_append_val(session->targets, target);
    session->has_untold_exit = false;
}

bool session_begin_experiment(Session *session, GError **error)
{
    session->is_closed = false;
    if (!session->store_folder && !session->store_name) {
        session->client->has_store = false;
        return session_prepare_store(session, error);
    }
    const char *name = session->store_name ?: "test.1.dwell";
    g_autofree char *requested =
        g_build_filename(*name == '/' ? "" : session->store_folder ?: "", name, nullptr);
    g_autofree char *path = experiment_find_free_path(requested);
    if (!experiment_create(path, error) || !session_record_into(session, path, error))
        return false;
    notice("recording into %s", path);
    return true;
}

bool session_attach(Session *session, const char *pid_or_name, GError **error)
{
    pid_t pid = 0;
    if (!process_find(pid_or_name, &pid, error))
        return false;
    if (find_target(session, pid) >= 0)
        return true;
    bool is_first = !session->client;
    if (is_first)
        session_drop_launch(session);
    if ((is_first && !session_start_collector(session, error)) ||
        !session_ask(session, ASK_ATTACH, pid, nullptr, error)) {
        if (is_first)
            session_stop_collector(session, nullptr);
        return false;
    }
    if (is_first)
        session_forget_experiment(session);
    TaskStat stat = {};
    task_read_stat(pid, &stat);
    add_target(session, pid, stat.name, (int)syscall(SYS_pidfd_open, pid, 0));
    if (!session_probe_process(session, pid, false, error))
        return false;
    return !session->is_armed ||
           (session_begin_experiment(session, error) && session_switch(session, true, error));
}

static void abandon_launch(Session *session)
{
    session_drop_launch(session);
    session_stop_collector(session, nullptr);
    session->is_superseded = true;
    session_forget_experiment(session);
}

bool session_launch(Session *session, char **argv, const char *path, GError **error)
{
    if (session_is_live(session))
        return fail(error,
                    "a process is attached, and a program has to be started first; `detach`, "
                    "then `run`, then `attach` again");
    session_drop_launch(session);
    session_forget_experiment(session);
    Launch *launch = session->launch = g_new(Launch, 1);
    *launch = (Launch){.argv = argv,
                       .in_own_group = session->is_interactive,
                       .without_stdin = session->reads_stdin,
                       .is_held = session->settings.events || session->settings.functions ||
                                  session->settings.syscalls};
    session->exit_status = -1;
    bool collects = !session->was_switched_off;
    /* The file is made ready first, so that sampling starts as soon as the program does. */
    if (!launch_prepare(launch, error) || !session_start_collector(session, error) ||
        (collects && !(path ? session_record_into(session, path, error)
                            : session_begin_experiment(session, error))) ||
        !launch_release(launch, error)) {
        abandon_launch(session);
        return false;
    }
    g_autofree char *name = g_path_get_basename(argv[0]);
    add_target(session, launch->pid, name, -1);
    g_autoptr(GError) refusal = nullptr;
    /* A program may be over already; a setuid one runs on unsampled. */
    if (!session_ask(session, ASK_ATTACH, launch->pid, nullptr, &refusal) &&
        process_live_thread(launch->pid))
        notice("%s", refusal->message);
    bool done = (refusal || session_probe_process(session, launch->pid, true, error)) &&
                session_switch(session, collects, error);
    /* It has done nothing yet, so a slip in a function's name need not cost a whole run. */
    if (launch->is_held)
        kill(launch->pid, done ? SIGCONT : SIGKILL);
    if (launch->is_held && !done)
        abandon_launch(session);
    return done;
}

/* A one-shot still has to read its temporary file, which would go with the collector. */
static bool end_if_no_targets(Session *session, GError **error)
{
    if (session_is_live(session))
        return true;
    return session->keeping == KEEP_NOTHING ? session_switch(session, false, error)
                                            : session_stop_collector(session, error);
}

bool session_detach(Session *session, pid_t pid, GError **error)
{
    int index = find_target(session, pid);
    if (!session_is_live(session))
        return session->paths || fail(error, "no process is attached");
    if (pid && index < 0)
        return fail(error, "process %d is not attached", pid);
    if (!pid || session->targets->len == 1)
        return session_stop_collector(session, error);
    g_array_remove_index(session->targets, (guint)index);
    return session_ask(session, ASK_DETACH, pid, nullptr, error);
}

static bool launch_is_running(const Session *session)
{
    return session->launch && session->exit_status < 0;
}

void session_watch(const Session *session, GArray *fds)
{
    if (session->client && !session->client->has_died)
        fd_watch(fds, session->client->socket);
    if (launch_is_running(session))
        fd_watch(fds, session->launch->news[0]);
    for (guint i = 0; i < session->targets->len; i++)
        fd_watch(fds, target_at(session, i)->exit_fd);
}

static void notice_launch_stop(Session *session, int signal)
{
    TaskStat stat;
    if (!task_read_stat(session->launch->pid, &stat) || stat.state != 'T')
        return;
    if (session->launch->in_own_group)
        session->wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
    else if (signal == SIGTSTP && tcgetpgrp(STDERR_FILENO) == getpgrp())
        raise(SIGTSTP); /* it has suspended itself alone, and the user's shell watches only us */
}

static void notice_launch_news(Session *session)
{
    int status = 0;
    if (!launch_read_status(session->launch, &status)) {
        notice("the exit status of process %d is lost: its keeper was killed",
               session->launch->pid);
        status = W_EXITCODE(1, 0);
    }
    if (WIFSTOPPED(status)) {
        notice_launch_stop(session, WSTOPSIG(status));
        return;
    }
    session->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    int index = find_target(session, session->launch->pid);
    if (index < 0)
        return;
    const Target *target = target_at(session, (guint)index);
    if (WIFSIGNALED(status))
        notice("%s (%d) was ended by a signal: %s", target->name, target->pid,
               g_strsignal(WTERMSIG(status)));
    else if (session->exit_status || session->is_interactive)
        notice("%s (%d) exited with status %d", target->name, target->pid, session->exit_status);
    g_array_remove_index(session->targets, (guint)index);
}

bool session_notice_events(Session *session, GError **error)
{
    guint count = session->targets->len;
    while (launch_is_running(session) && fd_is_readable(session->launch->news[0]))
        notice_launch_news(session);
    for (guint i = session->targets->len; i--;) {
        const Target *target = target_at(session, i);
        bool is_launched = session->launch && target->pid == session->launch->pid;
        if (target->exit_fd >= 0 ? fd_is_readable(target->exit_fd)
                                 : !is_launched && !process_live_thread(target->pid)) {
            notice("%s (%d) has exited", target->name, target->pid);
            g_array_remove_index(session->targets, i);
        }
    }
    session->has_untold_exit |= session->targets->len < count;
    Client *client = session->client;
    if (client)
        client_poll(client);
    g_autofree char *reason = client ? g_steal_pointer(&client->halt_reason) : nullptr;
    if (reason && client->is_at_limit) {
        session->is_on = false;
        session->is_full = true;
        notice("%s", reason);
    } else if (reason) {
        session->is_on = false;
        if (client->has_died)
            session_stop_collector(session, nullptr);
        return fail(error, "%s", reason);
    }
    return !count || end_if_no_targets(session, error);
}

static void give_terminal(pid_t group)
{
    sigset_t stop = SIGNAL_SET(SIGTTOU), before;
    sigprocmask(SIG_BLOCK, &stop, &before);
    tcsetpgrp(STDIN_FILENO, group);
    sigprocmask(SIG_SETMASK, &before, nullptr);
}

static void show_wait(const Session *session, int64_t waited_ns, int64_t duration_ns)
{
    /* A launched program has the terminal for its own output. */
    if (launch_is_running(session) || waited_ns < PROGRESS_INTERVAL_NS)
        return;
    const char *doing = session->is_on ? "collecting" : "waiting";
    if (duration_ns == FOREVER)
        progress_show("%s: %.1f s (Ctrl-C ends it)", doing, (double)waited_ns / 1e9);
    else
        progress_show("%s: %.1f of %s", doing, (double)waited_ns / 1e9,
                      duration_format(duration_ns).text);
}

void session_set_attendant(Attendant chosen)
{
    attendant = chosen;
}

bool session_wait(Session *session, int64_t duration_ns, GError **error)
{
    int64_t start_ns = clock_now_ns();
    bool awaits_exit = session_is_live(session) || launch_is_running(session);
    bool fine = true, has_lent_terminal = false;
    while ((fine = session_notice_events(session, error))) {
        g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
        int64_t sleep_ns =
            attendant.attend ? attendant.attend(attendant.data, session, fds) : FOREVER;
        int64_t waited_ns = clock_now_ns() - start_ns;
        /* Ctrl-C has reached a program in our own group too, and it is for that to end or not. */
        if (launch_is_running(session) && !session->launch->in_own_group && signals_from_terminal())
            signals_clear_interrupt();
        if (session->report_stream && fd_is_broken_pipe(fileno(session->report_stream)))
            signals_interrupt();
        bool is_running =
            session_is_live(session) || (launch_is_running(session) && !session->is_on);
        if (waited_ns >= duration_ns || signals_pending() || (awaits_exit && !is_running) ||
            (!awaits_exit && duration_ns == FOREVER) || (session->awaits_full && session->is_full))
            break;
        if (session->wants_terminal) {
            give_terminal(session->launch->pid);
            kill(-session->launch->pid, SIGCONT);
            session->wants_terminal = false;
            has_lent_terminal = true;
        }
        show_wait(session, waited_ns, duration_ns);
        session_watch(session, fds);
        sleep_ns = MIN(sleep_ns, PROGRESS_INTERVAL_NS);
        signals_poll((struct pollfd *)fds->data, fds->len, MIN(duration_ns - waited_ns, sleep_ns));
    }
    if (has_lent_terminal)
        give_terminal(getpgrp());
    progress_clear();
    return fine;
}
