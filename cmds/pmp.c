#include "report/pmp.h"
#include "base/notice.h"
#include "base/signals.h"
#include "import/import.h"
#include "report/gaps.h"
#include "shell/call.h"
#include "shell/output.h"
#include "store/file.h"

enum { MAX_ITERATIONS = 1000000 };

/* pt-pmp's spellings become dwell's own. */
static void translate_options(Call *call)
{
    static const char *const dumpers[] = {"gdb", "eu", "pteu", nullptr};
    const char *duration = option_value(call, "duration");
    if (duration && g_strv_contains(dumpers, duration))
        g_hash_table_remove(call->options, "duration");
    if (option_value(call, "binary") && !option_value(call, "pid"))
        option_set(call, "pid", option_value(call, "binary"));
    for (char **tids = option_values(call, "tids"); tids && *tids; tids++)
        option_set(call, "thread", *tids);
}

static bool sweep_repeatedly(Session *session, int64_t count, int64_t pause_ns, GError **error)
{
    for (int64_t number = 0; number < count && !signals_pending(); number++) {
        if (number && !session_wait(session, pause_ns, error))
            return false;
        if (session_is_live(session) && !session_sweep(session, number, error))
            return false;
    }
    signals_clear_interrupt();
    return true;
}

/* With a microsecond for a sample, every weight is the log's own count. */
static Profile *query_logs(Call *call, const Filter *filter, GError **error)
{
    g_autofree char *context =
        g_strdup_printf("'%s', which is taken for a saved log", call->operands[0]);
    if (!call_refuse_collection(call, context, error) ||
        !call_refuse_options(call, LIST("iterations", "interval", "save-samples", "blame"), context,
                             error))
        return nullptr;
    if (filter_has_times(filter)) {
        (void)fail_usage(error, "--from, --to or --phase does not go with %s", context);
        return nullptr;
    }
    g_autofree char *path = experiment_create_temporary(error);
    if (!path)
        return nullptr;
    Profile *profile =
        import_logs(call->operands, path, 1, error)
            ? query_run((char *[]){path, nullptr}, filter, QUERY_STACKS | QUERY_ANY_ADDRESS, error)
            : nullptr;
    experiment_remove(path);
    return profile;
}

/* Like pt-pmp, it adds to what the file holds. */
static Profile *query_sweeps(Call *call, const Filter *filter, int64_t count, int64_t pause_ns,
                             GError **error)
{
    Session *session = call->session;
    const char *kept = option_value(call, "save-samples");
    Output raw = {};
    bool done = (!kept || output_open(&raw, REDIRECT_APPEND, kept, error)) &&
                sweep_repeatedly(session, count, pause_ns, error) &&
                (session->paths || fail(error, "the process exited before the sweeps were done")) &&
                session_flush(session, error);
    SpanReader keeper = {nullptr, pmp_print_backtrace, raw.stream};
    g_autoptr(Profile) profile = done ? query_run_reading(session->paths, filter, QUERY_SWEEPS,
                                                          kept ? &keeper : nullptr, error)
                                      : nullptr;
    return output_close(&raw, profile != nullptr, error) ? g_steal_pointer(&profile) : nullptr;
}

static bool run(Call *call, GError **error)
{
    translate_options(call);
    int64_t iterations = 1, pause_ns = 0, max_frames = 0;
    Format format = FORMAT_TEXT;
    g_auto(Filter) filter = {};
    if (!option_integer(call, "iterations", 1, MAX_ITERATIONS, &iterations, error) ||
        !option_duration(call, "interval", &pause_ns, error) ||
        !option_integer(call, "lines", 0, INT32_MAX, &max_frames, error) ||
        !call_format(call, &format, error) || !call_filter(call, &filter, error))
        return false;

    g_autoptr(Profile) profile = nullptr;
    if (call->operand_count) {
        if (!(profile = query_logs(call, &filter, error)))
            return false;
        report_pmp(profile, 1, max_frames, format, call->out);
        if ((filter.states || filter.syscalls) &&
            recording_number(profile_recording(profile, 0), "states_inferred"))
            notice("a log has no states or calls: they are inferred from the innermost functions");
        return true;
    }

    bool is_timed = option_value(call, "duration") || call->program || filter_has_times(&filter);
    bool is_live = call_names_source(call) ? option_value(call, "pid") != nullptr
                                           : session_is_live(call->session);
    if (option_value(call, "save-samples") && (is_timed || !is_live))
        return fail_usage(error, "-k keeps the sweeps of a live process; for recorded time use "
                                 "`save` or `export folded`");
    bool is_usable =
        is_live && !is_timed
            ? call_check_sweep_options(call, error)
            : call_refuse_options(call, LIST("iterations", "interval"),
                                  "recorded time; it is for sweeps of a live process", error);
    if (!is_usable || !call_open_source(call, COLLECT_NOTHING, error))
        return false;
    Session *session = call->session;
    bool sweeps = session_is_live(session) && !is_timed;
    profile = sweeps ? query_sweeps(call, &filter, iterations, pause_ns, error)
                     : session_query(session, &filter, QUERY_STACKS | QUERY_ANY_ADDRESS, error);
    if (!profile)
        return false;
    report_pmp(profile, sweeps || profile->metric ? 1 : profile_interval_us(profile), max_frames,
               format, call->out);
    report_gaps(profile);
    return true;
}

const Command command_pmp = {
    .name = "pmp",
    .group = "Reports",
    .operands = "[FILE...]",
    .summary = "count threads by stack, as the poor man's profiler does",
    .details = "The layout is pt-pmp's, and so are the options below. A live process gets one "
               "sweep of all its threads, unless -i or -d asks for more. For recorded time, the "
               "count is that time in samples. FILEs are saved logs, of the kinds that `import` "
               "reads; - is standard input.",
    .examples = LIST("pmp -p ledgerd", "pmp -p ledgerd -i 5 -s 0.1 -l 3", "pmp -e test.1.dwell",
                     "pmp -p ledgerd -k raw.log; pmp raw.log -l 2"),
    .shared = IS_REPORT,
    .options =
        OPTIONS({"binary", 'b', "NAME", "the process, by name, if there is no -p"},
                {"iterations", 'i', "N", "sweep N times"},
                {"interval", 's', "SECONDS", "wait this long between sweeps"},
                {"lines", 'l', "N", "keep the innermost N frames; 0 for all"},
                {"save-samples", 'k', "FILE", "add the raw stacks to this file, in gdb's layout"},
                {"tids", 't', "TID,...", "only these threads"},
                {"dumper", 0, "NAME", "has no effect, and nor has -d gdb, eu or pteu"},
                {"readnever", 0, nullptr, "has no effect"}),
    .max_operands = ANY_NUMBER,
    .completion = COMPLETE_FILES,
    .run = run,
};
