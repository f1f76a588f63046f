#include "shell/start.h"

#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "shell/attend.h"
#include "shell/call.h"
#include "shell/complete.h"
#include "shell/help.h"
#include "shell/manual.h"
#include "shell/prompt.h"
#include "store/file.h"
#include "store/output_file.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

static const Command program = {
    .name = "dwell",
    .operands = "[-c COMMANDS | -f SCRIPT] [PID|NAME|FILE], or dwell COMMAND; see `dwell help`",
    .options = OPTIONS({"command", 'c', "COMMANDS", "run these, with `;` between them"},
                       {"file", 'f', "SCRIPT", "run the commands in this file"},
                       {"pid", 'p', "PID|NAME", "attach to this process first"},
                       {"experiment", 'e', "FILE", "open this experiment first"},
                       {"help", 'h', nullptr, "list the commands"},
                       {"version", 'V', nullptr, "print the version"},
                       {"manual", 0, nullptr, "print this page's source"},
                       {"complete", 0, "LINE",
                        "for shells: print the line's last word and what it may become, or fail if "
                        "it is a file's name"}),
    .max_operands = 2,
    .completion = COMPLETE_PROCESSES,
};

/* Under `#!/usr/bin/env dwell`, a script's name comes with no -f before it. */
static bool is_own_script(const char *path)
{
    char line[256] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : nullptr;
    if (!file)
        return false;
    bool has_line = fgets(line, sizeof line, file) != nullptr;
    fclose(file);
    return has_line && g_str_has_prefix(line, "#!") && strstr(line, "dwell");
}

static bool sort_operands(Call *call, GError **error)
{
    char **operand = call->operands;
    if (*operand && is_own_script(*operand))
        option_set(call, "file", *operand++);
    if (*operand && operand[1])
        return shell_resolve_command(call->shell, *operand, error) &&
               fail_usage(error, "the command comes first: dwell %s ...", *operand);
    if (*operand)
        option_set(call,
                   experiment_is_at(*operand) || g_str_has_suffix(*operand, ".dwell") ? "experiment"
                                                                                      : "pid",
                   *operand);
    return true;
}

static bool run_shell(Call *call, GError **error)
{
    Shell *shell = call->shell;
    char **lines = option_values(call, "command"), **scripts = option_values(call, "file");
    bool is_batch = lines || scripts;
    shell->session->is_interactive = !is_batch && isatty(STDIN_FILENO);
    if (shell->session->is_interactive)
        prompt_read_startup_file(shell);
    if ((option_value(call, "experiment") &&
         !call_refuse_options(call, LIST("pid"), "a saved experiment", error)) ||
        !call_connect(call, nullptr, error))
        return false;
    if (shell->session->is_interactive) {
        prompt_run(shell);
        return true;
    }
    bool done = is_batch || shell_run_script(shell, "-", error);
    for (; done && scripts && *scripts; scripts++)
        done = shell_run_script(shell, *scripts, error);
    for (; done && lines && *lines; lines++)
        done = shell_run_line(shell, *lines, error);
    return done;
}

static bool run(Shell *shell, char **argv, GError **error)
{
    shell->is_one_shot = argv[1] && shell_find_command(shell, argv[1]);
    if (shell->is_one_shot)
        return shell_run_words(shell, argv + 1, error);
    if (argv[1] && argv[1][0] != '-' && argv[2] && argv[2][0] == '-' && !strchr("cf", argv[2][1]))
        return shell_resolve_command(shell, argv[1], error);

    Call call = {.shell = shell, .command = &program, .session = shell->session};
    bool done = options_parse(&call, argv, error);
    if (done && option_value(&call, "help"))
        help_print_overview(shell->commands, stdout);
    else if (done && option_value(&call, "version"))
        puts("dwell " DWELL_VERSION);
    else if (done && option_value(&call, "manual"))
        manual_print(&program, shell->commands, stdout);
    else if (done && option_value(&call, "complete"))
        shell->exit_status =
            !complete_command_line(shell, &program, option_value(&call, "complete"), stdout);
    else
        done = done && sort_operands(&call, error) && run_shell(&call, error);
    options_clear(&call);
    return done;
}

int shell_start(const Command *const *commands, char **argv)
{
    /* Only for readline's sake: numbers are written the same way everywhere. */
    setlocale(LC_CTYPE, "");
    /* With a standard descriptor closed, the next file opened would get its output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            fd_open_null();
    signals_install();

    g_autoptr(Shell) shell = shell_new(commands);
    g_autoptr(GError) error = nullptr;
    if (run(shell, argv, &error) && attend_at_end(shell, &error) &&
        output_flush(stdout, "the output", &error))
        return shell->exit_status;
    notice("%s", error->message);
    return error_exit_status(error);
}
