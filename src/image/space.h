/*
 * Which image a process had at an address when a sample was taken.
 *
 * Samples are unwound a moment after they are taken, and the process runs on. So each image that
 * a sample touches is checked against the process's memory, and the maps are read again only when
 * that check fails or an address is new.
 */
#pragma once

#include "image/library.h"

typedef struct Space Space;

typedef struct {
    Range range;
    Image *image;
    uint64_t bias;
} Region;

Space *space_new(Library *library);
void space_free(Space *space);

/* Says which thread's sample, taken when, the following calls are about. */
void space_begin_sample(Space *space, pid_t tid, int64_t taken_ns);

/*
 * The code at `address`, valid until the next call; nullptr if there is none or it cannot be told.
 * A mere guess at an address should not have the maps read again: pass `certain` as false.
 */
const Region *space_find(Space *space, uint64_t address, bool certain);

/* The image whose own data holds `address`; nullptr for the heap and the stacks. */
const Region *space_find_data(Space *space, uint64_t address);

/* Reads the process as it is now. */
bool space_read(Space *space, uint64_t address, void *buffer, size_t size);

size_t space_read_some(Space *space, uint64_t address, void *buffer, size_t size);

/* The maps as they were last read, and when; valid until the next space_find. nullptr before the
 * first. */
const Maps *space_maps(const Space *space, int64_t *read_ns);
/* The code in one of those mappings; nullptr if it is not executable. */
const Region *space_region_of(Space *space, const Mapping *mapping);

/* How often the process has been seen to exec. */
unsigned space_generation(const Space *space);

/* Whether some address of this sample could not be told, though that of a later one may be. */
bool space_was_unsure(const Space *space);
