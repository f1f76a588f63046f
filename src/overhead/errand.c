#include "overhead/errand.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "proc/process.h"
#include "proc/task.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

constexpr int64_t PATIENCE_NS = 1500 * NS_PER_MS; /* after each signal */
constexpr int64_t RECHECK_NS = 50 * NS_PER_MS;

enum { FROM_FRONT, FROM_SIGNALS, FROM_OUTPUT, FROM_COMPLAINTS, SOURCE_COUNT };

typedef struct {
    struct pollfd fds[SOURCE_COUNT];
    GPid command;
    bool has_children, has_status, must_end;
    ErrandReport report;
} Minder;

static bool keep_tail(struct pollfd *source, char *tail, size_t size)
{
    char text[1 << 16];
    ssize_t length = source->revents ? read(source->fd, text, sizeof text) : -1;
    if (length == 0)
        fd_close(&source->fd);
    if (length <= 0)
        return false;
    size_t fresh = MIN((size_t)length, size - 1), had = strlen(tail);
    size_t kept = MIN(had, size - 1 - fresh);
    memmove(tail, tail + had - kept, kept);
    memcpy(tail + kept, text + length - fresh, fresh);
    tail[kept + fresh] = '\0';
    return true;
}

/* Waits for news and takes it in. True if some was output. */
static bool attend(Minder *minder, int64_t timeout_ns)
{
    struct pollfd *fds = minder->fds;
    ErrandReport *report = &minder->report;
    struct timespec timeout = clock_timeout(timeout_ns);
    ppoll(fds, SOURCE_COUNT, &timeout, nullptr);
    struct signalfd_siginfo signal;
    while (read(fds[FROM_SIGNALS].fd, &signal, sizeof signal) > 0)
        minder->must_end |= signal.ssi_signo != SIGCHLD;
    if (fds[FROM_FRONT].revents) {
        minder->must_end = true;
        fds[FROM_FRONT].fd = -1;
    }
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child == minder->command) {
            minder->has_status = true;
            report->status = status;
            report->ended_ns = clock_now_ns();
        }
    }
    minder->has_children = child == 0;
    bool had_output = keep_tail(&fds[FROM_OUTPUT], report->output, sizeof report->output);
    return keep_tail(&fds[FROM_COMPLAINTS], report->complaints, sizeof report->complaints) ||
           had_output;
}

static bool add_pid(pid_t pid, void *pids)
{
    g_array_append_val((GArray *)pids, pid);
    return true;
}

static void signal_descendants(const Minder *minder, int number)
{
    g_autoptr(GArray) family = g_array_new(FALSE, FALSE, sizeof(pid_t));
    add_pid(getpid(), family);
    for (guint i = 0; i < family->len; i++) {
        pid_t pid = g_array_index(family, pid_t, i);
        g_autoptr(GArray) tids = process_list_threads(pid);
        for (guint j = 0; j < tids->len; j++) {
            TaskFiles files;
            task_files_init(&files, pid, g_array_index(tids, pid_t, j));
            task_files_each_child(&files, add_pid, family);
            task_files_close(&files);
        }
    }
    /* The group as one, so that a fork cannot slip through; and each only once. */
    bool has_group = !minder->has_status;
    for (guint i = 1; i < family->len; i++) {
        pid_t pid = g_array_index(family, pid_t, i);
        if (getpgid(pid) == minder->command)
            has_group = true;
        else
            kill(pid, number);
    }
    if (has_group)
        kill(-minder->command, number);
}

static void end_descendants(Minder *minder)
{
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGKILL, 0};
         *number && minder->has_children; number++) {
        signal_descendants(minder, *number);
        signal_descendants(minder, SIGCONT);
        for (int64_t end_ns = clock_now_ns() + PATIENCE_NS;
             minder->has_children && clock_now_ns() < end_ns;) {
            attend(minder, RECHECK_NS);
            if (*number == SIGKILL)
                signal_descendants(minder, SIGKILL);
        }
    }
    minder->report.has_survivors = minder->has_children;
}

