/* LeakSanitizer reports a leak if it cannot attach to the thread that has the only pointer. */
#include "torture.h"

#include <sanitizer/lsan_interface.h>

static void hold_allocation(Scenario *s)
{
    char *volatile allocation = calloc(100, 1);
    for (;;)
        allocation[0]++;
}

static void check_for_leaks(Scenario *s)
{
    expect_result(s, __lsan_do_recoverable_leak_check(), 0);
}

int main(int argc, char **argv)
{
    static Scenario scenarios[] = {
        {"leak-check", NULL, check_for_leaks, hold_allocation},
        {NULL},
    };
    return run_scenarios(scenarios, argv);
}
