#include "report/timeline_text.h"
#include "shell/call.h"

#include <sys/ioctl.h>

enum { USUAL_WIDTH = 100, LEAST_BUCKETS = 10, MAX_BUCKETS = 10000, TERMINAL_LINES = 40 };

static bool run(Call *call, GError **error)
{
    struct winsize size = {};
    bool is_terminal = ioctl(fileno(call->out), TIOCGWINSZ, &size) == 0;
    int64_t buckets = MAX((size.ws_col ?: USUAL_WIDTH) - TIMELINE_LABEL_WIDTH - 1, LEAST_BUCKETS);
    int64_t max_lines = is_terminal ? TERMINAL_LINES : 0;
    Format format = FORMAT_TEXT;
    g_auto(Filter) filter = {};
    if (!option_integer(call, "columns", 1, MAX_BUCKETS, &buckets, error) ||
        !option_integer(call, "top", 0, INT32_MAX, &max_lines, error) ||
        !call_format(call, &format, error))
        return false;
    char *const *paths = call_experiments(call, &filter, error);
    g_autoptr(Timeline) timeline =
        paths ? timeline_read(paths, &filter, (int)buckets, error) : nullptr;
    if (!timeline)
        return false;
    g_autoptr(Table) table = format == FORMAT_TEXT ? nullptr : timeline_table(timeline);
    if (!table)
        timeline_print(timeline, max_lines, is_terminal && !*(g_getenv("NO_COLOR") ?: ""),
                       call->out);
    return !table || call_show(call, table, error);
}

const Command command_timeline = {
    .name = "timeline",
    .group = "Reports",
    .summary = "draw each thread's states against time",
    .details = "A column shows its main state, but `cond-wait` and `syscall` count a quarter, so "
               "that short work "
               "is seen. Threads that look alike share a line. Zoom in with --from and --to. JSON "
               "and CSV have each state's seconds.",
    .examples = LIST("timeline -e test.1.dwell",
                     "timeline -e test.1.dwell --phase second --columns 4 --format csv"),
    .shared = IS_REPORT | TAKES_TOP,
    .options = OPTIONS({"columns", 0, "N", "cut the time into this many parts"}),
    .run = run,
};