/* Or is about to be: a debugger that dies while attaching leaves its SIGSTOP behind. */
static bool is_stopped(pid_t pid)
{
    g_autoptr(GArray) tids = process_list_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        TaskStat stat;
        TaskStatus status;
        pid_t tid = g_array_index(tids, pid_t, i);
        if ((task_read_status(tid, &status) && (status.pending & signal_bit(SIGSTOP))) ||
            (task_read_stat(tid, &stat) && stat.state == 'T'))
            return true;
    }
    return false;
}

static void prepare_command(gpointer unused)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    signals_restore();
    signal(SIGINT, SIG_DFL); /* ignored, if dwell was started in the background */
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

static void mind(int socket, ErrandKind kind, char *command, pid_t target)
{
    sigset_t blocked, wanted = SIGNAL_SET(SIGCHLD, SIGTERM);
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    setpgid(0, 0);
    fd_keep_only(&socket, 1);
    prctl(PR_SET_NAME, "dwell-minder");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Minder minder = {.fds = {{socket, POLLIN},
                             {signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN},
                             {-1, POLLIN},
                             {-1, POLLIN}}};
    ErrandReport *report = &minder.report;
    bool may_resume = kind == ERRAND_TOOL && !is_stopped(target);
    g_autoptr(GError) error = nullptr;
    minder.has_children = g_spawn_async_with_pipes(
        nullptr, (char *[]){"/bin/sh", "-c", command, nullptr}, nullptr, G_SPAWN_DO_NOT_REAP_CHILD,
        prepare_command, nullptr, &minder.command, nullptr,
        kind == ERRAND_QUESTION ? &minder.fds[FROM_OUTPUT].fd : nullptr,
        &minder.fds[FROM_COMPLAINTS].fd, &error);
    if (error) {
        report->status = W_EXITCODE(127, 0);
        g_strlcpy(report->complaints, error->message, sizeof report->complaints);
    }
    /* A tool may go into the background, unless it has failed. */
    while (minder.has_children && !minder.must_end &&
           !(minder.has_status && (kind == ERRAND_QUESTION || report->status)))
        attend(&minder, NS_PER_S);
    report->ended_by_itself = !minder.must_end;
    end_descendants(&minder);
    while (!report->has_survivors && attend(&minder, 0))
        continue;
    report->has_resumed_target = may_resume && is_stopped(target) && kill(target, SIGCONT) == 0;
    send(socket, report, sizeof *report, MSG_NOSIGNAL);
}

bool errand_start(Errand *errand, ErrandKind kind, const char *command, pid_t target,
                  GError **error)
{
    g_autoptr(GString) line = g_string_new(command);
    g_autofree char *pid = g_strdup_printf("%d", target);
    g_string_replace(line, "%p", pid, 0);
    int sockets[2] = {-1, -1};
    pid_t minder =
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 ? fork() : -1;
    if (minder == 0) {
        close(sockets[0]);
        mind(sockets[1], kind, line->str, target);
        _exit(0);
    }
    int cause = errno;
    fd_close(&sockets[1]);
    if (minder < 0)
        fd_close(&sockets[0]);
    *errand = (Errand){minder, sockets[0]};
    return minder > 0 || fail(error, "cannot run '%s': %s", command, g_strerror(cause));
}

bool errand_finish(Errand *errand, ErrandReport *report, GError **error)
{
    shutdown(errand->socket, SHUT_WR);
    ssize_t size = TEMP_FAILURE_RETRY(recv(errand->socket, report, sizeof *report, 0));
    fd_close(&errand->socket);
    TEMP_FAILURE_RETRY(waitpid(errand->minder, nullptr, 0));
    if (size != sizeof *report)
        return fail(error, "the process that minded the command was killed, so that may run on");
    return !report->has_survivors ||
           fail(error, "a process that the command started cannot be ended, and runs on; it may "
                       "belong to another user");
}

bool errand_fail(const ErrandReport *report, const char *option, const char *advice, GError **error)
{
    g_autofree char *said = g_strstrip(g_strdup(report->complaints));
    g_autofree char *how =
        WIFSIGNALED(report->status)
            ? g_strdup_printf("was ended by a signal (%s)", g_strsignal(WTERMSIG(report->status)))
            : g_strdup_printf("exited with status %d", WEXITSTATUS(report->status));
    return fail(error, "the %s command %s%s%s%s", option, how, advice, *said ? "; it said:\n" : "",
                said);
}
