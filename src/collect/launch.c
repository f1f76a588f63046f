#include "collect/launch.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "proc/access.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { READ_END, WRITE_END };

bool launch_prepare(Launch *launch, GError **error)
{
    launch->front = getpid();
    launch->front_group = getpgrp();
    int *pipes[] = {launch->gate, launch->failure, launch->news};
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++)
        pipes[i][READ_END] = pipes[i][WRITE_END] = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++)
        if (pipe2(pipes[i], O_CLOEXEC) != 0)
            return fail(error, "cannot start %s: %s", launch->argv[0], g_strerror(errno));
    return true;
}

static bool read_number(int fd, int *number)
{
    return TEMP_FAILURE_RETRY(read(fd, number, sizeof *number)) == sizeof *number;
}

static bool write_number(int fd, int number)
{
    return write(fd, &number, sizeof number) == sizeof number;
}

G_NORETURN static void become_program(const Launch *launch)
{
    int go = 0;
    setpgid(0, launch->in_own_group ? 0 : launch->front_group);
    if (launch->without_stdin)
        dup2(fd_open_null(), STDIN_FILENO);
    signals_restore();
    /* Under Yama, for a later collector: that of `overhead`, or of `attach` after `detach`. */
    prctl(PR_SET_PTRACER, launch->front);
    if (read_number(launch->gate[READ_END], &go)) {
        execvp(launch->argv[0], launch->argv);
        write_number(launch->failure[WRITE_END], errno);
    }
    _exit(127);
}

G_NORETURN static void become_keeper(const Launch *launch)
{
    close(launch->gate[WRITE_END]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t program = fork();
    if (program == 0)
        become_program(launch);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    prctl(PR_SET_NAME, "dwell-keeper");
    int news = launch->news[WRITE_END];
    fd_keep_only(&news, 1);
    write_number(news, program);
    fcntl(news, F_SETFL, O_NONBLOCK);
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WUNTRACED)) > 0;)
        if (pid == program)
            write_number(news, status);
    _exit(0);
}

pid_t launch_fork_keeper(const Launch *launch)
{
    pid_t keeper = fork();
    if (keeper == 0)
        become_keeper(launch);
    return MAX(keeper, 0);
}

/* The exec closes this pipe, and the kernel then signals its owner before that runs any further. */
static bool stop_after_exec(const Launch *launch)
{
    int fd = launch->failure[READ_END];
    return fcntl(fd, F_SETOWN, launch->pid) == 0 && fcntl(fd, F_SETSIG, SIGSTOP) == 0 &&
           fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

bool launch_release(Launch *launch, GError **error)
{
    fd_close(&launch->failure[WRITE_END]);
    fd_close(&launch->news[WRITE_END]);
    int cause = EAGAIN;
    bool exists = read_number(launch->news[READ_END], &launch->pid) && launch->pid > 0;
    /* Now, so that a long job is not run for nothing. It leaves when its gate is closed. */
    g_autofree char *denial = exists ? access_denial(launch->pid) : nullptr;
    if (denial)
        return fail(error, "cannot sample %s, so it was not started: %s", launch->argv[0], denial);
    if (exists && (!launch->is_held || stop_after_exec(launch)) &&
        write_number(launch->gate[WRITE_END], 1) && !read_number(launch->failure[READ_END], &cause))
        return true;
    if (launch->is_held && launch->pid > 0)
        kill(launch->pid, SIGCONT);
    return fail(error, "cannot start %s: %s", launch->argv[0], g_strerror(cause));
}

bool launch_read_status(Launch *launch, int *status)
{
    return read_number(launch->news[READ_END], status);
}

void launch_close(Launch *launch)
{
    for (int end = READ_END; end <= WRITE_END; end++) {
        fd_close(&launch->gate[end]);
        fd_close(&launch->failure[end]);
        fd_close(&launch->news[end]);
    }
}
