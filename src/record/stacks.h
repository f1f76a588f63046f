/* Gives each module, frame and stack of one experiment its row, the first time that it is seen. */
#pragma once

#include "record/namer.h"
#include "record/rows.h"
#include "store/writer.h"
#include "unwind/walk.h"

typedef struct Stacks Stacks;

/* `experiment` tells this one's answers from those to an earlier experiment's questions. */
Stacks *stacks_new(Writer *writer, Namer *namer, unsigned experiment);
void stacks_free(Stacks *stacks);

/* The row of the walk's first `depth` frames; incomplete if that is not all of a complete walk. */
uint32_t stacks_add(Stacks *stacks, const Walk *walk, size_t depth);

/* An incomplete stack of these frames, the leaf first. */
uint32_t stacks_add_sites(Stacks *stacks, const Site *const *sites, size_t count);

/* The row of the walk if it has been seen before, or else 0. */
uint32_t stacks_find(Stacks *stacks, const Walk *walk);

/* An incomplete stack of one frame, which says why there is no more. `label` is a literal. */
uint32_t stacks_add_label(Stacks *stacks, const char *label);

/* All the stack that a kernel worker has outside the kernel. */
uint32_t stacks_add_kernel_worker(Stacks *stacks);

/* The stack `row` with kernel functions on top of it; those are a line each, the leaf first. */
uint32_t stacks_add_kernel(Stacks *stacks, uint32_t row, const char *functions);

/* The row among the frames that will get the name of the variable at this address. */
uint32_t stacks_add_variable(Stacks *stacks, const Image *image, uint64_t address);

/* As for Rows. Frames and names stay, since the program's code bounds their number. */
void stacks_need(Stacks *stacks, uint32_t row, int64_t until_us);
void stacks_drop_before(Stacks *stacks, int64_t at_us);

/* Writes the names that have come back. */
void stacks_collect_names(Stacks *stacks);

/* Writes what a frame is called, in place of anything that it was called before. */
void write_locations(Writer *writer, uint32_t frame, const GArray *locations);
