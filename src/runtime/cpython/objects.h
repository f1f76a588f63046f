/* Python's objects, as they are now. Any address may be that of something else, or of nothing. */
#pragma once

#include "runtime/cpython/layout.h"

/* Whether that is the type of this name. `known` remembers the one that was. */
bool type_is(const Python *python, uint64_t type, const char *name, uint64_t *known);

/* A str as new UTF-8, cut if it is very long; or nullptr. */
char *object_text(const Python *python, uint64_t object);

/* The contents of a bytes object; nullptr if there are more than `limit`. */
GBytes *object_bytes(const Python *python, uint64_t object, size_t limit);

bool tuple_has_text(const Python *python, uint64_t tuple, const char *text);

/* Each gives the value, or 0. */
uint64_t dict_find_text(const Python *python, uint64_t dict, const char *key);
uint64_t dict_find_number(const Python *python, uint64_t dict, uint64_t key);
uint64_t module_attribute(const Python *python, uint64_t module, const char *name);
uint64_t instance_attribute(const Python *python, uint64_t object, const char *name);
