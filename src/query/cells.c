#include "query/cells.h"

#include "base/hash.h"

#include <string.h>

enum { RUNNABLE_STATES = STATE_CPU_WAIT + 1, MAX_SET_ASIDE = 1 << 23 };

/* A slot stands for a node and a runnable state. */
typedef struct {
    uint32_t slot, length_us;
} Piece;

typedef struct {
    int64_t weight_us, spans;
} Sum;

/*
 * A long recording has millions of cells, and finding one misses the cache. So plain spans are set
 * aside by thread, and each thread's are added up in an array first.
 */
struct Cells {
    GHashTable *table;    /* the set of Cell */
    GPtrArray *set_aside; /* by thread: a GArray of Piece, or nullptr */
    guint set_aside_count;
    GArray *threadless, *scratch; /* of Sum, by slot */
};

static guint hash_cell(gconstpointer key)
{
    const Cell *cell = key;
    return context_hash(&cell->context) + 31 * context_hash(&cell->culprit);
}

static gboolean cells_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(Cell, weight_us)) == 0;
}

static void pieces_free(gpointer pieces)
{
    if (pieces)
        g_array_unref(pieces);
}

Cells *cells_new()
{
    Cells cells = {g_hash_table_new_full(hash_cell, cells_equal, g_free, nullptr),
                   g_ptr_array_new_with_free_func(pieces_free), 0,
                   g_array_new(FALSE, TRUE, sizeof(Sum)), g_array_new(FALSE, TRUE, sizeof(Sum))};
    return g_memdup2(&cells, sizeof cells);
}

void cells_free(Cells *cells)
{
    g_hash_table_unref(cells->table);
    g_ptr_array_unref(cells->set_aside);
    g_array_unref(cells->threadless);
    g_array_unref(cells->scratch);
    g_free(cells);
}

void cells_make_room(Cells *cells, const Profile *profile)
{
    g_ptr_array_set_size(cells->set_aside, (gint)profile->threads->len);
    g_array_set_size(cells->threadless, profile->nodes->len * RUNNABLE_STATES);
}

void cells_add(Cells *cells, const Cell *piece)
{
    Cell *cell = g_hash_table_lookup(cells->table, piece);
    if (!cell) {
        g_hash_table_add(cells->table, g_memdup2(piece, sizeof *piece));
        return;
    }
    cell->weight_us += piece->weight_us;
    cell->longest_us = MAX(cell->longest_us, piece->longest_us);
    cell->spans += piece->spans;
    cell->wakeups += piece->wakeups;
}

static void sum_up(GArray *sums, Piece piece)
{
    g_array_index(sums, Sum, piece.slot).weight_us += piece.length_us;
    g_array_index(sums, Sum, piece.slot).spans++;
}

/* Leaves the slot empty. */
static Cell take_sum(GArray *sums, uint32_t slot, uint32_t thread)
{
    Sum sum = g_array_index(sums, Sum, slot);
    g_array_index(sums, Sum, slot) = (Sum){};
    return (Cell){{thread, slot / RUNNABLE_STATES, .state = slot % RUNNABLE_STATES},
                  .weight_us = sum.weight_us,
                  .spans = (double)sum.spans};
}

static void settle(Cells *cells)
{
    if (cells->set_aside_count)
        g_array_set_size(cells->scratch, cells->threadless->len);
    for (uint32_t thread = 0; thread < cells->set_aside->len; thread++) {
        g_autoptr(GArray) pieces = g_steal_pointer(&cells->set_aside->pdata[thread]);
        for (guint i = 0; pieces && i < pieces->len; i++)
            sum_up(cells->scratch, g_array_index(pieces, Piece, i));
        for (guint i = 0; pieces && i < pieces->len; i++) {
            Cell sum = take_sum(cells->scratch, g_array_index(pieces, Piece, i).slot, thread);
            if (sum.weight_us)
                cells_add(cells, &sum);
        }
    }
    cells->set_aside_count = 0;
}

void cells_add_plain(Cells *cells, const Context *context, uint32_t length_us)
{
    Piece piece = {context->node * RUNNABLE_STATES + context->state, length_us};
    if (!context->thread) {
        sum_up(cells->threadless, piece);
        return;
    }
    gpointer *pieces = &cells->set_aside->pdata[context->thread];
    *pieces = g_array_append_val(*pieces ?: g_array_new(FALSE, FALSE, sizeof piece), piece);
    if (++cells->set_aside_count == MAX_SET_ASIDE)
        settle(cells);
}

void cells_collect(Cells *cells, GArray *sums)
{
    settle(cells);
    for (uint32_t slot = 0; slot < cells->threadless->len; slot++) {
        Cell sum = take_sum(cells->threadless, slot, 0);
        if (sum.weight_us)
            g_array_append_val(sums, sum);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cells->table);
    for (gpointer cell; g_hash_table_iter_next(&iterator, &cell, nullptr);)
        g_array_append_vals(sums, cell, 1);
}
