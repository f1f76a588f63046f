/* A session's life, and its collector's. */
#include "session/session.h"

#include "base/fd.h"
#include "base/notice.h"
#include "store/file.h"

static void target_clear(gpointer data)
{
    Target *target = data;
    g_free(target->name);
    fd_close(&target->exit_fd);
}

Session *session_new(const Settings *settings, Keeping keeping)
{
    Session *session = g_new(Session, 1);
    *session = (Session){.settings = *settings,
                         .keeping = keeping,
                         .targets = g_array_new(FALSE, FALSE, sizeof(Target)),
                         .exit_status = -1};
    session->settings.debug_path = g_strdup(settings->debug_path);
    g_array_set_clear_func(session->targets, target_clear);
    return session;
}

void session_drop_launch(Session *session)
{
    if (session->launch)
        launch_close(session->launch);
    g_clear_pointer(&session->launch, g_free);
}

void session_forget_experiment(Session *session)
{
    if (session->is_numbered && session->is_superseded)
        experiment_remove(session->paths[0]);
    g_clear_pointer(&session->paths, g_strfreev);
    session->is_scratch = session->has_collected = false;
    session->is_numbered = session->is_superseded = false;
}

void session_free(Session *session)
{
    g_autoptr(GError) error = nullptr;
    if (!session_stop_collector(session, &error))
        notice("%s", error->message);
    if (session->launch && session->launch->pid > 0 && session->exit_status < 0)
        notice("process %d is left running", session->launch->pid);
    session_drop_launch(session);
    session_forget_experiment(session);
    g_array_unref(session->targets);
    g_free(session->settings.debug_path);
    g_free(session);
}

int64_t session_budget_ppm(const Session *session)
{
    return session->settings.rate_hz ? 0 : session->settings.budget_ppm ?: DEFAULT_BUDGET_PPM;
}

bool session_follows(const Session *session)
{
    Follow follow = session->settings.follow;
    return follow == FOLLOW_DEFAULT ? session->launch != nullptr : follow == FOLLOW_ON;
}

bool session_apply_settings(Session *session, GError **error)
{
    const Settings *settings = &session->settings;
    return !session->client ||
           (session_ask(session, ASK_RATE, settings->rate_hz ?: DEFAULT_RATE_HZ, nullptr, error) &&
            session_ask(session, ASK_BUDGET,
                        session_budget_ppm(session)
                            ?: -(settings->budget_ppm ?: DEFAULT_BUDGET_PPM),
                        nullptr, error) &&
            session_ask(session, ASK_KEEP, settings->keep_ns, nullptr, error) &&
            session_ask(session, ASK_LIMIT, settings->limit_bytes, nullptr, error) &&
            session_ask(session, ASK_KERNEL, settings->with_kernel_stacks, nullptr, error) &&
            session_ask(session, ASK_FOLLOW, session_follows(session), nullptr, error) &&
            session_ask(session, ASK_ENGINE, settings->engine, nullptr, error) &&
            session_ask(session, ASK_EVENTS, 0, settings->events, error) &&
            session_ask(session, ASK_SYSCALLS, settings->syscalls != nullptr, settings->syscalls,
                        error) &&
            (!settings->debug_path ||
             session_ask(session, ASK_DEBUG_PATH, 0, settings->debug_path, error)));
}

bool session_start_collector(Session *session, GError **error)
{
    session->client = client_start(session->launch, error);
    return session->client && session_apply_settings(session, error);
}

bool session_stop_collector(Session *session, GError **error)
{
    Client *client = g_steal_pointer(&session->client);
    g_array_set_size(session->targets, 0);
    session->is_on = false;
    if (!client)
        return true;
    int64_t repairs = 0;
    bool had_died = client->has_died;
    bool done = had_died || client_ask(client, ASK_FINISH, 0, nullptr, &repairs, error);
    if (done && !had_died && client->halt_reason)
        notice("%s", client->halt_reason);
    if (repairs)
        notice("the collector stays behind until %ld thread%s reached the stop that was "
               "requested, and been released",
               repairs, repairs == 1 ? " has" : "s have");
    if (session->is_scratch) {
        if (client->has_died)
            experiment_remove(session->paths[0]);
        session_forget_experiment(session);
    }
    client_free(client);
    return done;
}
