/* Finding the debug information that was split from an image. Only a proven match is returned. */
#pragma once

#include "image/image.h"

typedef struct {
    char **folders;     /* the user's debug path, searched before /usr/lib/debug; may be nullptr */
    bool server_failed; /* debuginfod has let its time pass once, and is not asked again */
} DebugSearch;

/* By build id, by debug link, then from debuginfod if DEBUGINFOD_URLS is set. nullptr if none. */
Elf *debug_file_find(DebugSearch *search, const Image *image);

/* Whether DEBUGINFOD_URLS is set in vain, since libdebuginfod cannot be loaded. */
bool debug_servers_lack_client();

/* The file that dwz made of what several debug files had in common. */
Elf *debug_file_find_shared(DebugSearch *search, const Image *image, const char *path,
                            const char *build_id);

/* The compressed symbol table that Fedora leaves in stripped files (MiniDebugInfo). */
Elf *debug_file_embedded(Elf *elf);
