/*
 * The thread that names frames. Reading a large program's debug information takes seconds, in
 * which unwinding and writing go on. All calls are the recorder's.
 */
#pragma once

#include "sample/ring.h"
#include "symbol/symbolizer.h"

typedef struct {
    const Image *image;
    uint64_t address, function_start;
    uint32_t row;        /* the asker's, to know the answer by */
    unsigned experiment; /* likewise */
    GArray *locations;   /* the answer: of Location */
    NameQuality quality;
} NameJob;

typedef struct Namer Namer;

/* It wakes the ring's consumer when it has nothing more to do. */
Namer *namer_new(Ring *ring);

/* Waits for the job in hand, and drops the rest. */
void namer_free(Namer *namer);

/* For images that have not been read yet: folders, with colons between. */
void namer_set_debug_path(Namer *namer, const char *path);

void namer_ask(Namer *namer, const NameJob *job);

/* A finished job, for the caller to free; nullptr if there is none yet. */
NameJob *namer_take(Namer *namer);
void name_job_free(NameJob *job);

/* The jobs asked and not yet taken, and the image being worked on. */
unsigned namer_backlog(const Namer *namer);
const Image *namer_current_image(const Namer *namer);
