#include "shell/call.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "session/settings.h"
#include "store/output_file.h"

#include <fcntl.h>
#include <unistd.h>

constexpr int64_t USUAL_DURATION_NS = 3 * NS_PER_S;

enum { TERMINAL_ROWS = 30 };

bool call_names_source(const Call *call)
{
    return option_value(call, "pid") || option_value(call, "experiment") || call->program;
}

static const char *find_given_option(const Call *call, const char *const *names)
{
    while (*names && !option_value(call, *names))
        names++;
    return *names;
}

bool call_refuse_options(const Call *call, const char *const *names, const char *context,
                         GError **error)
{
    const char *given = find_given_option(call, names);
    return !given || fail_usage(error, "--%s does not go with %s", given, context);
}

/* A command's own --debug-path also applies to what has been recorded. */
static bool has_shared_debug_path(const Call *call)
{
    for (const Option *option = call->command->options; option && option->name; option++)
        if (g_str_equal(option->name, "debug-path"))
            return false;
    return option_value(call, "debug-path") != nullptr;
}

static bool refuse_settings(const Call *call, const char *context, GError **error)
{
    return call_refuse_options(call, setting_names, context, error) &&
           (!has_shared_debug_path(call) ||
            fail_usage(error,
                       "--debug-path does not go with %s; `symbolize` adds names to an "
                       "experiment",
                       context));
}

bool call_refuse_collection(const Call *call, const char *context, GError **error)
{
    return (!call->program || fail_usage(error, "a program does not go with %s", context)) &&
           call_refuse_options(call, LIST("pid", "experiment", "duration"), context, error) &&
           refuse_settings(call, context, error);
}

bool call_check_sweep_options(const Call *call, GError **error)
{
    const char *const *settings =
        LIST("rate", "budget", "keep", "limit", "events", "trace", "latency");
    bool only_sweeps =
        option_value(call, "pid") && !option_value(call, "duration") && !call->program;
    return call_refuse_options(
               call, LIST("blame"),
               "the threads' own stacks; `thread --blockedby` follows a wait to its holder",
               error) &&
           (!only_sweeps ||
            call_refuse_options(call, settings,
                                "a single look at the threads; add -d DURATION to collect first",
                                error));
}

/* Fails if the call's program is the destination of an output. */
static bool check_program(const Call *call, GError **error)
{
    g_autofree char *path = call->program ? g_find_program_in_path(call->program[0]) : nullptr;
    g_auto(Fd) fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    return output_check_input(fd, error);
}

bool call_make_session(Call *call, Keeping keeping, GError **error)
{
    if (option_value(call, "experiment") &&
        (option_value(call, "pid") || call->program || option_value(call, "duration")))
        return fail_usage(error, "-e reads a saved experiment, so it does not go with -p, -d or a "
                                 "program; --from and --to choose its time");
    if (option_value(call, "experiment") &&
        !refuse_settings(call, "-e, which reads a saved experiment", error))
        return false;
    Settings settings = call->session->settings;
    const char *debug_path = option_value(call, "debug-path"),
               *given = has_shared_debug_path(call) ? "debug-path" : nullptr;
    for (const char *const *name = setting_names; *name; name++) {
        char **values = option_values(call, *name);
        /* Each --events adds to those before it. */
        g_autofree char *events =
            values && g_str_equal(*name, "events") ? g_strjoinv(",", values) : nullptr;
        for (; values && *values; values++, given = *name)
            if (!settings_change(&settings, *name, events ?: *values, error))
                return false;
    }
    if (option_value(call, "latency") && !settings.functions && !settings.syscalls)
        return fail_usage(error, "--latency goes with --trace FUNCTION");
    if (!call_names_source(call))
        return !given ||
               fail_usage(error, "--%s goes with -p or a program; in the shell use `%s %s`", given,
                          g_str_equal(given, "debug-path")      ? "set"
                          : IS_AMONG(given, "trace", "latency") ? "trace"
                                                                : "collect",
                          IS_AMONG(given, "trace", "latency") ? "FUNCTION" : given);
    settings.debug_path = (char *)debug_path ?: settings.debug_path;
    call->own_session = session_new(&settings, keeping);
    call->own_session->reads_stdin = call->session->reads_stdin;
    /* Collecting is pointless without a reader, unless it also runs a program or writes a file. */
    if ((call->command->shared & TAKES_OUTPUT) && !call->program &&
        !option_value(call, "save-samples"))
        call->own_session->report_stream = call->out;
    call->session = call->own_session;
    return true;
}

