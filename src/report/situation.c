#include "report/situation.h"

#include "report/describe.h"
#include "report/imported.h"

void situation_init(Situation *situation, const Profile *profile)
{
    *situation = (Situation){profile, lock_names_new(profile), idleness_new(profile),
                             g_ptr_array_new(), g_ptr_array_new()};
    bool is_measured = !profile->metric && !profile_first_import(profile);
    /* Whatever a thread does while it holds others up is not idling. */
    g_autoptr(GHashTable) culprits = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        if (cell->context.state == STATE_LOCK_WAIT)
            g_hash_table_add(culprits, GUINT_TO_POINTER(cell->culprit.node));
    }
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        bool is_idle = is_measured &&
                       judge_waiting(situation->idleness, cell, nullptr) == WAITING_FOR_WORK &&
                       !g_hash_table_contains(culprits, GUINT_TO_POINTER(cell->context.node));
        g_ptr_array_add(is_idle ? situation->idle : situation->active, (gpointer)cell);
        *(is_idle ? &situation->idle_us : &situation->active_us) += cell->weight_us;
        situation->running_us += cell->context.state == STATE_RUNNING ? cell->weight_us : 0;
        situation->queued_us += cell->context.state == STATE_CPU_WAIT ? cell->weight_us : 0;
    }
}

void situation_clear(Situation *situation)
{
    lock_names_free(situation->names);
    idleness_free(situation->idleness);
    g_ptr_array_unref(situation->active);
    g_ptr_array_unref(situation->idle);
}

char *key_by_cause(const Profile *profile, const Cell *cell, void *situation)
{
    if (state_is_runnable(cell->context.state))
        return g_strdup("");
    if (cell->context.state == STATE_STOPPED)
        return g_strdup("job control or a debugger");
    char *cause = key_by_lock(profile, cell, ((Situation *)situation)->names)
                      ?: describe_wait(profile, &cell->context);
    return *cause ? cause : (g_free(cause), g_strdup("an unknown call or a page fault"));
}
