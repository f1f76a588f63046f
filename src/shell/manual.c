#include "shell/manual.h"

#include "shell/help.h"
#include "shell/options.h"

#include <string.h>

static const char opening[] =
    ".TH DWELL 1 \"\" \"dwell " DWELL_VERSION "\"\n.nh\n.ad l\n"
    ".SH NAME\ndwell \\- say why a running program is slow or stuck\n"
    ".SH SYNOPSIS\n"
    "\\fBdwell\\fR [PID|NAME|FILE]\n.br\n"
    "\\fBdwell\\fR \\fB\\-c\\fR COMMANDS|\\fB\\-f\\fR SCRIPT [PID|NAME|FILE]\n.br\n"
    "\\fBdwell\\fR COMMAND [OPTIONS] "
    "\\fB\\-p\\fR PID|\\fB\\-e\\fR FILE|\\fB\\-\\-\\fR PROGRAM ARGS...\n"
    ".SH DESCRIPTION\n"
    "dwell samples every thread's stack and state from outside, whether the thread is running, "
    "waiting for a CPU, on a lock or in a system call.\n"
    "The first form starts its shell, the second runs a batch, and the third runs one command.\n"
    "All three have the same commands.\n.PP\n"
    "In the shell and in a batch, quoting is that of \\fBsh\\fR(1), and any command can end in "
    "> FILE, >> FILE or | COMMAND.\n!COMMAND runs a Unix command.\n";

static const char closing[] =
    ".SH EXIT STATUS\n0 when done, 1 on failure and 2 for bad usage.\n"
    "\\fBrecord\\fR exits with the status of a program that it has started.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to ask for debug files. Without it, none is asked.\n"
    ".TP\n.B DWELL_GROUP\n\\fBcontrol\\fR sees only the dwells that have the same value.\n"
    ".TP\n.B TMPDIR\nWhere a report on a live process keeps its experiment.\n"
    ".SH FILES\n"
    ".TP\n.I ~/.dwellrc\nCommands that the interactive shell runs first.\n"
    ".TP\n.I ~/.dwell_history\nThe lines typed at the prompt.\n"
    ".SH SEE ALSO\n\\fBgdb\\fR(1), \\fBperf\\fR(1), \\fBptrace\\fR(2), and the pages and example "
    "scripts in \\fIshare/doc/dwell\\fR under the prefix that dwell is installed in.\n";

/* One line of roff that shows this text. With `has_markup`, `this` is bold. */
static void print_text(const char *text, bool has_markup, FILE *out)
{
    bool is_bold = false;
    fputs("\\&", out);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (letter == '`' && has_markup)
            fputs((is_bold = !is_bold) ? "\\fB" : "\\fR", out);
        else if (letter == '\n')
            fputs("\n.br\n\\&", out);
        else if (letter == '-')
            fputs("\\-", out);
        /* roff would act on these, or make them into signs that cannot be pasted. */
        else if (letter > '~' || strchr("\\'`^~", (int)letter))
            fprintf(out, "\\[u%04X]", letter);
        else
            fputc((int)letter, out);
    }
    fputc('\n', out);
}

static void print_option(const Option *option, FILE *out)
{
    g_autofree char *letter = option->letter ? g_strdup_printf("`-%c`, ", option->letter) : nullptr;
    g_autofree char *form =
        g_strdup_printf("%s`--%s` %s", letter ?: "", option->name, option->value ?: "");
    fputs(".TP\n", out);
    print_text(g_strchomp(form), true, out);
    print_text(option->help, true, out);
}

static void print_options(const char *title, const Command *command, FILE *out)
{
    g_autoptr(GPtrArray) options = options_of(command);
    fprintf(out, ".SH %s\n", title);
    for (guint i = 0; i < options->len; i++)
        print_option(options->pdata[i], out);
}

static void print_command(const Command *command, FILE *out)
{
    g_autofree char *usage = help_usage(command), *description = help_description(command);
    fputs(".SS\n", out);
    print_text(usage, false, out);
    print_text(description, true, out);

    g_autoptr(GPtrArray) options = options_of(command);
    guint own = 0;
    for (; command->options && command->options[own].name; own++)
        print_option(&command->options[own], out);
    g_autoptr(GString) shared = g_string_new("Shared options:");
    for (guint i = own; i < options->len; i++)
        g_string_append_printf(shared, " --%s", ((const Option *)options->pdata[i])->name);
    if (own < options->len) {
        fputs(".PP\n", out);
        print_text(shared->str, false, out);
    }
    fputs(".IP\n", out);
    for (const char *const *example = command->examples; *example; example++) {
        print_text(*example, false, out);
        fputs(example[1] ? ".br\n" : "", out);
    }
}

void manual_print(const Command *program, const Command *const *commands, FILE *out)
{
    fputs(opening, out);
    print_options("OPTIONS", program, out);
    for (const char *group = ""; *commands; commands++) {
        if (strcmp(group, (*commands)->group) != 0) {
            g_autofree char *title = g_ascii_strup(group = (*commands)->group, -1);
            fprintf(out, ".SH COMMANDS: %s\n", title);
        }
        print_command(*commands, out);
    }
    print_options("SHARED OPTIONS", &(Command){.shared = IS_REPORT | TAKES_TOP}, out);
    fputs(closing, out);
}
