/* Code objects: what a frame is called, and at which line it is. */
#pragma once

#include "runtime/cpython/layout.h"

typedef struct {
    char *name, *file;
    bool is_library; /* the standard one */
    int first_line;
    GBytes *lines; /* may be nullptr */
    Range instructions;
    uint64_t started; /* the first instruction at which a frame has been set up */
    uint64_t names;   /* co_names */
    uint64_t frame_bytes;
    int64_t checked_ns;
    int64_t replaced_ns;      /* when other code was last found to have had this address; or 0 */
    int64_t doubted_until_ns; /* a sample from before this may have been of other code */
    GHashTable *sites;        /* instruction -> Site */
} PythonCode;

typedef struct {
    const Python *python;
    GHashTable *by_address;
    size_t bytes;
    uint64_t type;
} Codes;

void codes_init(Codes *codes, const Python *python);
void codes_clear(Codes *codes);

/* What is at that address at some time after `taken_ns`; valid until the next call. nullptr if no
 * code. */
PythonCode *codes_find(Codes *codes, uint64_t address, int64_t taken_ns);

/* An `instruction` of 0 gives no line. */
Site *code_site(const Codes *codes, PythonCode *code, uint64_t instruction);

/* Whether it is in a file of the standard library's whose path matches. */
bool code_is_in_library(const PythonCode *code, const char *pattern);
