/* Which kernels count as having the delayed dequeue bug. */
#include "proc/kernel_version.h"

#include <glib.h>

typedef struct {
    bool is_affected;
    KernelIdentity identity;
} Case;

static void check_cases(const Case *cases, size_t case_count)
{
    for (const Case *c = cases; c < cases + case_count; c++)
        if (kernel_has_delayed_dequeue_bug(&c->identity) != c->is_affected)
            g_test_fail_printf("case %td, release '%s': expected is_affected = %d", c - cases,
                               c->identity.release ? c->identity.release : "", c->is_affected);
}

static void test_upstream_boundaries()
{
    static const Case cases[] = {
        {false, {"5.6.0"}},      {false, {"6.1.140"}}, {false, {"6.11.11"}}, {false, {"6.12.1"}},
        {false, {"6.12.33"}},    {true, {"6.12.34"}},  {true, {"6.12.53"}},  {false, {"6.12.54"}},
        {false, {"6.12.340"}},   {false, {"6.13.12"}}, {false, {"6.14.10"}}, {true, {"6.14.11"}},
        {false, {"6.15.2"}},     {true, {"6.15.3"}},   {true, {"6.15.11"}},  {true, {"6.16.0-rc1"}},
        {true, {"6.16.12"}},     {true, {"6.17.0"}},   {true, {"6.17.5\n"}}, {false, {"6.17.6\n"}},
        {false, {"6.18.0-rc1"}}, {false, {"6.18.0"}},  {false, {"7.0.0"}},   {false, {"7.12.43"}},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_sublevel_in_release()
{
    static const Case cases[] = {
        {true, {"6.12.43+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.43-1 (2025-08-27)"}},
        {false, {"6.12.57+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.57-1 (2025-11-05)"}},
        {true, {"6.16.3+deb13-amd64"}},
        {true, {"6.12.47+rpt-rpi-v8", "#1 SMP PREEMPT Debian 1:6.12.47-1+rpt1 (2025-09-16)"}},
        {true, {"6.14.11-4-pve"}},
        {true, {"6.17.4-1-pve", "#1 SMP PREEMPT_DYNAMIC PMX 6.17.4-1 (2025-12-03T15:42Z)"}},
        {false, {"6.17.13-2-pve"}},
        {true, {"6.12.40-63.114.amzn2023.x86_64"}},
        {true, {"6.17.1-300.fc43.x86_64"}},
        {false, {"6.17.7-arch1-1"}},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_sublevel_in_other_strings()
{
    static const Case cases[] = {
        {false, {"6.1.0-37-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.140-1 (2025-05-22)"}},
        {true, {"6.17-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.17.2-1~exp1"}},
        {false, {"6.17-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.17.6-1~exp1"}},
        {false, {"6.12.0-1-arm64", "#1 SMP Debian 1:6.12.75-1"}},
        {false, {"6.8.0-31-generic", "#31-Ubuntu SMP", "Ubuntu 6.8.0-31.31-generic 6.8.1\n"}},
        {true, {"6.14.0-37-generic", "#37-Ubuntu SMP", "Ubuntu 6.14.0-37.37-generic 6.14.11\n"}},
        {true, {"6.17.0-5-generic", "#5-Ubuntu SMP", "Ubuntu 6.17.0-5.5-generic 6.17.0-rc7\n"}},
        {false, {"6.17.0-14-generic", "#14", "Ubuntu 6.17.0-14.14~24.04.1-generic 6.17.9\n"}},
        /* A string of another series says nothing of this one. */
        {true, {"6.17.0-1-custom", "#1 SMP Debian 6.12.57-1"}},
        {true, {"6.17.0-1-custom", "#1", "Ubuntu 6.8.0-60.63-generic 6.8.12\n"}},
        /* A build with a copied configuration inherits the signature. */
        {true, {"6.17.2", "#1", "Ubuntu 6.17.0-14.14-generic 6.17.9\n"}},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_unknown_sublevel()
{
    static const Case cases[] = {
        {true, {"6.12.0-124.8.1.el10_1.x86_64"}},
        {true, {"6.12.0-160000.5-default"}},
        {true, {"6.12.0-101.33.4.3.el9uek.x86_64"}},
        {true, {"6.14.0-37-generic", "#37-Ubuntu SMP"}},
        {true, {"6.17.0-14-generic", "#14-Ubuntu SMP", ""}},
        {false, {"5.14.0-570.12.1.el9_6.x86_64"}},
        {false, {"6.4.0-150700.51-default"}},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_unknown_series()
{
    static const Case cases[] = {
        {true, {nullptr}},          {true, {""}}, {true, {"6"}}, {true, {"\xff"}},
        {true, {"2.6.72-generic"}},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/kernel-version/upstream-boundaries", test_upstream_boundaries);
    g_test_add_func("/kernel-version/sublevel-in-release", test_sublevel_in_release);
    g_test_add_func("/kernel-version/sublevel-in-other-strings", test_sublevel_in_other_strings);
    g_test_add_func("/kernel-version/unknown-sublevel", test_unknown_sublevel);
    g_test_add_func("/kernel-version/unknown-series", test_unknown_series);
    return g_test_run();
}
