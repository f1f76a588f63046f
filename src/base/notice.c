#include "base/notice.h"

#include "base/text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool progress_shown;
static void (*clear_line)();

void notice_on_need_of_room(void (*clear)())
{
    clear_line = clear;
}

static void take_line()
{
    void (*clear)() = clear_line;
    clear_line = nullptr;
    if (clear)
        clear();
}

void notice_make_room()
{
    take_line();
    progress_clear();
}

void notice(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    notice_make_room();
    fflush(stdout); /* so that a notice about a report comes after it */
    /* Later lines are indented, so that a newline in a name cannot pass for another notice. */
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = text_printable(*line);
        fprintf(stderr, "%s%s\n", line == lines ? "dwell: " : "  ", safe);
    }
}

void progress_show(const char *format, ...)
{
    struct winsize size;
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    /* A line that wrapped could not be replaced. */
    g_autofree char *safe = text_printable(message);
    glong room = (size.ws_col ? size.ws_col : 80) - 1;
    g_autofree char *cut = g_utf8_substring(safe, 0, MIN(room, g_utf8_strlen(safe, -1)));
    take_line();
    fprintf(stderr, "\r%s\033[K", cut);
    progress_shown = true;
}

void progress_clear()
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}
