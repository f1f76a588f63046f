#include "report/threads.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    g_autoptr(Profile) profile = call_snapshot(call, true, error);
    g_autoptr(Table) table = profile ? report_threads(profile) : nullptr;
    return table && call_show(call, table, error);
}

const Command command_threads = {
    .name = "threads",
    .other_name = "lwps",
    .group = "Process",
    .summary = "list the threads, their states and where they are",
    .details =
        "Once time has been collected, it also shows how each thread's time divides among the "
        "states: in percent as text, in seconds as JSON and CSV.",
    .examples = LIST("threads -p ledgerd", "threads -p ledgerd -d 500ms --format csv"),
    .shared = IS_REPORT,
    .run = run,
};
