/* The tables of `annotate` and `disasm`. What is missing or doubtful is told in notices. */
#pragma once

#include "report/table.h"
#include "report/totals.h"
#include "source/origins.h"

/* `subject` is a function or a file, or nullptr. Only the text form has rows that are no lines. */
Table *report_annotate(Origins *origins, const char *subject, int context, Format format,
                       GError **error);

Table *report_disasm(Origins *origins, const char *subject, Format format, GError **error);

/* For those two. In text, a row with no time is left blank, so that the others stand out. */
#define LISTING_COLUMNS                                                                            \
    {"own_wall", nullptr, COLUMN_SECONDS}, {"total_wall", nullptr, COLUMN_SECONDS},                \
        {"own_cpu", nullptr, COLUMN_SECONDS}, {"total_cpu", nullptr, COLUMN_SECONDS},              \
    {                                                                                              \
        nullptr, "own wall  total wall  own cpu  total cpu", COLUMN_TEXT                           \
    }
#define LISTING_FIELDS(totals, key)                                                                \
    SECONDS((totals)->own[key].wall_us), SECONDS((totals)->total[key].wall_us),                    \
        SECONDS((totals)->own[key].cpu_us), SECONDS((totals)->total[key].cpu_us),                  \
        WORDS(listing_times(totals, key).text)

typedef struct {
    char text[96];
} TimesText;

static inline TimesText listing_times(const Totals *totals, uint32_t key)
{
    TimesText times = {""};
    Time own = totals->own[key], total = totals->total[key];
    if (total.wall_us)
        snprintf(times.text, sizeof times.text, "%8.3f  %10.3f  %7.3f  %9.3f",
                 (double)own.wall_us / 1e6, (double)total.wall_us / 1e6, (double)own.cpu_us / 1e6,
                 (double)total.cpu_us / 1e6);
    return times;
}

/* As totals_init, but key 0 has no time, and so serves for the rows that have none. */
static inline void listing_totals_init(Totals *totals, const Profile *profile, const uint32_t *keys,
                                       guint count)
{
    totals_init(totals, profile, keys, count, ALL_STATES);
    totals->own[0] = totals->total[0] = (Time){};
}
