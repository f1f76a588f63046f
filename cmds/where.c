#include "report/where.h"
#include "base/units.h"
#include "report/gaps.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    int64_t numbers[2] = {};
    unsigned count = 0;
    for (char **word = call->operands; *word; word++) {
        if (g_ascii_strcasecmp(*word, "all") == 0)
            count++;
        else if (!g_ascii_isdigit(**word) && **word != '-')
            option_set(call, "thread", *word);
        else if (!integer_parse(*word, 1, INT32_MAX, "a frame count or thread id",
                                &numbers[count++], error))
            return false;
    }
    Format format = FORMAT_TEXT;
    g_autoptr(Profile) profile = call_snapshot(call, false, error);
    if (!profile || !call_format(call, &format, error))
        return false;

    /* A lone number is a thread's id if it could be one, and else a count of frames. */
    enum { MAX_LIKELY_COUNT = 300 };
    bool is_tid = call->operand_count == 1 &&
                  (latest_by_tid(profile, (pid_t)numbers[0]) || numbers[0] > MAX_LIKELY_COUNT);
    int64_t tid = is_tid ? numbers[0] : numbers[1];
    if (tid && !latest_by_tid(profile, (pid_t)tid))
        return fail(error, "there is no thread %ld; `threads` lists them", tid);
    report_where(profile, (pid_t)tid, is_tid || !numbers[0] ? INT64_MAX : numbers[0], format,
                 call->out);
    report_gaps(profile);
    return true;
}

const Command command_where = {
    .name = "where",
    .group = "Process",
    .operands = "[N] [TID|NAME|all]",
    .summary = "show each thread's stack, now",
    .details = "N keeps the innermost N frames, and a NAME may have wildcards. In a saved "
               "experiment, it shows where each thread "
               "was last seen, or where it was at --to.",
    .examples = LIST("where -p ledgerd", "attach ledgerd; where 3 all; where audit"),
    .shared = IS_REPORT,
    .max_operands = 2,
    .words = LIST("all"),
    .is_about_time = true,
    .run = run,
};
