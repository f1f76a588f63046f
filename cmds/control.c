#include "base/clock.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "shell/call.h"
#include "shell/output.h"
#include "shell/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

constexpr int64_t START_POLL_NS = 10 * NS_PER_MS;

/* What follows `start` or `serve`. */
static const Command server = {.name = "control", .shared = TAKES_SOURCE};

static bool serve(Call *call, GError **error)
{
    int64_t duration_ns = FOREVER;
    if (!option_duration(call, "duration", &duration_ns, error) ||
        !call_make_session(call, KEEP_NUMBERED, error) || !call_connect(call, nullptr, error) ||
        !session_wait(call->session, duration_ns, error))
        return false;
    signals_clear_interrupt();
    return true;
}

static void leave_terminal(gpointer unused)
{
    setsid();
}

/* It has ended before it listened, and the log says why. */
static bool tell_early_end(const char *log, int status, GError **error)
{
    g_autofree char *text = nullptr;
    if (!g_file_get_contents(log, &text, nullptr, nullptr) || !*text || !WIFEXITED(status))
        return check_shell_status("dwell control serve", status, error) &&
               fail(error, "dwell has left already");
    g_set_error(error, DWELL_ERROR, WEXITSTATUS(status) ?: ERROR_FAILED, "%s",
                g_strchomp(text) + (g_str_has_prefix(text, "dwell: ") ? strlen("dwell: ") : 0));
    return false;
}

static bool spawn_server(char **words, int log_fd, const char *log, pid_t *pid, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", nullptr);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program ?: "dwell", "control", "serve", nullptr);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    if (!g_spawn_async_with_fds(nullptr, argv, nullptr, G_SPAWN_DO_NOT_REAP_CHILD, leave_terminal,
                                nullptr, pid, -1, log_fd, log_fd, error))
        return false;
    for (int status = 0; !sender_can_reach(*pid); signals_poll(nullptr, 0, START_POLL_NS)) {
        if (waitpid(*pid, &status, WNOHANG) == *pid)
            return tell_early_end(log, status, error);
        if (signals_pending()) {
            kill(*pid, SIGTERM);
            return fail(error, "interrupted");
        }
    }
    return true;
}

/* It must not keep the caller's output open, which a `$(...)` would wait on. */
static bool start(const Call *call, GError **error)
{
    g_autofree char *log = g_strdup("dwell-XXXXXX.log");
    g_auto(Fd) log_fd = g_mkstemp_full(log, O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return fail(error, "cannot make a log in this folder: %s", g_strerror(errno));
    pid_t pid = 0;
    if (!spawn_server(call->operands + 1, log_fd, log, &pid, error)) {
        unlink(log);
        return false;
    }
    fprintf(call->out, "%d\n", pid);
    notice("dwell %d is listening, and its own output goes to %s", pid, log);
    return true;
}

static bool start_or_serve(const Call *call, bool in_background, GError **error)
{
    Call inner = {
        .shell = call->shell, .command = &server, .out = call->out, .session = call->session};
    bool done =
        options_parse(&inner, call->operands, error) &&
        (call_names_source(&inner) ||
         fail_usage(error, "`control %s` needs -p PID|NAME or -- PROGRAM", call->operands[0])) &&
        (in_background ? start(call, error) : serve(&inner, error));
    g_clear_pointer(&inner.own_session, session_free);
    options_clear(&inner);
    return done;
}

static bool run(Call *call, GError **error)
{
    const char *first = call->operands[0];
    if (!first) {
        if (option_value(call, "to"))
            return fail_usage(error, "--to goes with COMMANDS to send");
        g_autoptr(Table) table = sender_list();
        return call_show(call, table, error);
    }
    bool starts = g_ascii_strcasecmp(first, "start") == 0;
    if (starts || g_ascii_strcasecmp(first, "serve") == 0)
        return call_refuse_options(call, LIST("to", "format"), first, error) &&
               start_or_serve(call, starts, error);
    if (option_value(call, "format"))
        return fail_usage(error, "--format goes after the command that it is for");
    g_autofree char *commands = split_join_words(call->operands);
    return sender_send(option_value(call, "to"), commands, call->out, error);
}

const Command command_control = {
    .name = "control",
    .group = "Collect",
    .operands = "[--to PID|NAME] COMMANDS | start SOURCE | serve SOURCE",
    .summary = "send commands to a running dwell, or start one for that",
    .details =
        "Their output and status come back, and their paths are the sender's. Any dwell of the "
        "same user answers while it waits: at its prompt, in `wait` or in `record`. Alone, "
        "`control` lists those.\n\n"
        "`control start` takes -p PID or -- PROGRAM and `record`'s settings, and prints the pid of "
        "a dwell in the background once that listens. It leaves on `quit`, after -d, or when its "
        "targets exit. `control serve` is the same in the foreground.",
    .examples = LIST("control start -p ledgerd; control --to ledgerd 'mark load; collect on'; "
                     "control --to ledgerd quit"),
    .shared = TAKES_FORMAT,
    .options = OPTIONS({"to", 0, "PID|NAME", "that dwell or its target, if several are running"}),
    .max_operands = ANY_NUMBER,
    .has_raw_operands = true,
    .words = LIST("start", "serve", "quit"),
    .completion = COMPLETE_COMMANDS,
    .run = run,
};
