#include "report/summary.h"
#include "report/gaps.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    Format format = FORMAT_TEXT;
    g_autoptr(Profile) profile = call_profile(call, QUERY_CULPRITS | QUERY_ANY_THREAD, error);
    if (!profile || !call_format(call, &format, error))
        return false;
    g_autoptr(Table) table = profile->metric         ? summary_of_metric(profile)
                             : format == FORMAT_TEXT ? nullptr
                                                     : summary_table(profile);
    if (!table)
        summary_print(profile, call->out);
    bool shown = !table || call_show(call, table, error);
    report_gaps(profile);
    return shown;
}

const Command command_summary = {
    .name = "summary",
    .other_name = "overview",
    .group = "Reports",
    .summary = "say why it is slow or stuck",
    .details =
        "The verdict comes first, then the main waits. `threads` is how many threads were there on "
        "average. Which threads are idle is a judgement: JSON and CSV list those too.",
    .examples = LIST("summary -p ledgerd -d 1", "summary -e test.1.dwell --format json"),
    .shared = IS_REPORT,
    .run = run,
};
