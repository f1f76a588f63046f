/* Every image met so far, and the way from a mapping to the very file that it maps. */
#pragma once

#include "image/image.h"
#include "proc/maps.h"
#include "proc/memory.h"

typedef struct Library Library;

/* A process, as far as it can be read just now. It may be gone. */
typedef struct {
    pid_t tid;
    Memory *memory;
    const Maps *maps;
} ProcessView;

Library *library_new();
void library_free(Library *library);

/* Never nullptr. The image lives as long as the library. Sets `bias` to its load offset. */
Image *library_image_for(Library *library, const ProcessView *view, const Mapping *mapping,
                         uint64_t *bias);

/* Stands for code that cannot be told: nothing is mapped there, or it changed just then. */
Image *library_unknown(Library *library);

/* Stands for the code of a runtime, which has no file. */
Image *library_generated(Library *library, const char *name);

typedef enum { MAPPED_SAME, MAPPED_OTHER, MAPPED_UNKNOWN } MappedImage;

/* Whether the process has this image at `bias`, by the build id that lies in its memory. */
MappedImage image_check_mapped(const Image *image, const ProcessView *view, uint64_t bias);
