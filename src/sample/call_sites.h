/*
 * The call sites at which a process has been seen in a system call that a stop can affect, and the
 * threads that may be at one of them. It reads no file and no clock.
 */
#pragma once

#include "arch/machine.h"
#include "trace/stop_effect.h"

#include <glib.h>

/* A forked child shares its parent's until it calls exec. For the sampler thread only. */
typedef struct CallSites CallSites;

typedef struct {
    pid_t pid, tid;
    const char *name;
    bool is_young; /* so it has not yet shown which calls it makes */
    bool is_multithreaded;
} ThreadIdentity;

typedef struct {
    StopEffect effect;            /* the worst that has been seen */
    int64_t recheck_ns[2];        /* for a completed call, and for a blocked one */
    FirstArgument first_argument; /* of the latest blocked call */
    guint role;                   /* see get_role */
    pid_t pid, tid;               /* of the first thread that was seen here */
    bool is_shared; /* another thread of that role has been seen here, or the first has exited */
    /* The recorder sets the last two from the stacks that it is sent. */
    _Atomic bool is_awaited; /* it has yet to unwind one */
    _Atomic bool is_unwound;
    _Atomic unsigned missing_traits; /* a set of RetryTraits */
} CallSite;

CallSites *call_sites_new();
CallSites *call_sites_ref(CallSites *sites);
void call_sites_unref(CallSites *sites);

/* Equal for the same call chain in any thread of a process, and seldom for two others. */
uint64_t call_site_make_key(uint64_t pc, uint64_t sp, uint32_t variant);

/* nullptr if no thread of that role has been seen there. */
CallSite *call_sites_find(CallSites *sites, uint64_t key, const ThreadIdentity *thread);
/* Notes that `thread` is there. nullptr if the table is full; then no thread may be stopped. */
CallSite *call_sites_add(CallSites *sites, uint64_t key, const ThreadIdentity *thread);
void call_sites_note_effect(CallSites *sites, CallSite *site, StopEffect effect);
void call_sites_note_exit(CallSites *sites, pid_t tid);

/* Whether `thread` may be in a call that a stop would truncate. */
bool call_sites_may_truncate(const CallSites *sites, const ThreadIdentity *thread);
/* Whether another thread of its process may be in a call that a stray wake-up would end. */
bool call_sites_has_interruptible_sibling(const CallSites *sites, const ThreadIdentity *thread);
/* Whether the recorder has yet to unwind a stack that was sent for one of them. */
bool call_sites_are_awaited(const CallSites *sites);

/* For the recorder, which gets a reference with each capture at a site. */
CallSite *call_site_acquire(CallSite *site);
/* `site` may be nullptr. */
void call_site_release(CallSite *site);
void call_site_note_traits(CallSite *site, unsigned retry_traits);
