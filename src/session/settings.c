#include "session/settings.h"

#include "arch/abi.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "perf/event.h"

#include <string.h>

enum { LEAST_LIMIT_BYTES = 256 << 10, MAX_EVENTS = 16 };

const char *const engine_names[] = {"auto", "ptrace", "perf", nullptr};

static bool is_none(const char *value)
{
    return g_ascii_strcasecmp(value, "off") == 0 || g_ascii_strcasecmp(value, "none") == 0 ||
           g_ascii_strcasecmp(value, "unlimited") == 0;
}

static bool change_budget(Settings *settings, const char *value, GError **error)
{
    settings->rate_hz = 0;
    return percent_parse(value, &settings->budget_ppm, error);
}

static bool change_rate(Settings *settings, const char *value, GError **error)
{
    return integer_parse(value, 1, MAX_RATE_HZ, "the rate", &settings->rate_hz, error);
}

static bool change_follow(Settings *settings, const char *value, GError **error)
{
    bool on = false;
    bool understood = on_off_parse(value, &on, error);
    settings->follow = on ? FOLLOW_ON : FOLLOW_OFF;
    return understood;
}

static bool change_kernel(Settings *settings, const char *value, GError **error)
{
    /* As an option it has no value. */
    return on_off_parse(*value ? value : "on", &settings->with_kernel_stacks, error);
}

static bool change_keep(Settings *settings, const char *value, GError **error)
{
    settings->keep_ns = 0;
    return is_none(value) ||
           (duration_parse(value, &settings->keep_ns, error) &&
            (settings->keep_ns >= NS_PER_S ||
             fail_usage(error, "keep at least 1s, or say `off` to keep everything")));
}

static bool change_limit(Settings *settings, const char *value, GError **error)
{
    settings->limit_bytes = 0;
    return is_none(value) ||
           (size_parse(value, &settings->limit_bytes, error) &&
            (settings->limit_bytes >= LEAST_LIMIT_BYTES ||
             fail_usage(error,
                        "a limit of %s is too small: give 256K or more, such as 500M, or `off`",
                        size_format(settings->limit_bytes).text)));
}

static bool change_engine(Settings *settings, const char *value, GError **error)
{
    int engine = 0;
    bool is_known = text_choose(value, engine_names, "engine", &engine, error);
    settings->engine = is_known ? (EngineKind)engine : settings->engine;
    return is_known;
}

/* At commas, but not at those inside a C++ name's brackets. */
static char **split_list(const char *text)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(nullptr);
    for (int depth = 0;; text++) {
        depth += *text && strchr("<(", *text) ? 1 : *text && strchr(">)", *text) && depth ? -1 : 0;
        if (*text && (depth || !strchr(",\n", *text))) {
            g_string_append_c(word, *text);
            continue;
        }
        if (*g_strstrip(word->str))
            g_strv_builder_add(words, word->str);
        g_string_truncate(word, 0);
        if (!*text)
            return g_strv_builder_end(words);
    }
}

/* Each once. */
static const char *add_to_list(const char *list, const char *word, const char *separator)
{
    g_auto(GStrv) known = g_strsplit(list ?: "", separator, -1);
    g_autofree char *longer = g_strconcat(list ?: "", *known ? separator : "", word, nullptr);
    return g_strv_contains((const char *const *)known, word) ? list : g_intern_string(longer);
}

static bool change_events(Settings *settings, const char *value, GError **error)
{
    g_autofree char *listed = g_strdelimit(g_strdup(value), " ", ',');
    g_auto(GStrv) names = split_list(is_none(value) ? "" : listed);
    settings->events = nullptr;
    if (g_strv_length(names) > MAX_EVENTS)
        return fail_usage(error, "that is more than the limit of %d events", MAX_EVENTS);
    for (char **name = names; *name; name++) {
        g_autoptr(GError) cause = nullptr;
        /* A lack of permission is told when collection begins, and does not stop it. */
        if (!event_describe(*name, &(PerfAttributes){}, &cause) &&
            error_exit_status(cause) == ERROR_USAGE)
            return fail_usage(error, "%s", cause->message);
        settings->events = add_to_list(settings->events, *name, ",");
    }
    return true;
}

static bool add_syscall(Settings *settings, const char *name, GError **error)
{
    const char *known = abi_find_syscall(&abi_native, name);
    if (known)
        settings->syscalls = add_to_list(settings->syscalls, known, ",");
    return known || fail_usage(error, NO_SUCH_SYSCALL, name);
}

/* Functions, until the word "syscalls"; what follows that are system calls. */
static bool change_trace(Settings *settings, const char *value, GError **error)
{
    g_auto(GStrv) names = split_list(value);
    bool in_syscalls = false;
    for (char **name = names; *name; name++) {
        if (in_syscalls && !add_syscall(settings, *name, error))
            return false;
        if (!in_syscalls && (in_syscalls = g_ascii_strcasecmp(*name, "syscalls") == 0))
            settings->syscalls = "";
        else if (!in_syscalls)
            settings->functions = add_to_list(settings->functions, *name, "\n");
    }
    return *names || fail_usage(error, "name a function to trace, or say `syscalls`");
}

static bool change_latency(Settings *settings, const char *value, GError **error)
{
    return on_off_parse(*value ? value : "on", &settings->times_calls, error);
}

/* The rate comes after the budget, so that it wins where both are given. */
#define SETTINGS(ROW)                                                                              \
    ROW(budget)                                                                                    \
    ROW(rate)                                                                                      \
    ROW(follow) ROW(kernel) ROW(keep) ROW(limit) ROW(engine) ROW(events) ROW(trace) ROW(latency)
#define NAME(name) #name,
#define CHANGE(name) change_##name,

const char *const setting_names[] = {SETTINGS(NAME) nullptr};

bool settings_change(Settings *settings, const char *name, const char *value, GError **error)
{
    static bool (*const changes[])(Settings *, const char *, GError **) = {SETTINGS(CHANGE)};
    Settings changed = *settings;
    int index = 0;
    if (!text_choose(name, setting_names, "setting", &index, error) ||
        !changes[index](&changed, value, error))
        return false;
    *settings = changed;
    return true;
}
