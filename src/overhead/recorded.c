#include "overhead/recorded.h"

#include "base/error.h"
#include "query/phases.h"

/* Anything shorter is the gap between two commands. */
constexpr double SHORTEST_PHASE_S = 0.05;

enum { MAX_MARKS = 100 };

constexpr int NEITHER = SIDE_COUNT;

/* With no marks, the sides are off and on. */
typedef struct {
    const char *marks[SIDE_COUNT];
} Split;

static Side side_of(const Phase *phase, const Split *split)
{
    if (!split->marks[SIDE_ON])
        return phase->is_on ? SIDE_ON : SIDE_OFF;
    return phase->mark == split->marks[SIDE_OFF]  ? SIDE_OFF
           : phase->mark == split->marks[SIDE_ON] ? SIDE_ON
                                                  : NEITHER;
}

/* Phases of one side make one block until the other side comes, so blocks alternate. */
static void add_comparison(Findings *findings, const GArray *phases, const Split *split)
{
    const char *const *marks = split->marks;
    g_autofree char *subject =
        marks[SIDE_ON] ? g_strdup_printf("mark %s against %s", marks[SIDE_ON], marks[SIDE_OFF])
                       : g_strdup("collection on");
    Comparison *comparison =
        findings_add(findings, subject, marks[SIDE_OFF] ?: "off", marks[SIDE_ON] ?: "on");
    Side previous = NEITHER;
    for (guint i = 0; i < phases->len; i++) {
        const Phase *phase = &g_array_index(phases, Phase, i);
        Side side = side_of(phase, split);
        if (side == NEITHER || phase->use.seconds < SHORTEST_PHASE_S)
            continue;
        GArray *blocks = comparison->blocks[side];
        if (side != previous)
            g_array_append_vals(blocks, &(Block){}, 1);
        use_add(&g_array_index(blocks, Block, blocks->len - 1).use, &phase->use);
        previous = side;
    }
    guint pairs = comparison_pairs(comparison);
    /* One that is left over joins the last of its side, so that off, on, off uses all three. */
    for (Side side = 0; pairs && side < SIDE_COUNT; side++) {
        GArray *blocks = comparison->blocks[side];
        if (blocks->len > pairs)
            use_add(&g_array_index(blocks, Block, pairs - 1).use,
                    &g_array_index(blocks, Block, pairs).use);
    }
    if (!pairs)
        g_ptr_array_remove(findings->comparisons, comparison);
}

Findings *recorded_compare(const char *path, GError **error)
{
    g_autoptr(PhaseList) list = phase_list_read(path, error);
    if (!list)
        return nullptr;
    g_autoptr(Findings) findings = findings_new();
    findings->is_recorded = true;
    findings->target = g_strdup(list->process);
    g_autoptr(GPtrArray) marks = g_ptr_array_new();
    for (guint i = 0; i < list->phases->len && marks->len <= MAX_MARKS; i++) {
        const Phase *phase = &g_array_index(list->phases, Phase, i);
        findings->seconds += phase->use.seconds;
        if (*phase->mark && phase->use.seconds >= SHORTEST_PHASE_S &&
            !g_ptr_array_find(marks, phase->mark, nullptr))
            g_ptr_array_add(marks, (gpointer)phase->mark);
    }
    if (marks->len > MAX_MARKS) {
        (void)fail(error,
                   "%s has more than %d different marks, which is the most that are compared", path,
                   MAX_MARKS);
        return nullptr;
    }
    add_comparison(findings, list->phases, &(Split){});
    for (guint i = 1; i < marks->len; i++)
        add_comparison(findings, list->phases, &(Split){{marks->pdata[0], marks->pdata[i]}});
    if (findings->comparisons->len)
        return g_steal_pointer(&findings);
    (void)fail(error,
               "%s has no phases to compare: that takes time after both `collect on` and `collect "
               "off`, or after two different marks; `overhead -p PID` does the switching for you",
               path);
    return nullptr;
}
