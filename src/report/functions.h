/*
 * Time by function, line or module: its own and with its callees, on the wall clock and on a CPU.
 */
#pragma once

#include "query/profile.h"
#include "report/table.h"

Table *report_functions(const Profile *profile);
Table *report_lines(const Profile *profile);
Table *report_objects(const Profile *profile);

/* The orders that all three can be put in, ended by nullptr; and each one's column. */
extern const char *const time_orders[], *const time_order_columns[];
