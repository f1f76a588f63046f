#include "shell/prompt.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/text.h"
#include "shell/attend.h"
#include "shell/complete.h"
#include "shell/split.h"
#include "store/output_file.h"

#define _FUNCTION_DEF /* leaves out obsolete typedefs, one of which is named Function */
#include <errno.h>
#include <fcntl.h>
#include <readline/history.h>
#include <readline/readline.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { HISTORY_LINES = 1000 };

/* readline's callbacks take no argument of ours. */
static Shell *current_shell;
static GPtrArray *candidates;
static char *open_block; /* the lines so far of a `when` whose braces are still open */
static bool is_line_hidden;
static int keys; /* the terminal opened anew, so that this alone does not block; -1 after `su` */

static char *next_candidate(const char *word, int state)
{
    return candidates->len ? g_ptr_array_steal_index_fast(candidates, 0) : nullptr;
}

static char **complete(const char *word, int start, int end)
{
    g_autofree char *before = g_strndup(rl_line_buffer, (gsize)start);
    candidates = complete_candidates(current_shell, before, word);
    rl_attempted_completion_over = candidates != nullptr;
    char **matches = candidates ? rl_completion_matches(word, next_candidate) : nullptr;
    g_clear_pointer(&candidates, g_ptr_array_unref);
    return matches;
}

static const char *prompt_text(const Shell *shell)
{
    return open_block ? "> " : shell->session->is_on ? "[on] (dwell) " : "(dwell) ";
}

/* The history file has a line for each entry, so a block becomes one unless it has comments. */
static void remember(const char *text)
{
    g_autoptr(GString) entry = g_string_new(text);
    if (!strchr(text, '#')) {
        g_string_replace(entry, "{\n", "{ ", 0);
        g_string_replace(entry, "\n", "; ", 0);
    }
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (text[strspn(text, " \t")] && (!last || strcmp(last->line, entry->str) != 0))
        add_history(entry->str);
}

static void run_typed_line(char *line)
{
    Shell *shell = current_shell;
    rl_callback_handler_remove();
    if (!line) {
        putchar('\n');
        shell->must_quit = true;
        return;
    }
    g_autofree char *text = g_strconcat(open_block ?: "", line, nullptr);
    g_clear_pointer(&open_block, g_free);
    free(line);
    g_autoptr(GError) error = nullptr;
    if (split_is_unfinished(text)) {
        open_block = g_strconcat(text, "\n", nullptr);
    } else {
        remember(text);
        if (!shell_run_line(shell, text, &error))
            notice("%s", error->message);
    }
    signals_clear_interrupt();
    if (!shell->must_quit)
        rl_callback_handler_install(prompt_text(shell), run_typed_line);
}

static void abandon_typed_line()
{
    signals_clear_interrupt();
    rl_free_line_state();
    rl_callback_sigcleanup();
    g_clear_pointer(&open_block, g_free);
    rl_set_prompt(prompt_text(current_shell));
    rl_replace_line("", 1);
    rl_crlf();
    rl_on_new_line();
    rl_redisplay();
}

/* A trigger's commands get the terminal, and Ctrl-C, as typed ones do. */
static void hide_typed_line()
{
    rl_clear_visible_line();
    rl_deprep_terminal();
    rl_clear_signals();
    fflush(rl_outstream);
    is_line_hidden = true;
}

/* News is printed above the line being typed, which then comes back as it was. */
static int64_t attend_above_line(Shell *shell, GArray *fds)
{
    notice_on_need_of_room(hide_typed_line);
    g_autoptr(GError) error = nullptr;
    if (!session_notice_events(shell->session, &error))
        notice("%s", error->message);
    int64_t sleep_ns = attend(shell, shell->session, fds);
    notice_on_need_of_room(nullptr);
    if (is_line_hidden)
        signals_clear_interrupt();
    if (is_line_hidden && !shell->must_quit) {
        rl_set_signals();
        rl_prep_terminal(1);
        rl_set_prompt(prompt_text(shell));
        rl_forced_update_display();
    }
    is_line_hidden = false;
    return sleep_ns;
}

/*
 * Ctrl-C throws away what has been typed, so a key that poll has promised may be gone, and readline
 * would sleep until the next. So a key counts as there only once readline has been handed it.
 */
static int hand_over_key()
{
    unsigned char key = 0;
    errno = 0;
    return read(keys, &key, 1) == 1 && rl_stuff_char(key);
}

static void wait_for_input(Shell *shell)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    fd_watch(fds, STDIN_FILENO);
    int64_t sleep_ns = attend_above_line(shell, fds);
    if (shell->must_quit)
        return;
    session_watch(shell->session, fds);
    /* Briefly, since a signal that readline catches just before the sleep does not end it. */
    rl_check_signals();
    signals_poll((struct pollfd *)fds->data, fds->len, MIN(sleep_ns, NS_PER_S));
    short typed = g_array_index(fds, struct pollfd, 0).revents;
    rl_check_signals();
    if (signals_pending() == SIGINT)
        abandon_typed_line();
    else if (signals_pending() || (typed & (POLLERR | POLLNVAL)))
        shell->must_quit = true;
    else if (typed && (hand_over_key() || (errno != EAGAIN && errno != EINTR)))
        rl_callback_read_char();
}

void prompt_read_startup_file(Shell *shell)
{
    g_autofree char *path = g_build_filename(g_get_home_dir(), ".dwellrc", nullptr);
    g_autoptr(GError) error = nullptr;
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !shell_run_script(shell, path, &error))
        notice("%s", error->message);
}

static void save_history(const char *path)
{
    if (!history_length)
        return;
    g_autoptr(GError) error = nullptr;
    g_autoptr(OutputFile) file = output_file_open(path, OUTPUT_REPLACE, &error);
    for (int i = 0; file && i < history_length; i++)
        fprintf(output_file_get_stream(file), "%s\n", history_get(history_base + i)->line);
    if (!file || !output_file_commit(file, &error))
        notice("the history is not saved: %s", error->message);
}

void prompt_run(Shell *shell)
{
    g_autofree char *history = g_build_filename(g_get_home_dir(), ".dwell_history", nullptr);
    current_shell = shell;
    shell->is_at_prompt = true;
    rl_readline_name = "dwell";
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = " \t;|>,{";
    rl_change_environment = 0; /* or LINES and COLUMNS would reach a launched program */
    rl_persistent_signal_handlers = 1;
    stifle_history(HISTORY_LINES);
    read_history(history);

    keys = open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    rl_input_available_hook = keys < 0 ? nullptr : hand_over_key;
    rl_callback_handler_install(prompt_text(shell), run_typed_line);
    while (!shell->must_quit)
        wait_for_input(shell);
    rl_callback_handler_remove();
    g_clear_pointer(&open_block, g_free);
    fd_close(&keys);
    save_history(history);
}

void prompt_print_history(FILE *out)
{
    for (int number = history_base; number < history_base + history_length; number++) {
        g_autofree char *safe = text_printable(history_get(number)->line);
        fprintf(out, "%5d  %s\n", number, safe);
    }
}
