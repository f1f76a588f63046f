#include "base/notice.h"
#include "base/text.h"
#include "shell/call.h"

#include <math.h>
#include <string.h>

enum {
    ENABLE,
    DISABLE,
    PAUSE,
    RESUME,
    STATUS,
    SHOW,
    PROFILE,
    STORE,
    SAMPLE,
    LIMIT,
    HWPROFILE,
    SYNCTRACE,
    IOTRACE,
    HEAPTRACE,
    ARCHIVE,
    DBXSAMPLE
};
static const char *const actions[] = {"enable",    "disable",   "pause",   "resume",    "status",
                                      "show",      "profile",   "store",   "sample",    "limit",
                                      "hwprofile", "synctrace", "iotrace", "heaptrace", "archive",
                                      "dbxsample", nullptr};

#define RUN(...) shell_run_words(call->shell, (char **)LIST(__VA_ARGS__), error)

static bool is(const char *word, const char *wanted)
{
    return word && g_ascii_strcasecmp(word, wanted) == 0;
}

/* dbx warns and goes on, and its scripts count on that. */
static bool ignore(const Call *call, const char *reason)
{
    g_autofree char *words = g_strjoinv(" ", call->operands);
    notice("`collector %s` changes nothing: %s", words, reason);
    return true;
}

static bool switch_collection(Call *call, int action, GError **error)
{
    Session *session = call->session;
    bool on = action == ENABLE || action == RESUME, is_live = session_is_live(session);
    bool is_open = is_live && session->paths && !session->is_scratch &&
                   (session->is_on || !session->is_closed);
    if (!is_open && (action == PAUSE || action == RESUME))
        return ignore(call, "no experiment is open; `collector enable` opens one");
    if (action == ENABLE && session->is_on)
        return ignore(call, "an experiment is being recorded already");
    if ((action == ENABLE && is_live && !is_open && !session_begin_experiment(session, error)) ||
        !RUN("collect", on ? "on" : "off"))
        return false;
    session->is_closed = action == DISABLE;
    if (action != DISABLE || !is_open)
        return true;
    if (session->paths)
        notice("the experiment is in %s", session->paths[0]);
    return session_flush(session, error);
}

static bool set_timer(Call *call, const char *interval, GError **error)
{
    char *unit = "";
    double ms = is(interval, "on")                           ? 10
                : is(interval, "hi") || is(interval, "high") ? 1
                : is(interval, "lo") || is(interval, "low")  ? 100
                                                             : g_ascii_strtod(interval, &unit);
    bool is_micro = is(unit, "u") || is(unit, "us");
    double rate_hz = (is_micro ? 1e6 : 1e3) / ms;
    if (!(rate_hz >= 1 && rate_hz <= MAX_RATE_HZ) ||
        (*unit && !is_micro && !is(unit, "m") && !is(unit, "ms")))
        return fail_usage(
            error, "the interval must be hi, lo, on, or from %g to 1000 milliseconds, not '%s'",
            1e3 / MAX_RATE_HZ, interval);
    g_autofree char *rate = g_strdup_printf("%.0f", round(rate_hz));
    return RUN("collect", "rate", rate);
}

static bool set_profile(Call *call, char **words, GError **error)
{
    if (is(words[0], "timer") && words[1] && !words[2])
        return set_timer(call, words[1], error);
    if (is(words[0], "off") && !words[1])
        return ignore(call, "dwell always samples by the clock; `collector pause` stops it");
    if (!words[0] || words[1])
        return fail_usage(error, "usage: collector profile on|off|timer MS|hi|lo");
    return is(words[0], "on") || set_timer(call, words[0], error);
}

static bool set_store(Call *call, char **words, GError **error)
{
    if (is(words[0], "group"))
        return ignore(call, "there are no groups; `open FILE...` merges experiments");
    bool is_folder = is(words[0], "directory") || is(words[0], "dir");
    if ((!is_folder && !is(words[0], "experiment") && !is(words[0], "filename")) || !words[1] ||
        !*words[1] || words[2])
        return fail_usage(error, "usage: collector store directory DIR|experiment NAME");
    if (is_folder && !g_file_test(words[1], G_FILE_TEST_IS_DIR))
        return fail(error, "there is no folder %s", words[1]);
    if (is_folder) {
        call->session->store_folder = g_intern_string(words[1]);
    } else {
        g_auto(GStrv) parts = g_regex_split_simple("\\.(?:er|dwell)$", words[1], G_REGEX_RAW, 0);
        g_autofree char *name = g_strconcat(parts[0] ?: "", ".dwell", nullptr);
        call->session->store_name = g_intern_string(name);
    }
    if (call->session->is_on)
        notice("this applies from the next experiment on");
    return true;
}

