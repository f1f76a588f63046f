#include "shell/shell.h"

#include "base/fd.h"
#include "base/signals.h"
#include "shell/attend.h"
#include "shell/dbx.h"
#include "shell/help.h"
#include "shell/listener.h"
#include "shell/options.h"
#include "shell/output.h"
#include "shell/triggers.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MAX_NESTING = 32 };

Shell *shell_new(const Command *const *commands)
{
    Shell *shell = g_new(Shell, 1);
    *shell = (Shell){
        .commands = commands,
        .session = session_new(&(Settings){}, KEEP_NUMBERED),
        .aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .filters = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr,
                                         (GDestroyNotify)g_ptr_array_unref),
        .source_map = g_ptr_array_new_null_terminated(1, g_free, TRUE),
        .out = stdout,
        .aliases_in_use = g_hash_table_new(g_str_hash, g_str_equal),
        .triggers = triggers_new(),
        .listener = listener_new(),
    };
    session_set_attendant((Attendant){attend, shell});
    return shell;
}

void shell_free(Shell *shell)
{
    session_set_attendant((Attendant){});
    session_free(shell->session);
    listener_free(shell->listener); /* only now is whoever sent `quit` let go */
    triggers_free(shell->triggers);
    g_hash_table_unref(shell->aliases);
    g_hash_table_unref(shell->filters);
    g_ptr_array_unref(shell->source_map);
    g_hash_table_unref(shell->aliases_in_use);
    g_free(shell);
}

const Command *shell_find_command(const Shell *shell, const char *name)
{
    for (const Command *const *command = shell->commands; *command; command++)
        if (g_ascii_strcasecmp(name, (*command)->name) == 0 ||
            ((*command)->other_name && g_ascii_strcasecmp(name, (*command)->other_name) == 0))
            return *command;
    return nullptr;
}

const Command *shell_resolve_command(const Shell *shell, const char *name, GError **error)
{
    const Command *found = shell_find_command(shell, name);
    if (found)
        return found;
    g_autoptr(GString) candidates = g_string_new(nullptr);
    int count = 0;
    for (const Command *const *command = shell->commands; *name && *command; command++) {
        if (g_ascii_strncasecmp(name, (*command)->name, strlen(name)) == 0) {
            found = *command;
            g_string_append_printf(candidates, "%s%s", count++ ? " or " : "", found->name);
        }
    }
    if (count == 1 && shell->is_at_prompt)
        return found;
    const char *advice = dbx_advice(name);
    if (advice)
        (void)fail_usage(error, "dwell has no '%s': %s", name, advice);
    else if (count)
        (void)fail_usage(error, "unknown command '%s': write out %s", name, candidates->str);
    else
        (void)fail_usage(error, "unknown command '%s'; `help` lists the commands", name);
    return nullptr;
}

static bool run_call(Call *call, GError **error)
{
    const char *path =
        call->command->shared & TAKES_OUTPUT ? option_value(call, "output") : nullptr;
    Output output = {};
    bool done =
        !path || strcmp(path, "-") == 0 || output_open(&output, REDIRECT_WRITE, path, error);
    call->out = output.stream ?: call->out;
    const Command *outer = call->shell->running;
    call->shell->running = call->command;
    done = done && call->command->run(call, error);
    call->shell->running = outer;
    attend_clear_lost_reader(call->shell);
    return output_close(&output, done, error) &&
           output_flush(call->shell->out, "the output", error);
}

bool shell_run_words(Shell *shell, char **words, GError **error)
{
    const Command *command = shell_resolve_command(shell, words[0], error);
    if (!command)
        return false;
    if (g_strcmp0(words[1], "--help") == 0) {
        help_print_command(command, shell->out);
        return true;
    }
    Call call = {.shell = shell, .command = command, .out = shell->out, .session = shell->session};
    bool done = options_parse(&call, words, error) && attend_to_exits(shell, error) &&
                attend_allows(&call, error) && (shell->must_quit || run_call(&call, error));
    g_clear_pointer(&call.own_session, session_free);
    options_clear(&call);
    return done;
}

