#include "trace/watchdog.h"

#include "base/clock.h"

#include <glib.h>
#include <signal.h>

constexpr int64_t MIN_RESET_INTERVAL_NS = 5 * NS_PER_MS;

/*
 * SIGSTOP discards a pending SIGCONT, and the timer that sent it never fires again. A starved
 * tracer may have left one pending, so later timers follow the first.
 */
static struct {
    const int64_t timeout_ns;
    const int signal;
    bool exists;
    timer_t id;
} timers[] = {{25 * NS_PER_MS, SIGCONT},
              {200 * NS_PER_MS, SIGCONT},
              {1600 * NS_PER_MS, SIGCONT},
              {5 * NS_PER_S, SIGKILL}};

static int64_t reset_ns; /* 0 while it is disarmed */

static bool set_timers(bool is_armed)
{
    bool is_set = true;
    for (size_t i = 0; i < G_N_ELEMENTS(timers); i++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = timers[i].signal};
        struct timespec period = clock_timeout(is_armed ? timers[i].timeout_ns : 0);
        timers[i].exists =
            timers[i].exists || timer_create(CLOCK_MONOTONIC, &event, &timers[i].id) == 0;
        is_set &=
            timers[i].exists &&
            timer_settime(timers[i].id, 0, &(struct itimerspec){period, period}, nullptr) == 0;
    }
    return is_set;
}

bool watchdog_reset()
{
    int64_t now_ns = clock_now_ns();
    if (!reset_ns || now_ns - reset_ns >= MIN_RESET_INTERVAL_NS)
        reset_ns = set_timers(true) ? now_ns : 0;
    if (!reset_ns)
        set_timers(false);
    return reset_ns != 0;
}

void watchdog_disarm()
{
    if (reset_ns)
        set_timers(false);
    reset_ns = 0;
}

void watchdog_disarm_if_stale()
{
    if (reset_ns && clock_now_ns() - reset_ns >= MIN_RESET_INTERVAL_NS)
        watchdog_disarm();
}
