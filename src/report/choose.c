#include "report/choose.h"

#include "arch/abi.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "report/describe.h"
#include "report/totals.h"

#include <string.h>

enum { MAX_CANDIDATES_SHOWN = 10 };

typedef enum { MATCH_NONE, MATCH_PATTERN, MATCH_PIECE, MATCH_LAST_PART, MATCH_WHOLE } Match;

static Match match(const Profile *profile, const Function *function, const char *text,
                   const GRegex *pattern)
{
    const char *name = function->name;
    g_autofree char *in_module =
        g_strconcat(profile_module(profile, function->module)->name, ":", name, nullptr);
    if (strcmp(name, text) == 0 || strcmp(in_module, text) == 0)
        return MATCH_WHOLE;
    if (g_str_has_suffix(name, text) && strchr(":.", name[strlen(name) - strlen(text) - 1]))
        return MATCH_LAST_PART;
    if (strstr(name, text))
        return MATCH_PIECE;
    return pattern && g_regex_match(pattern, name, 0, nullptr) ? MATCH_PATTERN : MATCH_NONE;
}

static uint32_t find_busiest(const Profile *profile)
{
    g_autofree Time *times = g_new0(Time, profile->functions->len);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        time_add(&times[node_place(profile, own_node(profile, cell->context.node))->function],
                 time_of_cell(cell));
    }
    uint32_t best = 0;
    for (uint32_t i = 1; i < profile->functions->len; i++)
        if ((COMPARE(times[i].cpu_us, times[best].cpu_us)
                 ?: COMPARE(times[i].wall_us, times[best].wall_us)) > 0)
            best = i;
    return best;
}

static int compare_by_time(gconstpointer a, gconstpointer b, gpointer times)
{
    return COMPARE(((Time *)times)[*(const uint32_t *)b].wall_us,
                   ((Time *)times)[*(const uint32_t *)a].wall_us);
}

bool choose_function(const Profile *profile, const char *text, uint32_t *function, GError **error)
{
    if (!text)
        return (*function = find_busiest(profile)) ||
               fail(error, "no time was recorded that passes the filters");
    g_auto(Totals) totals;
    totals_by_function(&totals, profile, ALL_STATES);
    g_autoptr(GRegex) pattern = g_regex_new(text, G_REGEX_RAW, 0, nullptr);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Match best = MATCH_PATTERN;
    for (uint32_t i = 1; i < profile->functions->len; i++) {
        Match quality = totals.total[i].wall_us
                            ? match(profile, profile_function(profile, i), text, pattern)
                            : MATCH_NONE;
        if (quality > best)
            g_array_set_size(found, 0);
        best = MAX(best, quality);
        if (quality == best)
            g_array_append_val(found, i);
    }
    if (found->len == 0 && abi_find_syscall(&abi_native, text))
        return fail(
            error,
            "no sampled function is called '%s'; for the system call, use `syscalls --syscall %s`",
            text, text);
    if (found->len == 0)
        return fail(error, "no sampled function is called '%s'; `functions` lists them", text);
    *function = g_array_index(found, uint32_t, 0);
    if (found->len == 1)
        return true;

    g_array_sort_with_data(found, compare_by_time, totals.total);
    g_autoptr(GString) list = g_string_new(nullptr);
    for (guint i = 0; i < MIN(found->len, MAX_CANDIDATES_SHOWN); i++) {
        const Function *candidate = profile_function(profile, g_array_index(found, uint32_t, i));
        g_autofree char *name =
            g_strconcat(best == MATCH_WHOLE ? profile_module(profile, candidate->module)->name : "",
                        best == MATCH_WHOLE ? ":" : "", candidate->name, nullptr);
        g_autofree char *safe = text_printable(name);
        g_string_append_printf(list, "\n%s", safe);
    }
    return fail(error, "'%s' fits %u functions; give one of:%s%s", text, found->len, list->str,
                found->len > MAX_CANDIDATES_SHOWN ? "\n..." : "");
}
