/* What `functions`, `lines` and `objects` share. */
#pragma once

#include "report/functions.h"
#include "shell/call.h"

#define SORT_OPTION(usual)                                                                         \
    {"sort", 0, "ORDER", "wall, cpu, total or total-cpu; " usual " if not given", time_orders}

/* Shows the report's table in the order of --sort, or else in the one that is named here. */
bool call_show_ranking(Call *call, Table *(*report)(const Profile *), const char *usual,
                       GError **error);
