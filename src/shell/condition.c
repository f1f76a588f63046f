#include "shell/condition.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <signal.h>
#include <string.h>

constexpr int64_t SHORTEST_PERIOD_NS = 10 * NS_PER_MS;

enum { MAX_CONDITION_BYTES = 4096, MAX_CPU_PERCENT = 1000000 };

#define RELATION " *(?<relation>[<>]=?|above|over|below|under) *"
#define STATES "(?<which>[a-z][-_a-z, ]*?)"

static const struct {
    ConditionKind kind;
    const char *pattern;
} forms[] = {
    {WHEN_EVERY, "(?:every|timer) *(?<amount>.+)"},
    {WHEN_AFTER, "after *(?<amount>.+)"},
    {WHEN_SIGNAL, "(?:signal *|sig +|(?=sig|usr))(?:sig)?(?<amount>.+)"},
    {WHEN_EXIT, "exits?"},
    {WHEN_CPU, "cpu" RELATION "(?<amount>.+?) *%?"},
    {WHEN_MEMORY, "(?:memory|mem|rss)" RELATION "(?<amount>.+)"},
    {WHEN_FREE, "free(?: +memory)?" RELATION "(?<amount>.+)"},
    {WHEN_HEAP, "(?:java +)?heap" RELATION "(?<amount>.+?) *%?"},
    {WHEN_THREADS, "(?<amount>\\d+)\\+? *threads? +(?:are +)?(?:in +)?" STATES},
    {WHEN_STUCK, "stuck *(?:for|>=?)? *(?<amount>[\\d.]+(?: *(?:ms|s|sec|min|m|h)\\b)?)"
                 "(?: +(?:thread +)?(?<which>.+))?"},
    {WHEN_IN, "in +(?<which>.+)"},
    {WHEN_DEADLOCK, "dead-?lock(?:ed)?"},
    {WHEN_THREADS, "(?:threads? +(?:in +)?" STATES
                   "|(?<which>[a-z]+[-_]wait|running|syscall|stopped))" RELATION "(?<amount>\\d+)"},
};

static bool parse_states(Condition *condition, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    for (char **name = names; *name; name++) {
        int state = 0;
        if (!text_choose(g_strdelimit(g_strstrip(*name), "_ ", '-'), state_names, "state", &state,
                         error))
            return false;
        condition->filter.states |= 1U << state;
    }
    return true;
}

static bool parse_signal(Condition *condition, const char *text, GError **error)
{
    for (const int *number = (const int[]){SIGUSR1, SIGUSR2, 0}; *number; number++)
        if (g_ascii_strcasecmp(text, sigabbrev_np(*number)) == 0 ||
            g_ascii_string_to_signed(text, 10, *number, *number, nullptr, nullptr))
            condition->amount = *number;
    return condition->amount ||
           fail_usage(error, "the signal, which is sent to dwell, must be USR1 or USR2, not '%s'",
                      text);
}

static bool parse_percent(Condition *condition, const char *text, double most, const char *hint,
                          GError **error)
{
    char *end = nullptr;
    double percent = g_ascii_strtod(text, &end);
    if (*end || !(percent >= 0 && percent <= most))
        return fail_usage(error, "'%s' is not a percentage: %s", text, hint);
    condition->amount = llround(percent * 1e4);
    return true;
}

static bool parse_parts(Condition *condition, const char *amount, const char *which, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    switch (condition->kind) {
    case WHEN_EVERY:
        return duration_parse(amount, &condition->amount, error) &&
               (condition->amount >= SHORTEST_PERIOD_NS ||
                fail_usage(error, "a timer's period must be at least 10ms"));
    case WHEN_STUCK:
        condition->filter.threads = *which ? g_strsplit(which, ",", -1) : nullptr;
        return duration_parse(amount, &condition->amount, error);
    case WHEN_AFTER:
        return duration_parse(amount, &condition->amount, error);
    case WHEN_SIGNAL:
        return parse_signal(condition, amount, error);
    case WHEN_CPU:
        return parse_percent(condition, amount, MAX_CPU_PERCENT, "150% is one and a half CPUs",
                             error);
    case WHEN_HEAP:
        return parse_percent(condition, amount, 100, "100% is a full heap", error);
    case WHEN_MEMORY:
    case WHEN_FREE:
        return size_parse(amount, &condition->amount, error);
    case WHEN_THREADS:
        return integer_parse(amount, 0, INT32_MAX, "the number of threads", &condition->amount,
                             error) &&
               parse_states(condition, which, error);
    case WHEN_IN:
        condition->filter.focus = g_regex_new(which, 0, 0, &cause);
        return condition->filter.focus || fail_usage(error, "%s", cause->message);
    default:
        return true;
    }
}

static char *part(const GMatchInfo *match, const char *name)
{
    return g_match_info_fetch_named(match, name) ?: g_strdup("");
}

bool condition_parse(Condition *condition, const char *text, GError **error)
{
    if (strlen(text) > MAX_CONDITION_BYTES)
        return fail_usage(error, "the condition is longer than the limit of %d bytes",
                          MAX_CONDITION_BYTES);
    g_autofree char *valid = g_strstrip(g_utf8_make_valid(text, -1));
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *whole = g_strconcat("^", forms[i].pattern, "$", nullptr);
        g_autoptr(GRegex) form =
            g_regex_new(whole, G_REGEX_CASELESS | G_REGEX_DUPNAMES, 0, nullptr);
        g_autoptr(GMatchInfo) match = nullptr;
        if (!g_regex_match(form, valid, 0, &match))
            continue;
        g_autofree char *relation = part(match, "relation");
        g_autofree char *amount = part(match, "amount");
        g_autofree char *which = part(match, "which");
        condition->kind = forms[i].kind;
        condition->is_below = *relation && strchr("<bu", g_ascii_tolower(*relation));
        condition->or_equal = !*relation || strchr(relation, '=');
        return parse_parts(condition, amount, which, error);
    }
    return fail_usage(error,
                      "'%s' is not a condition. These are:\n"
                      "every 10s, after 1min, signal USR1, cpu > 150%%, memory > 2G, free < 200M,\n"
                      "heap > 90%%, 8 threads lock-wait, stuck 5s, in REGEX, deadlock, exit",
                      text);
}

void condition_clear(Condition *condition)
{
    filter_clear(&condition->filter);
}

bool condition_is_met_by(const Condition *condition, int64_t value)
{
    return value == condition->amount ? condition->or_equal
                                      : (value < condition->amount) == condition->is_below;
}
