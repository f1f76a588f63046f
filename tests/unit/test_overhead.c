/* The statistics of `overhead`, on simulated runs. */
#include "overhead/estimate.h"

#include <math.h>

enum { RUNS = 2000, MAX_PAIRS = 40 };

typedef enum { STEADY, RAMP, WANDERING, RHYTHMIC, BURSTY, LOAD_COUNT } Load;

static double noise(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static double next_rate(GRand *random, Load load, unsigned block, double *level)
{
    *level = 0.9 * *level + 0.1 * noise(random);
    double rates[] = {
        [STEADY] = 1,
        [RAMP] = 1 + 0.05 * block,
        [WANDERING] = exp(*level),
        [RHYTHMIC] = block % 2 ? 1.3 : 0.7, /* in step with the blocks */
        [BURSTY] = g_rand_double(random) < 0.2 ? 0.1 : 1,
    };
    return 1000 * rates[load] * (1 + 0.02 * noise(random));
}

static Estimate simulate(GRand *random, Load load, unsigned count, double slowdown)
{
    Pair pairs[MAX_PAIRS];
    double level = 0;
    bool starts_on = false;
    for (unsigned i = 0; i < count; i++) {
        starts_on = pair_starts_on(random, i, starts_on);
        double first = next_rate(random, load, 2 * i, &level);
        double second = next_rate(random, load, 2 * i + 1, &level);
        pairs[i] = starts_on ? (Pair){second, first} : (Pair){first, second};
        pairs[i].on *= 1 - slowdown / 100;
    }
    return estimate_slowdown(pairs, count);
}

static void test_intervals_cover_the_truth()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (Load load = 0; load < LOAD_COUNT; load++) {
        for (const unsigned *count = (const unsigned[]){4, 10, MAX_PAIRS, 0}; *count; count++) {
            for (int slowdown = 0; slowdown <= 90; slowdown += 45) {
                int covering = 0;
                for (int run = 0; run < RUNS; run++) {
                    Estimate estimate = simulate(random, load, *count, slowdown);
                    covering += estimate.low <= slowdown && slowdown <= estimate.high;
                }
                g_test_message("load %d, %u pairs, %d%%: %d", load, *count, slowdown, covering);
                g_assert_cmpint(covering, >=, RUNS * 92 / 100);
                if (*count == MAX_PAIRS) /* and they are not needlessly wide */
                    g_assert_cmpint(covering, <=, RUNS * 98 / 100);
            }
        }
    }
}

static void test_student()
{
    g_assert_cmpfloat_with_epsilon(student_t(3), 3.182, 0.006);
    g_assert_cmpfloat_with_epsilon(student_t(10), 2.228, 0.001);
    g_assert_cmpfloat_with_epsilon(student_t(1000), 1.962, 0.001);
}

#define OUTCOME(...)                                                                               \
    estimate_slowdown((Pair[]){__VA_ARGS__}, sizeof((Pair[]){__VA_ARGS__}) / sizeof(Pair)).outcome

static void test_outcomes()
{
    g_assert_cmpint(OUTCOME({100, 90}, {200, 181}, {100, 89}, {50, 45}), ==, OUTCOME_SLOWER);
    g_assert_cmpint(OUTCOME({100, 0}, {200, 0}, {100, 0}, {50, 0}), ==, OUTCOME_SLOWER);
    g_assert_cmpint(OUTCOME({90, 100}, {91, 100}, {89, 100}, {90, 100}), ==, OUTCOME_FASTER);
    g_assert_cmpint(OUTCOME({100, 99}, {99, 100}, {100, 100}, {99, 99}), ==, OUTCOME_SAME);
    g_assert_cmpint(OUTCOME({100, 70}, {70, 100}, {100, 80}, {90, 99}), ==, OUTCOME_NOISY);
    g_assert_cmpint(OUTCOME({100, 50}, {100, 50}, {100, 50}), ==, OUTCOME_TOO_FEW);
    g_assert_cmpint(OUTCOME({0, 0}, {100, 0}, {0, 0}, {0, 0}, {0, 0}), ==, OUTCOME_TOO_FEW);
    g_assert_cmpint(OUTCOME({0, 0}, {0, 0}, {0, 0}, {0, 0}), ==, OUTCOME_NO_PROGRESS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/overhead/coverage", test_intervals_cover_the_truth);
    g_test_add_func("/overhead/student", test_student);
    g_test_add_func("/overhead/outcomes", test_outcomes);
    return g_test_run();
}
