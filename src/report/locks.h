/* Waiting time by lock and by call site, with what the holders were doing. */
#pragma once

#include "report/groups.h"
#include "report/idle.h"
#include "report/table.h"

/* Names each cell's lock. The many short-lived futexes of one call site get one name. */
typedef struct LockNames LockNames;

LockNames *lock_names_new(const Profile *profile);
void lock_names_free(LockNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockNames, lock_names_free)

/* A GroupKey whose data is a LockNames: "mutex pool.mu", or nullptr if it waits on no lock. */
char *key_by_lock(const Profile *profile, const Cell *cell, void *names);

/* The rest need a profile with culprits. */

/* "nearly always thread 41", or "one of 6 threads", as a new string; nullptr if none was seen. */
char *describe_holders(const Profile *profile, const Group *lock);

/* A cell whose culprit did what culprits did most, and the share of the wait that this was. */
const Cell *find_culprit(const Profile *profile, const Group *lock, double *share);

typedef struct {
    const Profile *profile;
    Idleness *idleness;
    GPtrArray *groups; /* by key_by_lock */
} Locks;

Locks locks_of(const Profile *profile);
void locks_clear(Locks *locks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Locks, locks_clear)

Table *report_locks(const Locks *locks, bool by_site);

/* The heaviest waiter's and holder's stack, for the locks that matter most. */
void print_lock_stacks(const Locks *locks, FILE *out);
