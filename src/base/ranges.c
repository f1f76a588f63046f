#include "base/ranges.h"

#include "base/hash.h"

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const Range *)a)->start, ((const Range *)b)->start);
}

void ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_starts);
}

void *ranges_floor(GArray *ranges, uint64_t address)
{
    size_t size = g_array_get_element_size(ranges);
    size_t low = 0, high = ranges->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (((const Range *)(ranges->data + middle * size))->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? ranges->data + (low - 1) * size : nullptr;
}

void *ranges_find(GArray *ranges, uint64_t address)
{
    Range *found = ranges_floor(ranges, address);
    return found && address < found->end ? found : nullptr;
}