bool call_connect(Call *call, const char *path, GError **error)
{
    char **experiments = option_values(call, "experiment");
    if (experiments)
        return session_open(call->session, experiments, error);
    if (call->program &&
        !(check_program(call, error) && session_launch(call->session, call->program, path, error)))
        return false;
    for (char **process = option_values(call, "pid"); process && *process; process++)
        if (!session_attach(call->session, *process, error))
            return false;
    return call->program || !path || session_record_into(call->session, path, error);
}

bool call_collect(Call *call, int64_t duration_ns, GError **error)
{
    Session *session = call->session;
    if (!session_is_live(session))
        return fail_usage(error,
                          "there is no process to collect from: give -p PID or -- PROGRAM, or "
                          "in the shell `attach` or `run`");
    bool stays_on = session->is_on && session != call->own_session;
    session->awaits_full = true;
    bool done = session_switch(session, true, error) && session_wait(session, duration_ns, error);
    session->awaits_full = false;
    if (!done)
        return false;
    signals_clear_interrupt();
    return stays_on || session_switch(session, false, error);
}

bool call_open_source(Call *call, CollectDefault collect_default, GError **error)
{
    int64_t duration_ns = call->program ? FOREVER
                          : option_value(call, "pid") && collect_default == COLLECT_USUAL
                              ? USUAL_DURATION_NS
                              : -1;
    return option_duration(call, "duration", &duration_ns, error) &&
           call_make_session(call, KEEP_NOTHING, error) && call_connect(call, nullptr, error) &&
           (duration_ns < 0 || call_collect(call, duration_ns, error));
}

/* The call's own values for a filter, or else the shell's. */
static char **filter_values(const Call *call, const char *name)
{
    return option_values(call, name)
               ?: option_values(&(Call){.options = call->shell->filters}, name);
}

static const char *filter_value(const Call *call, const char *name)
{
    char **values = filter_values(call, name);
    return values ? values[g_strv_length(values) - 1] : nullptr;
}

static char **filter_list(const Call *call, const char *name)
{
    char **values = filter_values(call, name);
    g_autofree char *joined = values ? g_strjoinv(",", values) : nullptr;
    char **list = joined ? g_strsplit(*joined ? joined : ",", ",", -1) : nullptr;
    for (char **item = list; item && *item; item++)
        g_strstrip(*item);
    return list;
}

static bool filter_regex(const Call *call, const char *name, GRegex **regex, GError **error)
{
    char **values = filter_values(call, name);
    if (!values)
        return true;
    g_autofree char *joined = g_strjoinv("|", values);
    g_autofree char *pattern = g_utf8_make_valid(joined, -1);
    g_autoptr(GError) cause = nullptr;
    *regex = g_regex_new(pattern, 0, 0, &cause);
    return *regex || fail_usage(error, "--%s: %s", name, cause->message);
}

static bool filter_time(const Call *call, const char *name, int64_t *us, GError **error)
{
    const char *text = filter_value(call, name);
    int64_t ns = 0;
    bool understood = !text || duration_parse(text, &ns, error);
    *us = ns / NS_PER_US;
    return understood;
}

