/* The phases of an experiment: what its first process used between switches and marks. */
#pragma once

#include "proc/meter.h"

typedef struct {
    bool is_on;
    const char *mark; /* "" before the first; equal names have the same pointer */
    Use use;
} Phase;

typedef struct {
    GArray *phases; /* of Phase, in order; no two neighbours are alike */
    GStringChunk *marks;
    char *process; /* its name and pid; nullptr if there are no phases */
} PhaseList;

PhaseList *phase_list_read(const char *path, GError **error);
void phase_list_free(PhaseList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PhaseList, phase_list_free)
