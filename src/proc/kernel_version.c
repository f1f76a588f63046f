#include "proc/kernel_version.h"

#include <glib.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>

typedef struct {
    unsigned long major, minor;
    unsigned long sublevel; /* 0 if the string has none */
} UpstreamVersion;

static constexpr unsigned long NEVER = ULONG_MAX;

/*
 * Commit b7ca5743a260 introduces the bug. Stable commit e67e3e738f08 fixes it, and so does
 * e1fad12dcb66 in 6.18-rc1. Sublevel 0 of every listed series counts as affected too: vendors that
 * backport, such as Red Hat and SUSE, report 0 whatever their kernel contains.
 */
static const struct {
    unsigned long major, minor;
    unsigned long first_affected, first_fixed; /* sublevels */
} affected_series[] = {
    {6, 12, 34, 54},    {6, 13, NEVER, NEVER},
    {6, 14, 11, NEVER}, /* Ubuntu and Proxmox add later backports to this final sublevel */
    {6, 15, 3, NEVER},  {6, 16, 0, NEVER},
    {6, 17, 0, 6},
};

/* Where each string of a KernelIdentity names the upstream version. */
static const char RELEASE_PATTERN[] = "^(\\d+\\.\\d+(?:\\.\\d+)?)";
static const char DEBIAN_VERSION_PATTERN[] = " Debian (?:\\d+:)?(\\d+\\.\\d+\\.\\d+)";
static const char UBUNTU_SIGNATURE_PATTERN[] = "^Ubuntu \\S+ (\\d+\\.\\d+\\.\\d+)";

/* The first group of `pattern` must match MAJOR.MINOR or MAJOR.MINOR.SUBLEVEL. */
static bool parse_version(const char *pattern, const char *text, UpstreamVersion *version)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    if (!text || !g_regex_match(regex, text, 0, &match))
        return false;
    g_autofree char *numbers = g_match_info_fetch(match, 1);
    char *end = nullptr;
    version->major = strtoul(numbers, &end, 10);
    version->minor = strtoul(end + 1, &end, 10);
    version->sublevel = *end ? strtoul(end + 1, nullptr, 10) : 0;
    return true;
}

/* Returns false if the release is missing or malformed, or is the 2.6.x of the UNAME26 personality.
 */
static bool get_upstream_version(const KernelIdentity *identity, UpstreamVersion *version)
{
    if (!parse_version(RELEASE_PATTERN, identity->release, version) || version->major < 3)
        return false;
    UpstreamVersion base;
    if (version->sublevel == 0 &&
        (parse_version(UBUNTU_SIGNATURE_PATTERN, identity->signature, &base) ||
         parse_version(DEBIAN_VERSION_PATTERN, identity->version, &base)) &&
        base.major == version->major && base.minor == version->minor)
        version->sublevel = base.sublevel;
    return true;
}

bool kernel_has_delayed_dequeue_bug(const KernelIdentity *identity)
{
    UpstreamVersion version;
    if (!get_upstream_version(identity, &version))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(affected_series); i++) {
        auto series = &affected_series[i];
        if (series->major == version.major && series->minor == version.minor)
            return version.sublevel == 0 || (version.sublevel >= series->first_affected &&
                                             version.sublevel < series->first_fixed);
    }
    return false;
}

static char *read_file_or_null(const char *path)
{
    char *text = nullptr;
    g_file_get_contents(path, &text, nullptr, nullptr);
    return text;
}

static gpointer check_running_kernel(gpointer unused)
{
    /* The personality can change host.release, so it is used only if /proc/sys is hidden. */
    struct utsname host = {};
    uname(&host);
    g_autofree char *release = read_file_or_null("/proc/sys/kernel/osrelease");
    g_autofree char *signature = read_file_or_null("/proc/version_signature");
    KernelIdentity identity = {
        .release = release ? release : host.release,
        .version = host.version,
        .signature = signature,
    };
    return GINT_TO_POINTER(kernel_has_delayed_dequeue_bug(&identity));
}

bool kernel_syscall_file_is_unsafe()
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, check_running_kernel, nullptr) != nullptr;
}
