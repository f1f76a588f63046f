#include "report/imported.h"

#include "base/clock.h"
#include "base/units.h"

const Recording *profile_first_import(const Profile *profile)
{
    for (guint i = 0; i < profile->recordings->len; i++)
        if (recording_is_imported(profile_recording(profile, i)))
            return profile_recording(profile, i);
    return nullptr;
}

char *describe_import_counts(const Recording *recording)
{
    int64_t us = recording_number(recording, "imported_sample_us");
    return g_strconcat("1 is shown as ",
                       duration_format(CLAMP(us, 0, INT64_MAX / NS_PER_US) * NS_PER_US).text,
                       nullptr);
}

const char *describe_import_states(const Recording *recording)
{
    return recording_number(recording, "states_inferred")
               ? "inferred from the innermost functions' names"
               : "as the log gives them";
}
