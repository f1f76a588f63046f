#include "base/units.h"

#include "base/clock.h"
#include "base/error.h"

#include <math.h>
#include <string.h>

constexpr int MAX_DURATION_DAYS = 3650;
constexpr int MAX_SIZE_TIB = 1024;

typedef struct {
    const char *name;
    double scale;
} Unit;

/* `units` ends with an empty one. */
static bool quantity_parse(const char *text, const Unit *units, double *quantity)
{
    size_t digits = strspn(text, "0123456789.");
    char *end = nullptr;
    double number = g_ascii_strtod(text, &end);
    const char *unit = text + digits + strspn(text + digits, " ");
    while (units->name && g_ascii_strcasecmp(unit, units->name) != 0)
        units++;
    *quantity = number * units->scale;
    return digits && end == text + digits && units->name;
}

bool duration_parse(const char *text, int64_t *ns, GError **error)
{
    static const Unit units[] = {{"", 1e9},     {"s", 1e9},  {"sec", 1e9},  {"ms", 1e6},
                                 {"us", 1e3},   {"µs", 1e3}, {"min", 60e9}, {"m", 60e9},
                                 {"h", 3600e9}, {0}};
    double quantity = 0;
    if (!quantity_parse(text, units, &quantity))
        return fail_usage(error, "'%s' is not a duration: write it like 500ms, 1.5s, 2min or 1h",
                          text);
    if (quantity > MAX_DURATION_DAYS * 86400e9)
        return fail_usage(error, "'%s' is longer than the limit of %d days", text,
                          MAX_DURATION_DAYS);
    *ns = llround(quantity);
    return true;
}

bool size_parse(const char *text, int64_t *bytes, GError **error)
{
#define SPELLINGS(letter, scale)                                                                   \
    {letter, scale}, {letter "B", scale},                                                          \
    {                                                                                              \
        letter "iB", scale                                                                         \
    }
    static const Unit units[] = {SPELLINGS("", 1),       SPELLINGS("K", 0x1p10),
                                 SPELLINGS("M", 0x1p20), SPELLINGS("G", 0x1p30),
                                 SPELLINGS("T", 0x1p40), {0}};
    double quantity = 0;
    if (!quantity_parse(text, units, &quantity))
        return fail_usage(error, "'%s' is not a size: write it like 500K, 200M or 1.5G", text);
    if (quantity > MAX_SIZE_TIB * 0x1p40)
        return fail_usage(error, "'%s' is more than the limit of %d TiB", text, MAX_SIZE_TIB);
    *bytes = llround(quantity);
    return true;
}

bool percent_parse(const char *text, int64_t *ppm, GError **error)
{
    char *end = nullptr;
    double percent = g_ascii_strtod(text, &end);
    if (!(percent >= 0.01 && percent <= 100) || (*end && strcmp(end, "%") != 0))
        return fail_usage(error, "'%s' is not a percentage from 0.01%% to 100%%", text);
    *ppm = llround(percent * 1e4);
    return true;
}

bool integer_parse(const char *text, int64_t min, int64_t max, const char *what, int64_t *value,
                   GError **error)
{
    gint64 parsed = 0;
    if (!g_ascii_string_to_signed(text, 10, min, max, &parsed, nullptr))
        return fail_usage(error, "%s must be a whole number from %ld to %ld, not '%s'", what, min,
                          max, text);
    *value = parsed;
    return true;
}

ShortText duration_format(int64_t ns)
{
    ShortText result;
    double seconds = (double)ns / 1e9;
    if (ns < NS_PER_MS)
        g_snprintf(result.text, sizeof result.text, "%.*f µs", ns && ns < 10 * NS_PER_US,
                   seconds * 1e6);
    else if (ns < NS_PER_S)
        g_snprintf(result.text, sizeof result.text, "%.*f ms", ns < 100 * NS_PER_MS, seconds * 1e3);
    else
        g_snprintf(result.text, sizeof result.text, "%.*f s", seconds < 10 ? 2 : 1, seconds);
    return result;
}

ShortText size_format(int64_t bytes)
{
    ShortText result;
    g_autofree char *text = g_format_size_full((guint64)MAX(bytes, 0), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *plain = g_str_to_ascii(text, "C"); /* it has a no-break space */
    g_strlcpy(result.text, plain, sizeof result.text);
    return result;
}
