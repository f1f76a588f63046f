#include "base/clock.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/units.h"
#include "report/summary.h"
#include "shell/call.h"
#include "store/file.h"
#include "store/output_file.h"

/* A signal sent to the whole process group reaches the program a moment after dwell. */
constexpr int64_t LAST_BREATH_NS = 100 * NS_PER_MS;

/* With --force, the old file stays until the new recording has ended, and `replacement` is set. */
static char *create_file(const Call *call, OutputFile **replacement, GError **error)
{
    const char *path = option_value(call, "output");
    if (!path)
        return experiment_create_numbered(error);
    if (!option_value(call, "force") ||
        !g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return experiment_create(path, error) ? g_strdup(path) : nullptr;
    Session *session = call->session;
    if (!session->is_on && session_is_writing(session, path) &&
        !session_close_store(session, error))
        return nullptr;
    *replacement = output_file_open(path, OUTPUT_EXPERIMENT | OUTPUT_REPLACE, error);
    return *replacement ? g_strdup(output_file_get_temporary_path(*replacement)) : nullptr;
}

/* A recording that has failed, or cannot replace `path`, is kept under a numbered name instead. */
static bool replace_file(Session *session, const char *path, OutputFile *replacement,
                         GError **failure, GError **error)
{
    /* SQLite finds a journal by the file's name, so opening rolls back that of a dead collector. */
    g_autoptr(sqlite3) db =
        session_close_store(session, error) ? experiment_open(session->paths[0], error) : nullptr;
    if (!db) {
        output_file_keep_temporary(replacement);
        notice("%s is unchanged, and the new recording is in %s", path, session->paths[0]);
        return false;
    }
    sqlite3_close(g_steal_pointer(&db));
    g_autofree char *final_path = g_strdup(path);
    if (*failure || !output_file_commit(replacement, failure)) {
        notice("%s is unchanged", path);
        g_free(final_path);
        final_path = output_file_commit_beside(replacement);
    }
    g_free(session->paths[0]);
    session->paths[0] = g_steal_pointer(&final_path);
    return true;
}

static void print_summary(const Call *call)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Profile) profile = session_query(
        call->session, &(Filter){}, QUERY_RECORDED | QUERY_CULPRITS | QUERY_ANY_THREAD, &error);
    /* A launched program's output is its own. */
    if (profile && profile->total_us)
        summary_print(profile, call->program ? stderr : call->out);
    else if (!profile && call->session->has_collected)
        notice("there is no summary: %s", error->message);
    fflush(call->out);
}

static bool await_program(Call *call, bool timed_out, GError **error)
{
    Session *session = call->session;
    if (timed_out && session->exit_status < 0)
        notice("waiting for %s to exit", call->program[0]);
    if (session->exit_status < 0 && !timed_out)
        g_usleep(LAST_BREATH_NS / NS_PER_US);
    if (!session_wait(session, timed_out ? FOREVER : 0, error))
        return false;
    signals_clear_interrupt();
    call->shell->exit_status = MAX(session->exit_status, 0);
    return true;
}

static bool run(Call *call, GError **error)
{
    int64_t duration_ns = FOREVER;
    if (!option_duration(call, "duration", &duration_ns, error) ||
        !call_make_session(call, KEEP_NUMBERED, error))
        return false;
    Session *session = call->session;
    if (!call->own_session && !session_is_live(session))
        return call_collect(call, 0, error);
    g_autoptr(OutputFile) replacement = nullptr;
    g_autofree char *path = create_file(call, &replacement, error);
    if (!path)
        return false;
    if (!call_connect(call, path, error)) {
        experiment_remove(path);
        return false;
    }
    int64_t start_ns = clock_now_ns();
    g_autoptr(GError) failure = nullptr;
    call_collect(call, duration_ns, &failure);
    bool timed_out = failure || session->is_full || clock_now_ns() - start_ns >= duration_ns;
    if (replacement
            ? !replace_file(session, option_value(call, "output"), replacement, &failure, error)
            : !session_flush(session, error))
        return false;
    if (failure)
        notice("%s", failure->message);
    print_summary(call);
    notice("the experiment is in %s", session->paths[0]);
    if (call->program && !await_program(call, timed_out, error))
        return false;
    call->shell->exit_status = call->shell->exit_status ?: failure != nullptr;
    return true;
}

const Command command_record = {
    .name = "record",
    .group = "Collect",
    .summary = "collect into a new experiment file",
    .details = "It runs until -d is up, Ctrl-C, or the target's exit. The file is written as it "
               "goes, and its summary is printed at the end. "
               "A program after -- keeps its input, output and terminal, and dwell exits with its "
               "status.",
    .examples = LIST("record -p ledgerd -d 500ms", "record -o sleep.dwell -- sleep 0.2"),
    .shared = TAKES_SOURCE,
    .options = OPTIONS({"output", 'o', "FILE", "the experiment's name, in place of test.N.dwell"},
                       {"force", 0, nullptr, "replace that file if it exists"}),
    .run = run,
};
