#include "proc/pressure.h"

#include "base/clock.h"
#include "proc/cgroup.h"

#include <glib.h>
#include <math.h>
#include <sched.h>

static int64_t throttled_us(pid_t pid)
{
    int64_t most = -1;
    bool is_old = false;
    g_auto(GStrv) folders = cgroup_folders(pid, "cpu", &is_old);
    for (char **folder = folders; *folder; folder++) {
        int64_t total =
            number_in_file(*folder, "cpu.stat", is_old ? "throttled_time " : "throttled_usec ");
        most = MAX(most, total);
    }
    return is_old && most > 0 ? most / NS_PER_US : most;
}

void pressure_read(pid_t pid, int64_t totals_us[PRESSURE_COUNT])
{
    totals_us[PRESSURE_CPU] = number_in_file("/proc/pressure", "cpu", "total=");
    totals_us[PRESSURE_MEMORY] = number_in_file("/proc/pressure", "memory", "total=");
    totals_us[PRESSURE_IO] = number_in_file("/proc/pressure", "io", "total=");
    totals_us[PRESSURE_THROTTLED] = throttled_us(pid);
}

double crowding_read(Crowding *crowding, int64_t now_ns)
{
    g_autofree char *text = nullptr;
    if (now_ns < crowding->due_ns || !g_file_get_contents("/proc/uptime", &text, nullptr, nullptr))
        return crowding->chance;
    char *rest = nullptr;
    double uptime_s = g_ascii_strtod(text, &rest), idle_s = g_ascii_strtod(rest, nullptr);
    double cpus = g_get_num_processors(), elapsed_s = uptime_s - crowding->uptime_s;
    double busy = crowding->due_ns && elapsed_s > 0
                      ? 1 - (idle_s - crowding->idle_s) / (elapsed_s * cpus)
                      : 0;
    *crowding = (Crowding){uptime_s, idle_s, pow(CLAMP(busy, 0, 1), cpus),
                           now_ns + NS_PER_S / (crowding->due_ns ? 2 : 10)};
    return crowding->chance;
}

bool pressure_has_cpu_queue()
{
    enum { RUNNABLE_FIELD = 3 };
    cpu_set_t cpus;
    g_autofree char *text = nullptr;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        !g_file_get_contents("/proc/loadavg", &text, nullptr, nullptr))
        return true;
    g_auto(GStrv) fields = g_strsplit(text, " ", -1);
    return g_strv_length(fields) <= RUNNABLE_FIELD ||
           g_ascii_strtoll(fields[RUNNABLE_FIELD], nullptr, 10) - 1 > CPU_COUNT(&cpus);
}
