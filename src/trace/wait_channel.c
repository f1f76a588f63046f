#include "trace/wait_channel.h"

#include <glib.h>

static const WaitChannel channels[] = {
    {"*futex*", "futex", EFFECT_NONE},
    {"*nanosleep*", "nanosleep", EFFECT_NONE},
    /* Every other function of a restarted nanosleep is hidden as part of the scheduler. */
    {"do_syscall_64", "nanosleep", EFFECT_NONE},
    {"do_sys_poll*", "poll", EFFECT_NONE},
    {"do_poll*", "poll", EFFECT_NONE},
    {"poll_schedule_timeout*", "poll", EFFECT_NONE},
    {"do_select*", "select", EFFECT_NONE},
    {"do_wait", "wait4", EFFECT_NONE},
    {"*sys_pause", "pause", EFFECT_NONE},
    {"*sigsuspend*", "rt_sigsuspend", EFFECT_NONE},
    {"kernel_clone", "vfork", EFFECT_NONE},
    {"*pipe_read", nullptr, EFFECT_NONE},
    {"do_wait_intr_irq", nullptr, EFFECT_NONE},
    {"signalfd_*", nullptr, EFFECT_NONE},
    {"rt_mutex_schedule", nullptr, EFFECT_NONE},
    {"locks_lock_inode_wait", nullptr, EFFECT_NONE},
    {"fcntl_setlk", nullptr, EFFECT_NONE},
    {"*epoll_wait*", nullptr, EFFECT_EINTR},
    {"ep_poll*", nullptr, EFFECT_EINTR},
    {"*sigtimedwait*", nullptr, EFFECT_EINTR},
    {"*semtimedop*", nullptr, EFFECT_EINTR},
    {"inet_csk_accept", nullptr, EFFECT_EINTR},
    {"*", nullptr, EFFECT_TRUNCATE},
};

const WaitChannel *wait_channel_classify(const char *channel)
{
    const WaitChannel *found = *channel > '0' ? channels : nullptr;
    while (found && !g_pattern_match_simple(found->pattern, channel))
        found++;
    return found;
}
