#include "overhead/estimate.h"

#include <math.h>

/* Half widths of the interval, in points: the most that settles it, and what to aim for if not. */
constexpr double NARROW = 2.5;
constexpr double AIM = 2.0;

/* Fisher's expansion about the normal quantile. */
double student_t(double freedom)
{
    const double z = 1.959964, s = z * z;
    const double terms[] = {
        1,
        (s + 1) / 4,
        ((5 * s + 16) * s + 3) / 96,
        (((3 * s + 19) * s + 17) * s - 15) / 384,
        ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160,
    };
    double sum = 0;
    for (size_t i = G_N_ELEMENTS(terms); i--;)
        sum = sum / freedom + terms[i];
    return z * sum;
}

bool pair_starts_on(GRand *random, unsigned number, bool previous_started_on)
{
    /* A few pairs could all fall the same way, and a steady drift would pass for an effect. */
    return number == 1 ? !previous_started_on : g_rand_boolean(random);
}

/* A ratio of sums, since a mean of ratios is biased and cannot take a block with no progress. */
Estimate estimate_slowdown(const Pair *pairs, size_t count)
{
    Estimate estimate = {NAN, NAN, NAN, OUTCOME_TOO_FEW, NAN};
    double off = 0, on = 0, squares = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        off += pairs[i].off;
        on += pairs[i].on;
    }
    if (!(off > 0) || isnan(on)) {
        estimate.outcome = count && !(on > 0) ? OUTCOME_NO_PROGRESS : OUTCOME_TOO_FEW;
        return estimate;
    }
    double ratio = on / off;
    estimate.slowdown = 100 * (1 - ratio);
    if (count < MIN_PAIRS)
        return estimate;

    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        squares += pow(pairs[i].on - ratio * pairs[i].off, 2);
        moved += pairs[i].on > 0 || pairs[i].off > 0;
    }
    /* One burst that fell in an off block would fit a slowdown of 100% without any scatter. */
    if (moved < MIN_PAIRS)
        return estimate;
    double half = 100 * student_t((double)moved - 1) * sqrt(squares / (n - 1) * n) / off;
    estimate.low = estimate.slowdown - half;
    estimate.high = MIN(estimate.slowdown + half, 100);
    estimate.longer = pow(half / AIM, 2);
    estimate.outcome = estimate.low > 0    ? OUTCOME_SLOWER
                       : estimate.high < 0 ? OUTCOME_FASTER
                       : half <= NARROW    ? OUTCOME_SAME
                                           : OUTCOME_NOISY;
    return estimate;
}
