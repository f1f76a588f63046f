#include "export/export.h"
#include "base/text.h"
#include "report/gaps.h"
#include "shell/side.h"

#include <unistd.h>

static const ExportFormat *implied_format(const Call *call)
{
    /* This finds the file after a Unix shell's `>`. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fileno(call->out));
    g_autofree char *opened = g_file_read_link(link, nullptr);
    return export_format_of_file(option_value(call, "output") ?: "")
               ?: export_format_of_file(call->shell->out_path ?: "") ?: export_format_of_file(opened ?: "");
}

static bool choose_format(const Call *call, const ExportFormat **format, GError **error)
{
    int index = 0;
    if (call->operands[0] &&
        !text_choose(call->operands[0], export_names, "export format", &index, error))
        return false;
    *format = call->operands[0] ? export_formats[index] : implied_format(call);
    g_autofree char *names = g_strjoinv("|", (char **)export_names);
    return *format ||
           fail_usage(error, "usage: export %s, or -o with a file whose ending implies one", names);
}

static bool check_use(const Call *call, const ExportFormat *format, GError **error)
{
    for (const Option *option = call->command->options; option->name; option++)
        if (option_value(call, option->name) &&
            !(format->options && g_strv_contains(format->options, option->name)))
            return fail_usage(error, "`export %s` has no use for --%s", format->name, option->name);
    return !format->is_binary || !isatty(fileno(call->out)) ||
           fail_usage(error,
                      "%s is a binary format, so it is not written to a terminal: give -o FILE%s",
                      format->name, format->suffixes[0]);
}

static bool run(Call *call, GError **error)
{
    const ExportFormat *format = nullptr;
    if (!choose_format(call, &format, error) || !check_use(call, format, error))
        return false;
    const char *against_name = option_value(call, "against");
    g_auto(Side) against = {};
    g_auto(Filter) filter = {};
    bool is_open = false;
    if (against_name && !side_open(&against, call, against_name, &is_open, error))
        return false;
    if (is_open ? !call_filter(call, &filter, error) : !call_experiments(call, &filter, error))
        return false;
    ExportJob job = {.paths = call->session->paths,
                     .filter = &filter,
                     .with_threads = option_value(call, "threads") != nullptr,
                     .with_states = option_value(call, "states") != nullptr,
                     .against_paths = against.paths,
                     .against_filter = against_name ? &against.filter : nullptr,
                     .against_name = against_name};
    g_autoptr(Profile) profile = format->write(&job, call->out, error);
    if (profile)
        report_gaps(profile);
    return profile != nullptr;
}

static char details[1024];

/* A descriptor is constant, and the formats are known only once the program is linked. */
[[gnu::constructor]] static void list_formats()
{
    g_autoptr(GString) text = g_string_new(
        "`html` is one page that works offline, and `svg` a flame graph. `folded` is one line a "
        "stack, root first, with `;` between frames, then a space and whole microseconds, or the "
        "count of a --metric. The "
        "ending of the file after -o or > implies the format:\n");
    for (const ExportFormat *const *format = export_formats; *format; format++) {
        g_autofree char *endings = g_strjoinv(" ", (char **)(*format)->suffixes);
        g_string_append_printf(text, "\n  %-11s %s", (*format)->name, endings);
        for (const char *const *option = (*format)->options; option && *option; option++)
            g_string_append_printf(text, "%s--%s", option == (*format)->options ? "; takes " : " ",
                                   *option);
    }
    g_strlcpy(details, text->str, sizeof details);
}

const Command command_export = {
    .name = "export",
    .group = "Reports",
    .operands = "[FORMAT]",
    .summary = "write a page, a picture, or a file for another tool",
    .details = details,
    .examples = LIST("export -e test.1.dwell -o ledgerd.html",
                     "export folded -e test.1.dwell --states -o ledgerd.folded"),
    .shared = IS_REPORT & ~TAKES_FORMAT,
    .options = OPTIONS({"threads", 0, nullptr, "put the thread's name first"},
                       {"states", 0, nullptr, "put the [state] last"},
                       {"against", 0, "SIDE", "compare with " SIDE_HELP}),
    .max_operands = 1,
    .words = export_names,
    .run = run,
};
