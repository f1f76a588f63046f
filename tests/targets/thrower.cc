/* Exceptions, which a return probe would turn into a crash. */
#include "target.h"

#include <stdexcept>

namespace bank
{
NOINLINE int check(int amount);
NOINLINE int check(int amount)
{
    sleep_ns(200 * US);
    if (amount % 2)
        throw std::runtime_error("odd");
    return amount;
}
} // namespace bank

static void check_all(const char *line)
{
    int caught = 0;
    for (int i = 0; i < 400; i++) {
        try {
            bank::check(i);
            KEEP_FRAME();
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    printf("%d caught\n", caught);
}

int main()
{
    obey(check_all);
}
