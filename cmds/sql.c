#include "report/sql.h"
#include "report/views.h"
#include "shell/call.h"

static bool run(Call *call, GError **error)
{
    if (!call->operand_count) {
        guint accepted_count = !!option_value(call, "experiment") + !!option_value(call, "output");
        if (call->program || g_hash_table_size(call->options) > accepted_count)
            return fail_usage(
                error, "give a QUERY for those options; without one, `sql` only lists the views");
        views_list(call->out);
        return true;
    }
    g_autofree char *text = g_strjoinv(" ", call->operands);
    g_autoptr(SqlQuery) query = sql_query_new(text, error);
    g_auto(Filter) filter = {};
    char *const *paths = query ? call_experiments(call, &filter, error) : nullptr;
    g_autoptr(Table) table = paths ? sql_query_run(query, paths, &filter, error) : nullptr;
    return table && call_show(call, table, error);
}

const Command command_sql = {
    .name = "sql",
    .group = "Reports",
    .operands = "[QUERY]",
    .summary = "ask anything else, in SQL",
    .details = "It takes one SELECT in SQLite's dialect, in double quotes. With none, it lists the "
               "views. `samples` has the time, "
               "added up: take sum(seconds), and do not count its rows. `spans` has each stretch "
               "of it, with its start.",
    .examples = LIST("sql -e test.1.dwell \"SELECT thread, sum(seconds) FROM samples WHERE state = "
                     "'lock-wait' GROUP BY 1\"",
                     "sql -e test.1.dwell \"SELECT start, seconds, waits_on FROM spans ORDER BY 2 "
                     "DESC LIMIT 5\""),
    .shared = IS_REPORT | TAKES_TOP,
    .max_operands = ANY_NUMBER,
    .run = run,
};
