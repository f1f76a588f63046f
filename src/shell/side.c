#include "shell/side.h"

#include "base/clock.h"
#include "base/units.h"

#include <string.h>

static bool parse_end(const char *text, int64_t *us, GError **error)
{
    int64_t ns = 0;
    bool understood = !*text || duration_parse(text, &ns, error);
    *us = ns / NS_PER_US;
    return understood;
}

static bool choose_part(Side *side, const char *part, GError **error)
{
    static const char *const phase_filters[] = {"phase", nullptr};
    static const char *const range_filters[] = {"from", "to", nullptr};
    Filter *filter = &side->filter;
    const char *dots = strstr(part, "..");
    if (!dots || (dots != part && !g_ascii_isdigit(*part))) {
        side->overridden_filters = phase_filters;
        g_free(filter->phase);
        filter->phase = g_strdup(part);
        return true;
    }
    side->overridden_filters = range_filters;
    g_autofree char *from = g_strndup(part, (gsize)(dots - part));
    return parse_end(from, &filter->from_us, error) && parse_end(dots + 2, &filter->to_us, error) &&
           (!dots[2] || filter->to_us > filter->from_us ||
            fail_usage(error, "the range '%s' ends before it begins", part));
}

static bool names_file(const char *name)
{
    return g_str_has_suffix(name, ".dwell") || g_file_test(name, G_FILE_TEST_IS_REGULAR);
}

bool side_open(Side *side, Call *call, const char *name, bool *is_open, GError **error)
{
    *side = (Side){};
    const char *at = names_file(name) ? nullptr : strrchr(name, '@');
    g_autofree char *file = at ? g_strndup(name, (gsize)(at - name)) : g_strdup(name);
    if (!call_filter(call, &side->filter, error))
        return false;
    if (names_file(file)) {
        side->paths = g_strdupv((char *[]){file, nullptr});
        return !at || choose_part(side, at + 1, error);
    }
    g_auto(Filter) unused = {};
    if (!choose_part(side, name, error) || (!*is_open && !call_experiments(call, &unused, error)))
        return false;
    *is_open = true;
    side->paths = g_strdupv(call->session->paths);
    return true;
}

void side_clear(Side *side)
{
    g_strfreev(side->paths);
    filter_clear(&side->filter);
}
