/* One side of a comparison, as the user names it. */
#pragma once

#include "shell/call.h"

typedef struct {
    char **paths;
    Filter filter;
    const char *const *overridden_filters; /* the options that its name replaces, or nullptr */
} Side;

#define SIDE_HELP "an experiment, a mark, a time range such as 10s..20s, or FILE@MARK or FILE@RANGE"

/*
 * The call's filters apply to it too. A side that names no file is a part of the call's source,
 * which is opened for it unless `*is_open` says that it has been.
 */
bool side_open(Side *side, Call *call, const char *name, bool *is_open, GError **error);
void side_clear(Side *side);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)
