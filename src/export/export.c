#include "export/export.h"

#include <string.h>

#define FORMATS(ROW)                                                                               \
    ROW(folded) ROW(html) ROW(svg) ROW(pprof) ROW(speedscope) ROW(trace) ROW(callgrind)

#define DECLARE(name) extern const ExportFormat export_##name;
#define NAME(name) #name,
#define ADDRESS(name) &export_##name,

FORMATS(DECLARE)
const char *const export_names[] = {FORMATS(NAME) nullptr};
const ExportFormat *const export_formats[] = {FORMATS(ADDRESS) nullptr};

const ExportFormat *export_format_of_file(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (const ExportFormat *const *format = export_formats; *format; format++)
        for (const char *const *suffix = (*format)->suffixes; *suffix; suffix++)
            if (g_str_has_suffix(lower, *suffix))
                return *format;
    return nullptr;
}

Profile *export_read_stacks(const ExportJob *job, GError **error)
{
    QueryScope scope = QUERY_STACKS | QUERY_ANY_ADDRESS;
    return query_run(job->paths, job->filter, job->with_threads ? scope & ~QUERY_ANY_THREAD : scope,
                     error);
}
