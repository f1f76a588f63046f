#include "report/locks.h"
#include "report/deadlock.h"
#include "report/gaps.h"
#include "shell/call.h"

enum { BY_LOCK, BY_SITE };
static const char *const groupings[] = {"lock", "site", nullptr};

static bool run(Call *call, GError **error)
{
    int grouping = BY_LOCK;
    Format format = FORMAT_TEXT;
    if (!option_choice(call, "by", groupings, &grouping, error) ||
        !call_format(call, &format, error))
        return false;
    g_autoptr(Profile) profile = call_profile(call, QUERY_CULPRITS | QUERY_ANY_THREAD, error);
    if (!profile)
        return false;
    g_autoptr(GPtrArray) deadlocks = find_deadlocks(profile);
    for (guint i = 0; i < deadlocks->len; i++)
        fprintf(format == FORMAT_TEXT ? call->out : stderr, "%s\n", (char *)deadlocks->pdata[i]);
    g_auto(Locks) locks = locks_of(profile);
    g_autoptr(Table) table = report_locks(&locks, grouping == BY_SITE);
    if (!call_show(call, table, error))
        return false;
    if (format == FORMAT_TEXT)
        print_lock_stacks(&locks, call->out);
    report_gaps(profile);
    return true;
}

const Command command_locks = {
    .name = "locks",
    .group = "Reports",
    .summary = "show which locks are waited for, and who holds them",
    .details =
        "Waits that look like idling come last. Below the table are the stacks of the main waiters "
        "and of what held them up.",
    .examples = LIST("locks -p ledgerd -d 500ms", "locks -e test.1.dwell --by site"),
    .shared = IS_REPORT | TAKES_TOP,
    .options = OPTIONS({"by", 0, "lock|site",
                        "a row for each lock, or for each place that waits for it", groupings}),
    .is_about_time = true,
    .run = run,
};
