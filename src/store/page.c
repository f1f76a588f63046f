#include "store/page.h"

#include "store/schema.h"

#include <libdeflate.h>
#include <string.h>

/* Fields of SQLite's file header, and then of the trailer. All are big-endian. */
enum {
    PAGE_COUNT_OFFSET = 28,
    USER_VERSION_OFFSET = 60,
    APPLICATION_ID_OFFSET = 68,
    GENERATION_OFFSET = PAGE_BYTES - PAGE_TRAILER_BYTES,
    CHECKSUM_OFFSET = PAGE_BYTES - sizeof(uint32_t),
};

static uint64_t load_integer(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static void store_integer(uint8_t *bytes, size_t size, uint64_t value)
{
    for (; size--; value >>= 8)
        bytes[size] = (uint8_t)value;
}

/* Seeded with the page number, so that a page at the wrong offset is detected. */
static uint32_t compute_checksum(const uint8_t *page, uint32_t page_number)
{
    return libdeflate_crc32(page_number, page, CHECKSUM_OFFSET);
}

void page_write_trailer(uint8_t page[PAGE_BYTES], uint32_t page_number, uint64_t generation)
{
    store_integer(page + GENERATION_OFFSET, sizeof generation, generation);
    store_integer(page + CHECKSUM_OFFSET, sizeof(uint32_t), compute_checksum(page, page_number));
}

bool page_has_valid_checksum(const uint8_t page[PAGE_BYTES], uint32_t page_number)
{
    return load_integer(page + CHECKSUM_OFFSET, sizeof(uint32_t)) ==
           compute_checksum(page, page_number);
}

uint64_t page_get_generation(const uint8_t page[PAGE_BYTES])
{
    return load_integer(page + GENERATION_OFFSET, sizeof(uint64_t));
}

bool header_has_application_id(const uint8_t header[SQLITE_HEADER_BYTES])
{
    return load_integer(header + APPLICATION_ID_OFFSET, sizeof(uint32_t)) ==
           EXPERIMENT_APPLICATION_ID;
}

bool header_requires_checksums(const uint8_t first_page[PAGE_BYTES])
{
    if (header_has_application_id(first_page) &&
        load_integer(first_page + USER_VERSION_OFFSET, sizeof(uint32_t)) ==
            EXPERIMENT_FORMAT_VERSION)
        return true;
    /* If restoring those two fields makes the checksum valid, one of them is damaged. */
    uint8_t restored[PAGE_BYTES];
    memcpy(restored, first_page, sizeof restored);
    store_integer(restored + APPLICATION_ID_OFFSET, sizeof(uint32_t), EXPERIMENT_APPLICATION_ID);
    store_integer(restored + USER_VERSION_OFFSET, sizeof(uint32_t), EXPERIMENT_FORMAT_VERSION);
    return page_has_valid_checksum(restored, 1);
}

int64_t header_get_file_size(const uint8_t header[SQLITE_HEADER_BYTES])
{
    return (int64_t)load_integer(header + PAGE_COUNT_OFFSET, sizeof(uint32_t)) * PAGE_BYTES;
}
