#include "overhead/gauge.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/signals.h"
#include "overhead/errand.h"
#include "proc/process.h"
#include "symbol/lookup.h"

#include <math.h>
#include <string.h>

enum { ANSWER_PATIENCE_S = 30 };

typedef struct {
    uint64_t bits; /* of a counter */
    double number; /* that a command printed */
    int64_t at_ns;
} Reading;

struct Gauge {
    pid_t pid;
    char *name;
    char *command; /* nullptr for a counter */
    Range place;
    Memory memory;
    Reading start;
};

static Gauge *gauge_new(pid_t pid, char *name)
{
    return g_memdup2(&(Gauge){.pid = pid, .name = name, .memory = MEMORY_INIT}, sizeof(Gauge));
}

static bool parse_address(const char *text, Range *place, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text + 2, ":", 2);
    guint64 address = 0, size = sizeof(uint64_t);
    if (!parts[0] || !g_ascii_string_to_unsigned(parts[0], 16, 0, INT64_MAX, &address, nullptr) ||
        (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 1, INT32_MAX, &size, nullptr)))
        return fail_usage(error, "'%s' is not an address: write it like 0x4040a0 or 0x4040a0:4",
                          text);
    *place = (Range){address, address + size};
    return true;
}

Gauge *gauge_for_counter(pid_t pid, const char *counter, const char *debug_path, GError **error)
{
    Range place = {};
    g_autofree char *module = nullptr;
    if (g_ascii_strncasecmp(counter, "0x", 2) == 0
            ? !parse_address(counter, &place, error)
            : !lookup_variable(pid, counter, debug_path, &place, &module, error))
        return nullptr;
    uint64_t size = place.end - place.start;
    /* A smaller one could wrap around any number of times within a block. */
    if (size != sizeof(uint32_t) && size != sizeof(uint64_t)) {
        (void)fail(error,
                   "%s takes %lu bytes, and a counter is an integer of 4 or 8; for a part of it "
                   "write NAME.MEMBER, or an address as in 0x%lx:4",
                   counter, size, place.start);
        return nullptr;
    }
    Gauge *gauge = gauge_new(
        pid, g_strdup_printf("the counter %s%s%s", counter, module ? " in " : "", module ?: ""));
    gauge->place = place;
    return gauge;
}

Gauge *gauge_for_command(pid_t pid, const char *command)
{
    Gauge *gauge = gauge_new(pid, g_strdup_printf("what `%s` prints", command));
    gauge->command = g_strdup(command);
    return gauge;
}

void gauge_free(Gauge *gauge)
{
    memory_close(&gauge->memory);
    g_free(gauge->command);
    g_free(gauge->name);
    g_free(gauge);
}

const char *gauge_name(const Gauge *gauge)
{
    return gauge->name;
}

static bool read_counter(Gauge *gauge, Reading *reading, GError **error)
{
    size_t size = gauge->place.end - gauge->place.start;
    pid_t tid = process_live_thread(gauge->pid);
    if (memory_read(&gauge->memory, tid, gauge->place.start, &reading->bits, size) != size)
        return fail(error, "cannot read %s: process %d has nothing at 0x%lx", gauge->name,
                    gauge->pid, gauge->place.start);
    reading->at_ns = clock_now_ns();
    return !gauge->memory.generation ||
           fail(error, "%s is gone: the process has run another program", gauge->name);
}

/* Words may stand around it, as in "Questions 1234" or "commands:1234". */
static bool find_number(char *output, double *number, GError **error)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("(?<![\\w.])-?\\d+(\\.\\d+)?([eE][-+]?\\d+)?(?!\\w)", G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    bool is_found = g_regex_match(pattern, g_strstrip(output), 0, &match);
    g_autofree char *digits = is_found ? g_match_info_fetch(match, 0) : nullptr;
    *number = is_found ? g_ascii_strtod(digits, nullptr) : NAN;
    if (isfinite(*number) && !g_match_info_next(match, nullptr))
        return true;
    return fail(error, "the --progress command has to print one number, and printed %s: '%.200s'",
                isfinite(*number) ? "several" : "none", output);
}

/* However long it takes, it does so at both ends of a block, and that cancels. */
static bool read_command(Gauge *gauge, Reading *reading, GError **error)
{
    Errand errand;
    ErrandReport report;
    if (!errand_start(&errand, ERRAND_QUESTION, gauge->command, gauge->pid, error))
        return false;
    signals_poll(&(struct pollfd){errand.socket, POLLIN, 0}, 1, ANSWER_PATIENCE_S * NS_PER_S);
    if (!errand_finish(&errand, &report, error))
        return false;
    if (!report.ended_by_itself)
        return fail(error, "the --progress command has to print a number and exit within %d s",
                    ANSWER_PATIENCE_S);
    reading->at_ns = report.ended_ns;
    return report.status ? errand_fail(&report, "--progress", "", error)
                         : find_number(report.output, &reading->number, error);
}

static bool take_reading(Gauge *gauge, Reading *reading, GError **error)
{
    *reading = (Reading){};
    return (gauge->command ? read_command : read_counter)(gauge, reading, error);
}

bool gauge_start(Gauge *gauge, GError **error)
{
    return take_reading(gauge, &gauge->start, error);
}

bool gauge_stop(Gauge *gauge, double *rate, GError **error)
{
    Reading end;
    if (!take_reading(gauge, &end, error))
        return false;
    /* Modulo its size, so that wrapping around is a step forward. */
    uint64_t step = end.bits - gauge->start.bits;
    bool is_narrow = gauge->place.end - gauge->place.start == sizeof(uint32_t);
    double moved = gauge->command ? end.number - gauge->start.number
                   : is_narrow    ? (double)(int32_t)step
                                  : (double)(int64_t)step;
    *rate = moved * 1e9 / (double)(end.at_ns - gauge->start.at_ns);
    return moved >= 0 ||
           fail(error,
                "%s went down by %.15g; progress has to be a running total, which only grows",
                gauge->name, -moved);
}
