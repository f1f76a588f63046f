#include "report/diff.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "shell/side.h"

enum { BY_FUNCTION, BY_LEAF, BY_TOTAL, BY_STATE };
static const char *const groupings[] = {"function", "leaf", "total", "state", nullptr};

/* Two operands, or else -e or --phase given twice. */
static bool find_names(Call *call, GStrv *names, GError **error)
{
    if (call->operand_count == 2) {
        *names = g_strdupv(call->operands);
        return true;
    }
    for (const char *const *option = LIST("phase", "experiment"); *option && !call->operand_count;
         option++) {
        char **values = option_values(call, *option);
        if (values && g_strv_length(values) == 2) {
            *names = g_strdupv(values);
            return g_hash_table_remove(call->options, *option);
        }
    }
    return fail_usage(error, "diff compares two things, each " SIDE_HELP);
}

static Profile *read_side(Call *call, const char *name, int grouping, bool *is_open, GError **error)
{
    g_auto(Side) side = {};
    if (!side_open(&side, call, name, is_open, error))
        return nullptr;
    if (side.overridden_filters && !call_refuse_options(call, side.overridden_filters, name, error))
        return nullptr;
    if (grouping == BY_FUNCTION && !side.filter.folds)
        side.filter.folds = g_strdupv((char *[]){"system", nullptr});
    g_autoptr(Profile) profile = query_run(side.paths, &side.filter, QUERY_STACKS, error);
    return profile && (profile->elapsed_us || fail(error, "nothing was collected in '%s'", name))
               ? g_steal_pointer(&profile)
               : nullptr;
}

/* For two sides that name their own files. An -e that repeats one of those is redundant. */
static bool refuse_unused_source(Call *call, const Profile *before, const Profile *after,
                                 GError **error)
{
    char **path = option_values(call, "experiment");
    while (path && *path &&
           (path_is_same_file(*path, profile_recording(before, 0)->path) ||
            path_is_same_file(*path, profile_recording(after, 0)->path)))
        path++;
    if (path && !*path)
        g_hash_table_remove(call->options, "experiment");
    return call_refuse_collection(call, "two files as the sides", error);
}

static bool run(Call *call, GError **error)
{
    int grouping = BY_FUNCTION;
    Format format = FORMAT_TEXT;
    g_auto(GStrv) names = nullptr;
    if (!option_choice(call, "by", groupings, &grouping, error) ||
        !call_format(call, &format, error) || !find_names(call, &names, error))
        return false;
    bool is_open = false;
    g_autoptr(Profile) before = read_side(call, names[0], grouping, &is_open, error);
    g_autoptr(Profile) after =
        before ? read_side(call, names[1], grouping, &is_open, error) : nullptr;
    if (!after || (!is_open && !refuse_unused_source(call, before, after, error)))
        return false;
    guint significant = 0;
    g_autoptr(Table) table = report_diff(before, after,
                                         grouping == BY_STATE   ? DIFF_STATE
                                         : grouping == BY_TOTAL ? DIFF_TOTAL
                                                                : DIFF_OWN,
                                         &significant);
    if (format != FORMAT_TEXT)
        return call_show(call, table, error);

    print_safely(call->out, "From %s (%s) to %s (%s), in %s%s.\n", names[0],
                 duration_format(before->elapsed_us * NS_PER_US).text, names[1],
                 duration_format(after->elapsed_us * NS_PER_US).text, after->metric ?: "threads",
                 after->metric ? " a second" : " on average");
    if (significant)
        fprintf(call->out, "%u of %u rows differ by more than sampling noise.\n", significant,
                table->rows->len);
    else
        fputs("Nothing differs by more than sampling noise.\n", call->out);
    if (!option_value(call, "all"))
        table_truncate(table, significant);
    fputs(table->rows->len ? "\n" : "", call->out);
    return !table->rows->len || call_show(call, table, error);
}

const Command command_diff = {
    .name = "diff",
    .group = "Reports",
    .operands = "BEFORE AFTER",
    .summary = "compare two experiments, phases or time ranges",
    .details =
        "Each is " SIDE_HELP
        ". Time is divided by each side's length, so 1.0 is one thread all the time. "
        "Time in system libraries goes to the function that called them, unless it is --by leaf; "
        "--by total includes callees. "
        "Only sampling noise is allowed for, not how much the program varies from run to run.",
    .examples = LIST("diff 0..0.2 second -e test.1.dwell --all",
                     "diff test.1.dwell test.1.dwell@second --by state"),
    .shared = IS_REPORT | TAKES_TOP,
    .options =
        OPTIONS({"by", 0, "DETAIL", "function (the default), leaf, total or state", groupings},
                {"all", 0, nullptr, "show what is within the noise too, as JSON and CSV do"}),
    .max_operands = 2,
    .completion = COMPLETE_FILES,
    .run = run,
};