/* Not system(): a load test that is run this way may set off triggers, and send commands. */
static bool run_unix_command(Shell *shell, const char *command, GError **error)
{
    fflush(nullptr);
    const char *line = *command ? command : "exec \"${SHELL:-sh}\"";
    pid_t pid = 0;
    int status = 0;
    int cause = posix_spawn(&pid, "/bin/sh", nullptr, nullptr,
                            (char *[]){"sh", "-c", (char *)line, nullptr}, environ);
    if (cause)
        return fail(error, "cannot run /bin/sh for '%s': %s", line, g_strerror(cause));
    g_auto(Fd) exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool fine = true;
    while (exit_fd >= 0 && (fine = attend_until_readable(shell, exit_fd, error))) {
        if (shell->must_quit)
            return true;
        if (attend_clear_lost_reader(shell))
            continue;
        if (signals_pending() != SIGINT)
            break;
        /* It is for the command to end, or not. */
        if (!signals_from_terminal())
            kill(pid, SIGINT);
        signals_clear_interrupt();
    }
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    signals_clear_interrupt();
    return fine && check_shell_status(line, status, error);
}

static bool check_words(Shell *shell, char **words, GError **error)
{
    Call call = {.shell = shell, .command = shell_resolve_command(shell, words[0], error)};
    bool fine = call.command && options_parse(&call, words, error) &&
                (strcmp(call.command->name, "when") != 0 || triggers_check(&call, error));
    options_clear(&call);
    return fine;
}

typedef bool (*TextAction)(Shell *shell, const char *text, GError **error);
typedef bool (*WordsAction)(Shell *shell, char **words, GError **error);

static bool expand_command(Shell *shell, const char *text, TextAction on_alias,
                           WordsAction on_words, GError **error)
{
    g_autofree char *name = g_strndup(text, strcspn(text, " \t"));
    const char *alias = g_hash_table_lookup(shell->aliases, name);
    /* Within its own text, an alias's name means the command. */
    if (alias && !g_hash_table_contains(shell->aliases_in_use, name)) {
        g_autofree char *line = g_strconcat(alias, text + strlen(name), nullptr);
        g_hash_table_add(shell->aliases_in_use, name);
        bool done = on_alias(shell, line, error);
        g_hash_table_remove(shell->aliases_in_use, name);
        return done;
    }
    g_auto(GStrv) words = split_words(text, error);
    return words && on_words(shell, words, error);
}

static bool run_command(Shell *shell, const char *text, GError **error)
{
    return *text == '!' ? run_unix_command(shell, text + 1, error)
                        : expand_command(shell, text, shell_run_line, shell_run_words, error);
}

static bool open_destination(Output *output, const Sentence *sentence, GError **error)
{
    if (sentence->redirect == REDIRECT_PIPE)
        return output_open(output, REDIRECT_PIPE, sentence->destination, error);
    g_auto(GStrv) words = split_words(sentence->destination, error);
    if (words && words[1])
        return fail_usage(error, "'>' takes one file and ends its command, but '%s' follows",
                          words[1]);
    return words && output_open(output, sentence->redirect, words[0], error);
}

static bool run_sentence(Shell *shell, const Sentence *sentence, GError **error)
{
    FILE *before = shell->out;
    const char *path_before = shell->out_path;
    Output output = {};
    bool done = !sentence->redirect || open_destination(&output, sentence, error);
    shell->out = output.stream ?: before;
    if (output.stream)
        shell->out_path = output.file ? output.destination : nullptr;
    done = done && run_command(shell, sentence->command, error);
    shell->out = before;
    shell->out_path = path_before;
    return output_close(&output, done, error);
}

static bool check_sentence(Shell *shell, const Sentence *sentence, GError **error)
{
    return *sentence->command == '!' ||
           expand_command(shell, sentence->command, shell_check_line, check_words, error);
}

static bool each_sentence(Shell *shell, const char *line,
                          bool (*act)(Shell *, const Sentence *, GError **), GError **error)
{
    if (shell->nesting == MAX_NESTING)
        return fail(error, "scripts, aliases and blocks are nested deeper than the limit of %d",
                    MAX_NESTING);
    g_autoptr(GArray) sentences = split_line(line, error);
    bool done = sentences != nullptr;
    shell->nesting++;
    for (guint i = 0; done && i < sentences->len && !shell->must_quit; i++)
        done = signals_pending() ? fail(error, "interrupted")
                                 : act(shell, &g_array_index(sentences, Sentence, i), error);
    shell->nesting--;
    return done;
}

bool shell_run_line(Shell *shell, const char *line, GError **error)
{
    return each_sentence(shell, line, run_sentence, error);
}

bool shell_check_line(Shell *shell, const char *line, GError **error)
{
    return each_sentence(shell, line, check_sentence, error);
}
