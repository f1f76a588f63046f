/* What reports say of an experiment that was made from a log, and so measured nothing. */
#pragma once

#include "query/profile.h"

static inline bool recording_is_imported(const Recording *recording)
{
    return recording_number(recording, "imported_sample_us") != 0;
}

/* The first recording that was imported; nullptr if none was. */
const Recording *profile_first_import(const Profile *profile);

/* A new string: "1 is shown as 10.0 ms". */
char *describe_import_counts(const Recording *recording);
const char *describe_import_states(const Recording *recording);
