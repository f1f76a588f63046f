#include "report/header.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    Format format = FORMAT_TEXT;
    if (!call_format(call, &format, error) || !call_open_source(call, COLLECT_USUAL, error) ||
        !session_settle(call->session, error))
        return false;
    g_autoptr(Table) table = header_table_new();
    for (char **path = call->session->paths; *path; path++) {
        g_autoptr(Profile) profile = query_run((char *[]){*path, nullptr}, &(Filter){},
                                               QUERY_STACKS | QUERY_ANY_STACK, error);
        if (!profile)
            return false;
        header_add_row(table, profile);
        if (format == FORMAT_TEXT) {
            fputs(path == call->session->paths ? "" : "\n", call->out);
            header_print(profile, call->out);
        }
    }
    return format == FORMAT_TEXT || call_show(call, table, error);
}

const Command command_header = {
    .name = "header",
    .group = "Experiments",
    .summary = "show what was recorded, and what dwell itself cost",
    .details = "It describes each file as a whole, so it takes no filters. The pause is how long "
               "one running thread was held for one sample. A repair undoes "
               "what a stop did to a system call.",
    .examples = LIST("header -e test.1.dwell", "header -p ledgerd -d 500ms --format json"),
    .shared = IS_REPORT & ~TAKES_FILTERS,
    .run = run,
};
