#include "shell/origins.h"

#include "source/text.h"

bool call_check_origins(const Call *call, GError **error)
{
    for (char **mapping = option_values(call, "source-map"); mapping && *mapping; mapping++)
        if (!source_mapping_check(*mapping, error))
            return false;
    return true;
}

Origins *call_origins(const Call *call, const Profile *profile, bool is_session, GError **error)
{
    g_autoptr(GStrvBuilder) map = g_strv_builder_new();
    if (option_values(call, "source-map"))
        g_strv_builder_addv(map, (const char **)option_values(call, "source-map"));
    g_strv_builder_addv(map, (const char **)call->shell->source_map->pdata);
    const Session *session = call->session;
    Origins *origins =
        origins_new(profile, g_strv_builder_end(map),
                    option_value(call, "debug-path") ?: session->settings.debug_path, error);
    for (guint i = 0; origins && is_session && i < session->targets->len; i++)
        g_array_append_val(origins->pids, g_array_index(session->targets, Target, i).pid);
    return origins;
}

Profile *call_profile_for_origins(Call *call, GError **error)
{
    return call_check_origins(call, error) ? call_profile(call, QUERY_STACKS, error) : nullptr;
}
