/* The trailer that ends each SQLite page of a format 2 experiment: a generation and a CRC-32. */
#pragma once

#include <stdint.h>

enum { PAGE_BYTES = 4096, PAGE_TRAILER_BYTES = 12, SQLITE_HEADER_BYTES = 100 };

#define SQLITE_HEADER_MAGIC "SQLite format 3"

/* `page_number` starts at 1. `generation` is the number of the commit that writes the page. */
void page_write_trailer(uint8_t page[PAGE_BYTES], uint32_t page_number, uint64_t generation);

bool page_has_valid_checksum(const uint8_t page[PAGE_BYTES], uint32_t page_number);
uint64_t page_get_generation(const uint8_t page[PAGE_BYTES]);

/* Whether the file must have trailers. Damage to the fields that say so does not hide it. */
bool header_requires_checksums(const uint8_t first_page[PAGE_BYTES]);

bool header_has_application_id(const uint8_t header[SQLITE_HEADER_BYTES]);
int64_t header_get_file_size(const uint8_t header[SQLITE_HEADER_BYTES]);
