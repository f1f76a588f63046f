#include "shell/help.h"

#include "shell/options.h"

#include <string.h>

enum { WIDTH = 80 };

static void print_wrapped(const char *text, FILE *out)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *space = length > WIDTH ? g_strrstr_len(text, WIDTH + 1, " ") : nullptr;
        length = space ? (size_t)(space - text) : length;
        fprintf(out, "%.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

void help_print_overview(const Command *const *commands, FILE *out)
{
    fputs("dwell samples every thread of a running program, and says where its time goes.\n\n"
          "  dwell [PID|NAME|FILE]              the shell, with that process or experiment\n"
          "  dwell -c 'CMD; CMD' [PID|NAME]     a batch; so are -f SCRIPT and piped commands\n"
          "  dwell COMMAND [OPTIONS] SOURCE     one command, on -p PID, -e FILE or -- PROGRAM\n",
          out);
    const char *group = "";
    for (; *commands; commands++) {
        if (strcmp(group, (*commands)->group) != 0)
            fprintf(out, "\n%s\n", group = (*commands)->group);
        fprintf(out, "  %-10s %s\n", (*commands)->name, (*commands)->summary);
    }
    fputs("\nAfter any command: > FILE, >> FILE or | COMMAND. !COMMAND runs a Unix command.\n"
          "`help COMMAND` gives its options and examples.\n",
          out);
}

char *help_usage(const Command *command)
{
    g_autoptr(GPtrArray) options = options_of(command);
    return g_strconcat(command->name, command->operands ? " " : "", command->operands ?: "",
                       options->len ? " [OPTIONS]" : "",
                       command->shared & TAKES_SOURCE ? " [-- PROGRAM ARGS...]" : "", nullptr);
}

char *help_description(const Command *command)
{
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%c%s.%s%s", g_ascii_toupper(*command->summary), command->summary + 1,
                    command->details ? " " : "", command->details ?: "");
    if (command->other_name)
        g_string_append_printf(text, "\n\nAlso called `%s`.", command->other_name);
    return g_string_free(text, FALSE);
}

void help_print_command(const Command *command, FILE *out)
{
    g_autoptr(GPtrArray) options = options_of(command);
    g_autofree char *usage = help_usage(command), *description = help_description(command);
    fprintf(out, "usage: %s\n\n", usage);
    print_wrapped(description, out);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        g_autofree char *form = g_strdup_printf("--%s %s", option->name, option->value ?: "");
        fprintf(out, "%s  %c%c%c %-23s %s\n", i ? "" : "\nOptions\n", option->letter ? '-' : ' ',
                option->letter ?: ' ', option->letter ? ',' : ' ', form, option->help);
    }
    fputs("\nExamples\n", out);
    for (const char *const *example = command->examples; *example; example++)
        fprintf(out, "  %s\n", *example);
}
