#include "shell/windows.h"

#include "base/clock.h"

constexpr int64_t LEAST_KEPT_NS = 30 * NS_PER_S;

bool windows_start(Windows *windows, Call *call, GError **error)
{
    *windows = (Windows){call, FOREVER};
    g_auto(Filter) filter = {};
    if (!call_check_options(call, &filter, error) ||
        !option_duration(call, "duration", &windows->duration_ns, error) ||
        !call_make_session(call, KEEP_NOTHING, error) || !call_connect(call, nullptr, error))
        return false;
    Session *session = call->session;
    if (!session_is_live(session))
        return fail_usage(error,
                          "this needs a live process: give -p PID, or in the shell `attach`");
    windows->was_on = session->is_on;
    if (session->has_collected && !call->own_session) {
        g_autoptr(Profile) before = windows_next(windows, error);
        if (!before)
            return false;
    }
    bool is_on = session_switch(session, true, error);
    windows->start_ns = clock_now_ns();
    return is_on;
}

Profile *windows_next(Windows *windows, GError **error)
{
    Call *call = windows->call;
    g_auto(Filter) filter = {};
    if (!call_filter(call, &filter, error))
        return nullptr;
    int64_t from_us = windows->reached_us;
    filter.from_us = MAX(filter.from_us, from_us);
    Session *session = call->session;
    g_autoptr(Profile) profile = session_query(
        session, &filter, QUERY_RECORDED | QUERY_CULPRITS | QUERY_THREAD_COUNTS, error);
    if (!profile)
        return nullptr;
    windows->reached_us = MAX(from_us, recording_extent(profile_recording(profile, 0)).end_us);
    /* Nothing else will read a one-shot's experiment, so it need not grow. */
    int64_t keep_ns = MAX(LEAST_KEPT_NS, 2 * (windows->reached_us - from_us) * NS_PER_US);
    if (call->own_session && keep_ns > session->settings.keep_ns) {
        session->settings.keep_ns = keep_ns;
        if (!session_apply_settings(session, error))
            return nullptr;
    }
    return g_steal_pointer(&profile);
}

int64_t windows_left_ns(const Windows *windows)
{
    int64_t spent_ns = clock_now_ns() - windows->start_ns;
    return MAX(windows->duration_ns - spent_ns, 0);
}

bool windows_end(const Windows *windows, GError **error)
{
    Session *session = windows->call->session;
    return session_switch(session, windows->was_on && session_is_live(session), error);
}
