/* Commands from a file or a pipe, as people really save them. */
#include "shell/shell.h"

#include "base/fd.h"
#include "base/signals.h"
#include "shell/attend.h"
#include "shell/split.h"
#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { MAX_LINE_BYTES = 1 << 20, MAX_BLOCK_LINES = 1000 };

typedef struct {
    Shell *shell;
    int fd;
    GError *failure; /* of the session, while the input was idle */
} Source;

static ssize_t read_attending(void *data, char *buffer, size_t size)
{
    Source *source = data;
    if (source->failure || !attend_until_readable(source->shell, source->fd, &source->failure))
        return -1;
    return signals_pending() ? -1 : read(source->fd, buffer, size);
}

/* A line ends in LF, CRLF or CR. False at the end of the input. */
static bool read_line(FILE *input, GString *line, bool *after_return)
{
    g_string_truncate(line, 0);
    for (int c; line->len <= MAX_LINE_BYTES && (c = getc(input)) != EOF;) {
        bool ends_pair = c == '\n' && *after_return;
        *after_return = c == '\r';
        if (ends_pair)
            continue;
        if (c == '\n' || c == '\r')
            return true;
        g_string_append_c(line, (char)c);
    }
    return line->len > 0 && !ferror(input);
}

/* `text` has the lines of a block that is still open, and is emptied once it has been run. */
static bool run_script_line(Shell *shell, GString *line, GString *text, GError **error)
{
    if (strlen(line->str) != line->len)
        return fail_usage(error,
                          "this has NUL bytes, so it is UTF-16 or not text; save it as UTF-8");
    if (text->len + line->len > MAX_LINE_BYTES)
        return fail_usage(error, "the %s is longer than the limit of %d bytes",
                          text->len ? "block" : "line", MAX_LINE_BYTES);
    g_string_append(text, line->str + text_mark_length(line->str));
    if (split_is_unfinished(text->str)) {
        g_string_append_c(text, '\n');
        return true;
    }
    bool done = shell_run_line(shell, text->str, error);
    g_string_truncate(text, 0);
    return done;
}

static bool run_lines(Shell *shell, FILE *input, const char *name, GError **error)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    g_autoptr(GString) text = g_string_new(nullptr);
    bool after_return = false, done = true;
    unsigned first = 1;
    for (unsigned number = 1; done && !shell->must_quit && read_line(input, line, &after_return);
         number++) {
        first = text->len ? first : number;
        done = number - first < MAX_BLOCK_LINES
                   ? run_script_line(shell, line, text, error)
                   : fail_usage(error, "a '{' is not closed within the limit of %d lines",
                                MAX_BLOCK_LINES);
    }
    if (done && text->len && feof(input))
        done = fail_usage(error, "a '{' is not closed");
    if (!done)
        g_prefix_error(error, "%s:%u: ", name, first);
    return done;
}

bool shell_run_script(Shell *shell, const char *path, GError **error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    g_auto(Fd) fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    Source source = {shell, fd};
    FILE *input = fd < 0
                      ? nullptr
                      : fopencookie(&source, "r", (cookie_io_functions_t){.read = read_attending});
    if (!input)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    bool was_at_prompt = shell->is_at_prompt;
    shell->is_at_prompt = false;
    shell->session->reads_stdin |= is_stdin;
    output_push_input(fd);
    bool done =
        output_check_input(fd, error) && run_lines(shell, input, is_stdin ? "stdin" : path, error);
    output_pop_input();
    if (done && ferror(input) && !shell->must_quit && !attend_clear_lost_reader(shell))
        done = source.failure      ? fail(error, "%s", source.failure->message)
               : signals_pending() ? fail(error, "interrupted")
                                   : fail(error, "cannot read %s: %s", path, g_strerror(errno));
    g_clear_error(&source.failure);
    shell->is_at_prompt = was_at_prompt;
    fclose(input);
    return done;
}
