#include "record/counters.h"

#include "base/clock.h"
#include "base/skid.h"

#include <unistd.h>

static bool read_usage(const Track *track, Usage *usage)
{
    TaskStat stat;
    TaskStatus status;
    Schedstat schedstat;
    if (!task_read_stat(track->subject->tid, &stat) ||
        !task_read_schedstat(track->subject->tid, &schedstat) ||
        !task_read_status(track->subject->tid, &status))
        return false;
    *usage =
        (Usage){schedstat.run_ns / NS_PER_US, stat.user_ns / NS_PER_US, stat.system_ns / NS_PER_US,
                status.voluntary_switches, status.involuntary_switches};
    return true;
}

void counters_start_thread(Track *track)
{
    if (!track->has_usage) {
        track->has_usage = read_usage(track, &track->usage);
        track->stops = 0;
    }
}

/* These two are rounded down to 10 ms, so all that they can say is how the run time divides. */
static double system_share(const Usage *now, const Usage *before)
{
    int64_t user_us = now->user_us - before->user_us,
            system_us = now->system_us - before->system_us;
    if (user_us + system_us <= 0) {
        user_us = now->user_us;
        system_us = now->system_us;
    }
    return CLAMP((double)system_us / (double)MAX(user_us + system_us, 1), 0, 1);
}

static void write_usage(Ledger *ledger, Track *track, Usage now)
{
    Usage before = track->usage;
    uint32_t thread = ledger_thread_row(ledger, track);
    rows_need(&ledger->thread_rows, thread, ledger->reached_us);
    int64_t run_us = MAX(now.run_us - before.run_us, 0),
            system_us = (int64_t)((double)run_us * system_share(&now, &before));
    /* Each of dwell's stops looks like a voluntary switch. */
    WRITE(ledger->writer, PUT_USAGE, NUMBER(thread), NUMBER(ledger->reached_us),
          NUMBER(run_us - system_us), NUMBER(system_us),
          NUMBER(MAX(now.voluntary - before.voluntary - track->stops, 0)),
          NUMBER(MAX(now.involuntary - before.involuntary, 0)));
    track->usage = now;
    track->stops = 0;
    track->has_run = false;
}

static void record_thread(Ledger *ledger, Track *track)
{
    Usage now;
    if (track->has_usage && track->has_run && read_usage(track, &now))
        write_usage(ledger, track, now);
}

void counters_end_thread(Ledger *ledger, Track *track, int64_t run_ns)
{
    /* With fewer steps than this so far, nothing says how the time divides. */
    constexpr int64_t LEAST_US = 5 * KERNEL_COUNT_STEP_NS / NS_PER_US;
    Usage last = track->usage;
    last.run_us = run_ns / NS_PER_US;
    if (track->has_usage && last.run_us > track->usage.run_us &&
        last.user_us + last.system_us >= LEAST_US)
        write_usage(ledger, track, last);
}

static void record_pressure(Ledger *ledger, pid_t pid, bool counts)
{
    int64_t totals_us[PRESSURE_COUNT], moved_us[PRESSURE_COUNT], now_ns = clock_now_ns();
    pressure_read(pid, totals_us);
    for (int i = 0; i < PRESSURE_COUNT; i++) {
        bool is_known = totals_us[i] >= 0 && ledger->pressure_us[i] >= 0;
        moved_us[i] = is_known ? totals_us[i] - ledger->pressure_us[i] : -1;
        ledger->pressure_us[i] = totals_us[i];
    }
    if (counts)
        WRITE(ledger->writer, PUT_PRESSURE, NUMBER(ledger->reached_us),
              NUMBER((now_ns - ledger->counted_ns) / NS_PER_US), NUMBER(moved_us[PRESSURE_CPU]),
              NUMBER(moved_us[PRESSURE_MEMORY]), NUMBER(moved_us[PRESSURE_IO]),
              NUMBER(moved_us[PRESSURE_THROTTLED]));
    ledger->counted_ns = now_ns;
}

void counters_record(Ledger *ledger, bool counts)
{
    FOR_EACH_TRACK (ledger->tracks, track) {
        if (counts)
            record_thread(ledger, track);
        else
            track->has_usage = false;
    }
    record_pressure(ledger, ledger->tracks->first_pid, counts);
}
