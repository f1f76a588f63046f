/* What an experiment is of, and what it cost to make. */
#pragma once

#include "query/profile.h"
#include "report/table.h"

/* A row for each file. In both forms the profile is of one file. */
Table *header_table_new();
void header_add_row(Table *table, const Profile *profile);
void header_print(const Profile *profile, FILE *out);

/* The number of threads with time in the profile, however often each was renamed. */
unsigned profile_count_threads(const Profile *profile);
