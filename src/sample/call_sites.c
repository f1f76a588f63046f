#include "sample/call_sites.h"

#include "base/hash.h"
#include "wait/retry.h"

enum { MAX_SITES = 8192, MAX_UNSAFE_SITES = 1024, PAGE_BYTES = 4096, LEADER_ROLE = 0 };

struct CallSites {
    GHashTable *by_key; /* key and role -> CallSite */
    GPtrArray *unsafe;  /* those whose effect is not EFFECT_NONE */
};

CallSite *call_site_acquire(CallSite *site)
{
    site->is_awaited = true;
    return g_atomic_rc_box_acquire(site);
}

void call_site_release(CallSite *site)
{
    if (!site)
        return;
    site->is_awaited = false;
    g_atomic_rc_box_release(site);
}

void call_site_note_traits(CallSite *site, unsigned retry_traits)
{
    site->missing_traits |= ~retry_traits;
    site->is_unwound = true;
}

CallSites *call_sites_new()
{
    CallSites *sites = g_rc_box_new(CallSites);
    *sites = (CallSites){
        .by_key = g_hash_table_new_full(hash_wide_key, nullptr, nullptr, g_atomic_rc_box_release),
        .unsafe = g_ptr_array_new()};
    return sites;
}

CallSites *call_sites_ref(CallSites *sites)
{
    return g_rc_box_acquire(sites);
}

static void clear_sites(gpointer data)
{
    CallSites *sites = data;
    g_ptr_array_unref(sites->unsafe);
    g_hash_table_unref(sites->by_key);
}

void call_sites_unref(CallSites *sites)
{
    g_rc_box_release_full(sites, clear_sites);
}

/* Every caller shares the C library's pc. Thread stacks are page-aligned, so sp gives the depth. */
uint64_t call_site_make_key(uint64_t pc, uint64_t sp, uint32_t variant)
{
    return pc ^ (sp % PAGE_BYTES) << 52 ^ (uint64_t)variant << 32;
}

/* Threads whose names differ only in digits are taken to run the same code. */
static guint get_role(const ThreadIdentity *thread)
{
    if (thread->tid == thread->pid)
        return LEADER_ROLE;
    guint role = 1;
    for (const char *character = thread->name; *character; character++)
        role = g_ascii_isdigit(*character) ? role : role * 33 + (guchar)*character;
    return MAX(role, 1);
}

static gpointer make_table_key(uint64_t key, const ThreadIdentity *thread)
{
    return GSIZE_TO_POINTER(key + get_role(thread) * UINT64_C(0x9e3779b97f4a7c15));
}

CallSite *call_sites_find(CallSites *sites, uint64_t key, const ThreadIdentity *thread)
{
    return g_hash_table_lookup(sites->by_key, make_table_key(key, thread));
}

static gboolean is_safe_site(gpointer key, gpointer site, gpointer unused)
{
    return ((CallSite *)site)->effect == EFFECT_NONE;
}

static bool is_full(const CallSites *sites)
{
    return sites->unsafe->len >= MAX_UNSAFE_SITES;
}

CallSite *call_sites_add(CallSites *sites, uint64_t key, const ThreadIdentity *thread)
{
    CallSite *site = call_sites_find(sites, key, thread);
    if (site) {
        site->is_shared |= site->tid != thread->tid;
        return site;
    }
    if (is_full(sites))
        return nullptr;
    if (g_hash_table_size(sites->by_key) >= MAX_SITES)
        g_hash_table_foreach_remove(sites->by_key, is_safe_site, nullptr);
    site = g_atomic_rc_box_new(CallSite);
    *site = (CallSite){.role = get_role(thread), .pid = thread->pid, .tid = thread->tid};
    g_hash_table_insert(sites->by_key, make_table_key(key, thread), site);
    return site;
}

void call_sites_note_effect(CallSites *sites, CallSite *site, StopEffect effect)
{
    if (effect == EFFECT_NONE || effect == EFFECT_RETRY)
        return;
    if (site->effect == EFFECT_NONE)
        g_ptr_array_add(sites->unsafe, site);
    site->effect = MAX(site->effect, effect);
}

void call_sites_note_exit(CallSites *sites, pid_t tid)
{
    for (guint i = 0; i < sites->unsafe->len; i++) {
        CallSite *site = sites->unsafe->pdata[i];
        site->is_shared |= site->tid == tid;
    }
}

/* Whether the caller is known to hide the site's effect from the program. */
static bool is_retried(const CallSite *site, bool is_multithreaded)
{
    unsigned required = site->effect == EFFECT_EINTR
                            ? RETRIES_EINTR
                            : RETRIES_SHORT_COUNT | (is_multithreaded ? OWNS_DESCRIPTOR : 0);
    return site->is_unwound && !(site->missing_traits & required);
}

bool call_sites_may_truncate(const CallSites *sites, const ThreadIdentity *thread)
{
    guint role = sites->unsafe->len ? get_role(thread) : 0;
    for (guint i = 0; i < sites->unsafe->len; i++) {
        const CallSite *site = sites->unsafe->pdata[i];
        bool may_be_there =
            site->tid == thread->tid || thread->is_young || (site->is_shared && site->role == role);
        if (site->effect == EFFECT_TRUNCATE && may_be_there &&
            !is_retried(site, thread->is_multithreaded))
            return true;
    }
    return is_full(sites);
}

bool call_sites_has_interruptible_sibling(const CallSites *sites, const ThreadIdentity *thread)
{
    for (guint i = 0; thread->is_multithreaded && i < sites->unsafe->len; i++) {
        const CallSite *site = sites->unsafe->pdata[i];
        bool is_of_sibling = site->role == LEADER_ROLE
                                 ? thread->tid != thread->pid
                                 : site->tid != thread->tid || site->is_shared;
        if (is_of_sibling && (site->pid == thread->pid || site->is_shared) &&
            !is_retried(site, true))
            return true;
    }
    return false;
}

bool call_sites_are_awaited(const CallSites *sites)
{
    for (guint i = 0; i < sites->unsafe->len; i++) {
        const CallSite *site = sites->unsafe->pdata[i];
        if (site->is_awaited && !site->is_unwound)
            return true;
    }
    return false;
}
