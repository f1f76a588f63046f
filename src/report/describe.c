#include "report/describe.h"

#include <string.h>

char *describe_line(const Place *place)
{
    const char *slash = strrchr(place->file, '/');
    return *place->file && place->line
               ? g_strdup_printf("%s:%d", slash ? slash + 1 : place->file, place->line)
               : g_strdup("");
}

char *describe_site(const Profile *profile, uint32_t leaf)
{
    uint32_t node = own_node(profile, leaf), parent = node_parent(profile, node);
    uint32_t caller = parent ? named_own_node(profile, parent) : 0;
    g_autofree char *line = describe_line(node_place(profile, node));
    GString *site = g_string_new(node_function(profile, node)->name);
    if (*line)
        g_string_append_printf(site, " (%s)", line);
    if (caller && is_own_code(profile, caller))
        g_string_append_printf(site, " < %s%s", caller == own_node(profile, parent) ? "" : "… < ",
                               node_function(profile, caller)->name);
    return g_string_free(site, FALSE);
}

char *describe_thread(const Profile *profile, uint32_t thread)
{
    return g_strdup_printf("thread %d \"%s\"", profile_thread(profile, thread)->tid,
                           profile_thread(profile, thread)->name);
}

char *describe_lock(const Wait *wait)
{
    if (wait->kind == WAIT_JOIN && wait->other)
        return g_strdup_printf("of thread %d", wait->other);
    if (wait->address && *wait->object)
        return g_strdup_printf("%s@0x%lx", wait->object, wait->address);
    if (*wait->variable || !wait->address)
        return g_strdup(*wait->variable ? wait->variable : wait->object);
    return g_strdup_printf("0x%lx", wait->address);
}

char *describe_wait(const Profile *profile, const Context *context)
{
    const Wait *wait = profile_wait(profile, context->wait);
    g_autofree char *what = wait->kind ? describe_lock(wait) : g_strdup(wait->object);
    return g_strstrip(
        g_strjoin(" ", wait->kind ? wait_kind_name(wait->kind) : wait->syscall, what, nullptr));
}

char *describe_activity(const Profile *profile, const Context *context)
{
    static const char *const verbs[STATE_COUNT] = {
        "running",    "waiting for a CPU",          "waiting for", "waiting on",
        "blocked in", "uninterruptibly blocked in", "stopped"};
    const Wait *wait = profile_wait(profile, context->wait);
    bool names_wait = !state_is_runnable(context->state) && context->state != STATE_STOPPED;
    g_autofree char *what = names_wait ? describe_wait(profile, context) : nullptr;
    g_autofree char *other =
        names_wait && !wait->kind && wait->other ? g_strdup_printf(" (%d)", wait->other) : nullptr;
    g_autofree char *site = describe_site(profile, context->node);
    return g_strdup_printf("%s%s%s%s, in %s", verbs[context->state], what ? " " : "",
                           !what   ? ""
                           : *what ? what
                                   : "a page fault",
                           other ?: "", site);
}

uint32_t named_own_node(const Profile *profile, uint32_t leaf)
{
    for (uint32_t node = leaf; node; node = node_parent(profile, node))
        if (is_own_code(profile, node) && !node_function(profile, node)->is_unnamed)
            return node;
    return own_node(profile, leaf);
}
