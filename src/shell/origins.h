/* What `annotate`, `disasm` and `archive` share: where the call says to look for files. */
#pragma once

#include "shell/call.h"
#include "source/origins.h"

#define ORIGIN_OPTIONS                                                                             \
    {"source-map", 0, "FROM=TO", "sources that were under FROM are under TO; may be repeated"},    \
        {"debug-path", 0, "DIR[:DIR]", "also look here for binaries and debug files"}

/* Before collecting, so that a slip costs no recording. */
bool call_check_origins(const Call *call, GError **error);

/* `is_session` says that the profile is the session's, so that its live targets' files count. */
Origins *call_origins(const Call *call, const Profile *profile, bool is_session, GError **error);

/* call_profile, for a report that has these options. */
Profile *call_profile_for_origins(Call *call, GError **error);
