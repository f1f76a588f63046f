/* All that can be said of one image's addresses: functions, inlined frames, files and lines. */
#pragma once

#include "symbol/debug_file.h"
#include "symbol/source.h"

/* What an image had to name its code with. The numbers are stored in experiments. */
typedef enum {
    NAMES_NONE,
    NAMES_EXPORTED,
    NAMES_SYMBOLS,
    NAMES_UNREADABLE_DEBUG, /* symbols, beside debug information that could not be used */
    NAMES_DEBUG,
} NameQuality;

typedef struct Symbolizer Symbolizer;

/* Uses the image's naming view, and so belongs to that thread. May take seconds. */
Symbolizer *symbolizer_new(const Image *image, DebugSearch *search);
void symbolizer_free(Symbolizer *symbolizer);

NameQuality symbolizer_quality(const Symbolizer *symbolizer);

/* As a `function_start`, says that the address is a variable's. */
constexpr int NOT_CODE = 0;

/* A new array of Location, the outermost first; empty if nothing is known. */
GArray *symbolizer_locate(Symbolizer *symbolizer, uint64_t address, uint64_t function_start);

/* What the debug information of the code at `address` says of a source file. */
SourceStamp symbolizer_stamp(Symbolizer *symbolizer, uint64_t address, const char *path);

/* A new array of the ElfSymbols of the variables of this name. They last until the next locate. */
GPtrArray *symbolizer_variables_named(const Symbolizer *symbolizer, const char *name);

/* From a variable's place to that of its ".member.member". False if that is not described. */
bool symbolizer_narrow_to_member(Symbolizer *symbolizer, const char *members, Range *place);

bool symbolizer_lists_file(Symbolizer *symbolizer, const char *path);

/* That of the symbol around `address`; empty if there is none. */
Range symbolizer_extent(Symbolizer *symbolizer, uint64_t address);

/* All its ElfSymbols, those of its debug file too. */
const GArray *symbolizer_symbols(const Symbolizer *symbolizer);