bool call_filter(const Call *call, Filter *filter, GError **error)
{
    filter->threads = filter_list(call, "thread");
    filter->syscalls = filter_list(call, "syscall");
    const char *metric = filter_value(call, "metric");
    bool is_time = !metric || IS_AMONG(metric, "time", "wall");
    filter->metric = is_time ? nullptr : g_strdup(metric);
    filter->folds = filter_list(call, "fold");
    filter->blames = filter_value(call, "blame") != nullptr;
    filter->phase = g_strdup(filter_value(call, "phase"));
    g_auto(GStrv) states = filter_list(call, "state");
    for (char **name = states; name && *name; name++) {
        int state = 0;
        if (!text_choose(*name, state_names, "state", &state, error))
            return false;
        filter->states |= 1U << state;
    }
    if (!filter_regex(call, "focus", &filter->focus, error) ||
        !filter_regex(call, "ignore", &filter->ignore, error) ||
        !filter_time(call, "from", &filter->from_us, error) ||
        !filter_time(call, "to", &filter->to_us, error))
        return false;
    return !filter_value(call, "to") || filter->to_us > filter->from_us ||
           fail_usage(error, "--to must be later than --from");
}

bool call_format(const Call *call, Format *format, GError **error)
{
    int index = (int)call->shell->format;
    bool known = option_choice(call, "format", format_names, &index, error);
    *format = (Format)index;
    return known;
}

bool call_check_options(const Call *call, Filter *filter, GError **error)
{
    Format format = FORMAT_TEXT;
    int64_t top = 0;
    return call_filter(call, filter, error) &&
           (!filter->metric || !call->command->is_about_time ||
            fail_usage(
                error,
                "%s takes no --metric; functions, lines, callers, calltree and the exports do",
                call->command->name)) &&
           call_format(call, &format, error) &&
           option_integer(call, "top", 0, INT32_MAX, &top, error);
}

char *const *call_experiments(Call *call, Filter *filter, GError **error)
{
    return call_check_options(call, filter, error) &&
                   call_open_source(call, COLLECT_USUAL, error) &&
                   session_settle(call->session, error)
               ? call->session->paths
               : nullptr;
}

Profile *call_profile(Call *call, QueryScope scope, GError **error)
{
    g_auto(Filter) filter = {};
    char *const *paths = call_experiments(call, &filter, error);
    return paths ? query_run(paths, &filter, QUERY_RECORDED | scope, error) : nullptr;
}

Profile *call_snapshot(Call *call, bool with_recorded, GError **error)
{
    g_auto(Filter) filter = {};
    if (!call_check_options(call, &filter, error) || !call_check_sweep_options(call, error) ||
        !call_open_source(call, COLLECT_NOTHING, error))
        return nullptr;
    Session *session = call->session;
    if (!session_is_live(session) || filter_has_times(&filter))
        return session_query(session, &filter, QUERY_RECORDED | QUERY_ANY_STACK | QUERY_ANY_WAIT,
                             error);
    QueryScope scope =
        QUERY_SWEEPS | (with_recorded ? QUERY_RECORDED | QUERY_ANY_STACK | QUERY_ANY_WAIT : 0);
    return session_sweep(session, 0, error) ? session_query(session, &filter, scope, error)
                                            : nullptr;
}

bool call_show(Call *call, Table *table, GError **error)
{
    Format format = FORMAT_TEXT;
    if (!call_format(call, &format, error))
        return false;
    bool fits_screen = (call->command->shared & TAKES_TOP) && format == FORMAT_TEXT &&
                       !option_value(call, "top") && isatty(fileno(call->out));
    int64_t top = fits_screen ? TERMINAL_ROWS : 0;
    if (!option_integer(call, "top", 0, INT32_MAX, &top, error))
        return false;
    g_auto(Filter) filter = {};
    if ((call->command->shared & TAKES_FILTERS) && !call->command->is_about_time &&
        call_filter(call, &filter, nullptr) && filter.metric)
        table_show_counts(table);
    guint count = table->rows->len;
    table_truncate(table, top ? (size_t)top : count);
    table_render(table, format, call->out);
    if (fits_screen && count > top)
        fprintf(call->out, "%ld more rows; -n 0 shows all\n", count - top);
    return true;
}
