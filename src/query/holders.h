/* What the holder of a lock was doing while others waited for it. */
#pragma once

#include "query/reader.h"

typedef struct Holders Holders;

/* Keeps the spans in which a thread was waited for. Leaves nullptr if there is none. */
bool holders_read(Reader *reader, const Sieve *sieve, const Profile *profile, Holders **found,
                  GError **error);
void holders_free(Holders *holders);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Holders, holders_free)

/*
 * Follows the waiter's chain of locks and joins to its end, as it was at `at_us`, and lowers
 * `until_us` to when that next changes. All zero if the waiter has no known holder.
 */
Context holders_find_culprit(const Holders *holders, const Context *waiter, int64_t at_us,
                             int64_t *until_us);
