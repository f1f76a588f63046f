/* The session's experiment: switching collection, and saving, opening and querying it. */
#include "session/session.h"

#include "base/error.h"
#include "base/notice.h"
#include "base/path.h"
#include "store/file.h"

enum { MAX_SWEEP_TRIES = 3 };

static bool store_into(Session *session, const char *path, bool is_scratch, GError **error)
{
    session->is_on = false; /* the collector switches off even if it cannot open `path` */
    if (!session_ask(session, ASK_STORE, is_scratch, path, error)) {
        experiment_remove(path);
        return false;
    }
    session_forget_experiment(session);
    session->paths = g_strdupv((char *[]){(char *)path, nullptr});
    session->is_scratch = is_scratch;
    session->client->has_store = true;
    return true;
}

bool session_record_into(Session *session, const char *path, GError **error)
{
    return store_into(session, path, false, error);
}

static bool store_into_scratch(Session *session, GError **error)
{
    g_autofree char *path = experiment_create_temporary(error);
    return path && store_into(session, path, true, error);
}

bool session_prepare_store(Session *session, GError **error)
{
    if (session->client->has_store && (!session->is_scratch || session->keeping == KEEP_NOTHING))
        return true;
    if (session->keeping == KEEP_NOTHING)
        return store_into_scratch(session, error);
    g_autoptr(GError) refusal = nullptr;
    g_autofree char *path = experiment_create_numbered(&refusal);
    if (!path) {
        notice("%s", refusal->message);
        path = experiment_create_temporary(error);
    }
    if (!path || !store_into(session, path, false, error))
        return false;
    notice("recording into %s", path);
    session->is_numbered = true;
    return true;
}

bool session_switch(Session *session, bool on, GError **error)
{
    session->is_armed = on && !session_is_live(session);
    if (!session->client || session->is_armed || on == session->is_on)
        return true;
    if ((on && !(session_prepare_store(session, error) &&
                 session_ask(session, ASK_ARM, 0, nullptr, error))) ||
        !session_ask(session, on ? ASK_ON : ASK_OFF, 0, nullptr, error))
        return false;
    session->is_on = on;
    session->has_collected |= on;
    session->is_full = false;
    session->is_superseded &= !on;
    return true;
}

bool session_close_store(Session *session, GError **error)
{
    if (!session->client || session->client->has_died)
        return true;
    if (!session_flush(session, error) || !session_ask(session, ASK_STORE, 0, nullptr, error))
        return false;
    session->client->has_store = session->is_on = false;
    return true;
}

bool session_mark(Session *session, const char *name, GError **error)
{
    if (!session_is_live(session))
        return fail(error, "no process is attached, so there is no recording to mark");
    session->is_superseded = false;
    return session_prepare_store(session, error) && session_ask(session, ASK_MARK, 0, name, error);
}

bool session_reset(Session *session, GError **error)
{
    bool was_on = session->is_on;
    /* A file that the user has named or saved is kept. */
    bool was_superseded = session->is_superseded;
    session->is_superseded = session->is_numbered;
    if (!session_is_live(session)) {
        session_forget_experiment(session);
        return true;
    }
    if (store_into_scratch(session, error))
        return session_switch(session, was_on, error);
    /* The old experiment stays, and collection into it resumes. */
    session->is_superseded = was_superseded;
    session_switch(session, was_on, nullptr);
    return false;
}

bool session_open(Session *session, char *const *paths, GError **error)
{
    if (session_is_live(session))
        return fail(error, "a process is attached; `detach` first, or give one report -e FILE");
    g_auto(GStrv) copy = path_remove_duplicates(paths);
    for (char **path = copy; *path; path++) {
        g_autoptr(sqlite3) db = experiment_open(*path, error);
        if (!db)
            return false;
    }
    session->is_superseded = false;
    session_forget_experiment(session);
    session->paths = g_steal_pointer(&copy);
    session->has_collected = true;
    return true;
}

bool session_flush(Session *session, GError **error)
{
    return !session->client || session->client->has_died ||
           session_ask(session, ASK_FLUSH, 0, nullptr, error);
}

bool session_settle(Session *session, GError **error)
{
    if (session->has_collected)
        return session_flush(session, error);
    if (session_is_live(session))
        return fail(error, "nothing has been collected yet: use `collect on` and `wait`, or add -d "
                           "DURATION");
    return fail_usage(error, "there is nothing to report on: give -p PID, -e FILE or -- PROGRAM, "
                             "or in the shell `attach`, `run` or `open`");
}

bool session_is_writing(const Session *session, const char *path)
{
    return session->client && session->paths && path_is_same_file(path, session->paths[0]);
}

bool session_check_single_experiment(Session *session, const char *command, GError **error)
{
    return session_settle(session, error) &&
           (!session->paths[1] ||
            fail(error, "several experiments are open, and `%s` takes one", command));
}

bool session_sweep(Session *session, int64_t number, GError **error)
{
    if (!session->client->has_store && !store_into_scratch(session, error))
        return false;
    /* The first look at a thread may show that more of its stack is needed. */
    int64_t wanting = 1;
    for (int tries = 0; wanting && tries < MAX_SWEEP_TRIES; tries++)
        if (!client_ask(session->client, ASK_SWEEP, number, nullptr, &wanting, error))
            return false;
    return true;
}

Profile *session_query(Session *session, const Filter *filter, QueryScope scope, GError **error)
{
    if (!(scope & QUERY_SWEEPS ? session_flush : session_settle)(session, error))
        return nullptr;
    return query_run(session->paths, filter, scope, error);
}
