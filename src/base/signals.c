#include "base/signals.h"

#include "base/clock.h"

#include <glib.h>
#include <signal.h>

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD};
static struct sigaction inherited[G_N_ELEMENTS(handled)];
static volatile sig_atomic_t pending, from_terminal;

static struct {
    struct sigaction inherited;
    volatile sig_atomic_t count;
    bool is_caught;
} counted[NSIG];
static volatile sig_atomic_t has_new_count;

static void note_signal(int number, siginfo_t *info, void *context)
{
    if (number == SIGTERM || number == SIGHUP || (number == SIGINT && !pending)) {
        pending = number;
        from_terminal = info->si_code == SI_KERNEL;
    }
}

void signals_install()
{
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++) {
        int number = handled[i];
        /* No SA_RESTART: Ctrl-C must end a command that is blocked on its input or output. */
        struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};
        if (number == SIGCHLD)
            action = (struct sigaction){.sa_handler = SIG_DFL};
        sigaction(number, &action, &inherited[i]);
        if (number == SIGHUP && inherited[i].sa_handler == SIG_IGN) /* under nohup */
            sigaction(number, &inherited[i], nullptr);
    }
}

void signals_restore()
{
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaction(handled[i], &inherited[i], nullptr);
    for (int number = 1; number < NSIG; number++)
        if (counted[number].is_caught)
            sigaction(number, &counted[number].inherited, nullptr);
}

int signals_pending()
{
    return pending;
}

bool signals_from_terminal()
{
    return from_terminal;
}

void signals_clear_interrupt()
{
    if (pending == SIGINT)
        pending = 0;
}

void signals_interrupt()
{
    note_signal(SIGINT, &(siginfo_t){.si_code = SI_USER}, nullptr);
}

static void count_signal(int number)
{
    counted[number].count++;
    has_new_count = true;
}

int signals_count(int number)
{
    struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESTART};
    if (!counted[number].is_caught)
        counted[number].is_caught = sigaction(number, &action, &counted[number].inherited) == 0;
    return counted[number].count;
}

int signals_poll(struct pollfd *fds, nfds_t count, int64_t timeout_ns)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    struct timespec timeout = clock_timeout(pending || has_new_count ? 0 : timeout_ns);
    has_new_count = false;
    int ready = ppoll(fds, count, &timeout, &before);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return ready;
}

sigset_t signal_set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}
