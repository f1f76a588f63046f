/* Races with an exec, made certain by acting from inside a stop. */
#include "proc/process.h"
#include "proc/task.h"
#include "trace/hold.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int go[2];

static void *sleep_on(void *unused)
{
    for (;;)
        pause();
    return nullptr;
}

static void exec_when_told()
{
    char byte = 0;
    pthread_create(&(pthread_t){}, nullptr, sleep_on, nullptr);
    if (read(go[0], &byte, 1) == 1)
        execl("/bin/true", "true", nullptr);
    _exit(1);
}

static pid_t await_second_thread(pid_t pid)
{
    for (;; g_usleep(1000)) {
        g_autoptr(GArray) tids = process_list_threads(pid);
        if (tids->len > 1)
            return g_array_index(tids, pid_t, tids->len - 1);
    }
}

static void have_it_killed(Hold *hold, void *data)
{
    g_assert_cmpint(write(go[1], "", 1), ==, 1);
    for (TaskStat stat; task_read_stat(hold->tracee.tid, &stat) && stat.state != 'Z';)
        g_usleep(1000);
}

static void do_nothing(Hold *hold, void *data) {}

static void ignore_release(Hold *hold, Repair repair, void *data) {}

static void serve_all(void (*stopped)(Hold *, void *))
{
    while (hold_in_flight()->length)
        if (!hold_serve_one(&(HoldHandler){do_nothing, stopped, ignore_release}))
            g_usleep(1000);
}

/* The exec waits for that thread to be reaped, and the next request waits for the exec. */
static void test_killed_in_its_stop()
{
    enum { PATIENCE_S = 60 };
    g_assert_cmpint(pipe(go), ==, 0);
    pid_t pid = fork();
    if (pid == 0)
        exec_when_told();
    alarm(PATIENCE_S);
    hold_signal_stops(true);
    Hold sibling = {}, leader = {};
    g_assert_true(hold_request(&sibling, pid, await_second_thread(pid), nullptr));
    serve_all(have_it_killed);
    hold_request(&leader, pid, pid, nullptr);
    /* Whether it then stops or has exited by now, it has got through its exec. */
    siginfo_t info;
    g_assert_cmpint(waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | __WALL), ==, 0);
    hold_forget(&leader);
}

int main(int argc, char **argv)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    sigprocmask(SIG_BLOCK, &deaths, nullptr);
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/hold/killed-in-its-stop", test_killed_in_its_stop);
    return g_test_run();
}
