#include "perf/event.h"

#include "base/error.h"
#include "base/fd.h"
#include "perf/counter.h"
#include "perf/tracefs.h"

#include <perfmon/pfmlib.h>
#include <string.h>

#define CACHE(cache, operation, result)                                                            \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct {
    const char *name, *other_name;
    uint32_t type;
    uint64_t config;
} common[] = {
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", "insts", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"L1-dcache-load-misses", "dcm", CACHE(L1D, READ, MISS)},
    {"L1-icache-load-misses", "icm", CACHE(L1I, READ, MISS)},
    {"LLC-load-misses", nullptr, CACHE(LL, READ, MISS)},
    {"dTLB-load-misses", "dtlb-misses", CACHE(DTLB, READ, MISS)},
    {"dTLB-store-misses", nullptr, CACHE(DTLB, WRITE, MISS)},
    {"iTLB-load-misses", "itlb-misses", CACHE(ITLB, READ, MISS)},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"migrations", "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
};

/* libpfm4's pfm_perf_encode_arg_t, whose header does not go with the kernel's. */
typedef struct {
    PerfAttributes *attributes;
    char **full_name;
    size_t size;
    int index, cpu, flags, unused;
} Encoding;

static bool is_named(const char *name, const char *wanted)
{
    return name && g_ascii_strcasecmp(name, wanted) == 0;
}

static size_t find_common(const char *name)
{
    size_t index = 0;
    while (index < G_N_ELEMENTS(common) && !is_named(common[index].name, name) &&
           !is_named(common[index].other_name, name))
        index++;
    return index;
}

bool event_is_common(const char *name)
{
    return find_common(name) < G_N_ELEMENTS(common);
}

bool event_describe(const char *name, PerfAttributes *attributes, GError **error)
{
    *attributes = (PerfAttributes){.type = PERF_TYPE_RAW, .size = sizeof *attributes};
    if (event_is_common(name)) {
        attributes->type = common[find_common(name)].type;
        attributes->config = common[find_common(name)].config;
        return true;
    }
    guint64 config = 0;
    if (*name == 'r' &&
        g_ascii_string_to_unsigned(name + 1, 16, 0, G_MAXUINT64, &config, nullptr)) {
        attributes->config = config;
        return true;
    }
    pfm_initialize();
    Encoding encoding = {attributes, .size = sizeof encoding};
    int result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (result == PFM_SUCCESS && attributes->type != PERF_TYPE_TRACEPOINT)
        return true;
    /* The processors' own names are in capitals. */
    if (g_regex_match_simple("^[a-z0-9_-]+:\\w\\w+$", name, G_REGEX_RAW, 0)) {
        *attributes = (PerfAttributes){.type = PERF_TYPE_TRACEPOINT, .size = sizeof *attributes};
        return tracefs_find(name, (uint64_t *)&attributes->config, error);
    }
    return fail_usage(error, "this machine has no event '%s' (%s); `help events` lists what it has",
                      name, pfm_strerror(result));
}

static bool contains(const char *name, const char *pattern)
{
    return pattern && strcasestr(name, pattern);
}

static void list_common(FILE *out)
{
    const char *last = "";
    for (size_t i = 0; i < G_N_ELEMENTS(common); i++) {
        g_autoptr(GError) error = nullptr;
        perf_counter_try(&(PerfAttributes){.type = common[i].type, .config = common[i].config},
                         &error);
        const char *verdict = g_intern_string(error ? error->message : "");
        if (i == 0 || verdict != last)
            fprintf(out, error ? "%sNot here: %s\n" : "%sHere:%s\n", i ? "\n" : "", verdict);
        last = verdict;
        fprintf(out, "  %s\n", common[i].name);
    }
}

static unsigned list_processor(const char *pattern, FILE *out)
{
    unsigned count = 0;
    pfm_initialize();
    for (pfm_pmu_t unit = PFM_PMU_NONE; unit < PFM_PMU_MAX; unit++) {
        pfm_pmu_info_t about = {.size = sizeof about};
        if (pfm_get_pmu_info(unit, &about) != PFM_SUCCESS || !about.is_present ||
            about.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = about.first_event; index >= 0;
             index = pfm_get_event_next(index), count++) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS ||
                !contains(event.name, pattern))
                continue;
            fprintf(out, "%s  (%s)\n", event.name, event.desc);
            for (int i = 0; i < event.nattrs; i++) {
                pfm_event_attr_info_t mask = {.size = sizeof mask};
                if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
                    mask.type == PFM_ATTR_UMASK)
                    fprintf(out, "%s:%s\n", event.name, mask.name);
            }
        }
    }
    return count;
}

void event_list(const char *pattern, FILE *out)
{
    if (!pattern)
        list_common(out);
    for (size_t i = 0; i < G_N_ELEMENTS(common); i++)
        if (contains(common[i].name, pattern))
            fprintf(out, "%s\n", common[i].name);
    unsigned own = perf_counter_try(&(PerfAttributes){.type = PERF_TYPE_HARDWARE}, nullptr)
                       ? list_processor(pattern, out)
                       : 0,
             tracepoints = 0;
    g_autoptr(GError) error = nullptr;
    g_autofree char *lines = tracefs_list(&error);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line; tracepoints++)
        if (contains(line, pattern))
            fprintf(out, "%s\n", line);
    if (pattern)
        return;
    fprintf(out,
            "\nAlso %u of the processor's own events, raw codes such as r01c2, and %u tracepoints "
            "such as\n"
            "syscalls:sys_enter_futex. `help events TEXT` lists those with that in their names.\n",
            own, tracepoints);
    if (error)
        fprintf(out, "Not here: %s\n", error->message);
}