static bool set_limit(Call *call, char **words, GError **error)
{
    if (!words[0] || words[1])
        return fail_usage(error, "usage: collector limit MEGABYTES|unlimited");
    if (is(words[0], "unlimited") || is(words[0], "none") || is(words[0], "0"))
        return RUN("collect", "limit", "off");
    bool is_bare = !words[0][strspn(words[0], "0123456789.")];
    g_autofree char *size = g_strconcat(words[0], is_bare ? "M" : "", nullptr);
    return RUN("collect", "limit", size);
}

/* dbx follows each counter's name with its interval, which dwell chooses itself. */
static bool set_counters(Call *call, char **words, GError **error)
{
    if (is(words[0], "on") || is(words[0], "off"))
        return RUN("collect", "events",
                   is(words[0], "on") ? call->session->counters ?: "cycles,instructions" : "off");
    if (!is(words[0], "counter") || !words[1])
        return fail_usage(error, "usage: collector hwprofile on|off|counter NAME [INTERVAL]...");
    g_autoptr(GString) events = g_string_new(nullptr);
    for (words++; *words; words++)
        if (!g_regex_match_simple("^(\\d+|on|auto|hi|high|lo|low|)$", *words,
                                  G_REGEX_RAW | G_REGEX_CASELESS, 0))
            g_string_append_printf(events, "%s%s", events->len ? "," : "",
                                   is(*words, "insts") ? "instructions" : *words);
    call->session->counters = g_intern_string(events->str);
    return RUN("collect", "events", events->str);
}

static bool run(Call *call, GError **error)
{
    int action = STATUS;
    if (!text_choose(call->operands[0], actions, "action", &action, error))
        return false;
    char **words = call->operands + 1;
    if (action <= RESUME && *words)
        return fail_usage(error, "`collector %s` takes no value", actions[action]);
    switch (action) {
    case STATUS:
    case SHOW:
        if (action == SHOW && (call->session->store_folder || call->session->store_name))
            notice("the next experiment is %s, in %s", call->session->store_name ?: "test.N.dwell",
                   call->session->store_folder ?: ".");
        return RUN("collect", "status");
    case PROFILE:
        return set_profile(call, words, error);
    case STORE:
        return set_store(call, words, error);
    case SAMPLE:
        if (is(words[0], "record")) {
            g_autofree char *name = g_strjoinv(" ", words + 1);
            return session_mark(call->session, *name ? name : "sample", error);
        }
        return ignore(
            call, "--from and --to choose any time, and `collector sample record NAME` marks one");
    case LIMIT:
        return set_limit(call, words, error);
    case HWPROFILE:
        return set_counters(call, words, error);
    case SYNCTRACE:
    case IOTRACE:
        return ignore(call, "waits are always sampled; see `locks` and `syscalls`");
    case HEAPTRACE:
        return ignore(call, "dwell does not trace the heap");
    case ARCHIVE:
        return ignore(call, "an experiment always holds its names");
    case DBXSAMPLE:
        return ignore(call, "dwell never stops the target");
    default:
        return switch_collection(call, action, error);
    }
}

const Command command_collector = {
    .name = "collector",
    .group = "Collect",
    .operands = "ACTION...",
    .summary = "collect, in dbx's words",
    .details = "\n\n"
               "  enable, disable           begin a new experiment; end it\n"
               "  pause, resume             switch off and on within one\n"
               "  status, show              as `collect status`\n"
               "  profile timer MS|hi|lo    the time between samples; hi is 1 ms, lo 100\n"
               "  store directory DIR       where the next `enable` or `run` records,\n"
               "  store experiment NAME     and under what name\n"
               "  sample record NAME        as `mark`\n"
               "  limit MB|unlimited        as `collect limit`\n"
               "  hwprofile counter NAME    as `collect events`",
    .examples = LIST(
        "attach ledgerd; collector profile timer 5; collector enable; cont 0.2; collector disable"),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .words = actions,
    .completion = COMPLETE_FILES,
    .run = run,
};
