/* Adds pieces of time up by their context and culprit. */
#pragma once

#include "query/profile.h"

typedef struct Cells Cells;

Cells *cells_new();
void cells_free(Cells *cells);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cells, cells_free)

/* Whenever the profile has gained nodes or threads. */
void cells_make_room(Cells *cells, const Profile *profile);

void cells_add(Cells *cells, const Cell *piece);
/* The same, and much quicker, for one runnable span with no wait and no culprit. */
void cells_add_plain(Cells *cells, const Context *context, uint32_t length_us);

/* Appends each sum to an array of Cell. */
void cells_collect(Cells *cells, GArray *sums);
