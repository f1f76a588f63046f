/* The function that the user means. Only those with time in the profile count. */
#pragma once

#include "query/profile.h"

/*
 * By its whole name, with `MODULE:` before it if need be; else by the part after its last `::` or
 * `.`; else as a piece of a name, or a regular expression, that only one has. A `text` of nullptr
 * stands for the program's own function that most work is in.
 */
bool choose_function(const Profile *profile, const char *text, uint32_t *function, GError **error);
