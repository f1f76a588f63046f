/* What a walk needs where a call leaves its return address in a register. */
#include "unwind/walker.h"

enum { MAX_ARGUMENTS = 1 << 20, MAX_SEARCHED_FRAME = 1 << 17 };

/* musl's entry clears the link register and jumps, with sp still at argc and argv. */
bool walk_is_at_process_entry(Unwinder *unwinder, const Registers *registers)
{
    const Abi *abi = unwinder->abi;
    uint64_t sp = registers->value[abi->sp], count = 0, first = 0;
    return !registers->value[abi->pc] &&
           stack_copy_read(unwinder->stack, sp, abi->word_size, &count) &&
           stack_copy_read(unwinder->stack, sp + abi->word_size, abi->word_size, &first) &&
           count - 1 < MAX_ARGUMENTS && first - sp - count * abi->word_size < MAX_ARGUMENTS;
}

/* The frame that the word at `slot` would return to. */
static Frame returned_to(Unwinder *unwinder, uint64_t slot, bool *is_there)
{
    uint64_t word = 0;
    *is_there = stack_copy_read(unwinder->stack, slot, unwinder->abi->word_size, &word);
    Frame frame =
        *is_there ? walk_locate(unwinder, plain_code_address(word), true, false) : (Frame){};
    return frame.site && frame.site->image->elf && frame.site->call != CALL_NONE ? frame
                                                                                 : (Frame){};
}

/* Go's runtime works on another stack than its caller's, so there a true chain ends early. */
static bool leads_to_switch(Unwinder *unwinder, Registers registers)
{
    Walk *walk = &unwinder->walk;
    walk_on(unwinder, registers, false);
    bool fits = walk->frames[walk->depth - 1].site->switches_stacks;
    for (size_t i = 2; fits && i < walk->depth; i++)
        fits = call_graph_reaches(unwinder->calls, unwinder->space, walk->frames[i],
                                  walk->frames[i - 1]);
    return fits;
}

/* Takes `outer` for the leaf's caller's caller, whose call names the function between them. */
static Reach walk_through_named(Unwinder *unwinder, Registers registers, Frame outer)
{
    Walk *walk = &unwinder->walk;
    Between between = call_graph_between(unwinder->calls, unwinder->space, outer, walk->frames[0]);
    if (!between.reach)
        return REACH_NO;
    const Site *site = between.frame.site;
    registers_set(&registers, unwinder->abi->pc, site->pc + between.frame.bias);
    walk->depth = 1;
    walk_push(unwinder, between.frame, &registers);
    walk->complete = walk_on(unwinder, registers, true);
    if (!walk->complete) {
        walk->depth = 2;
        if (between.reach != REACH_YES || !leads_to_switch(unwinder, registers))
            return REACH_NO;
    }
    if (walk->depth < 3 || walk->frames[2].site != outer.site)
        return REACH_NO;
    /* The function is known but not the line, so it is shown at its first. */
    if (between.has_twin)
        walk->frames[1].site =
            sites_find(unwinder->sites, site->image, site->function.range.start, false);
    return between.reach;
}

/* The same where nothing names that function, though its frame record at `slot` leads on. */
static Reach walk_through_unknown(Unwinder *unwinder, Registers registers, Frame outer,
                                  uint64_t slot)
{
    const Abi *abi = unwinder->abi;
    uint64_t fp = 0;
    /* Every stack has a first frame, so that counts only where the leaf's caller would have it. */
    bool is_first = outer.site->rule.kind == RULE_OUTERMOST;
    bool is_lowest = slot == registers.value[abi->sp] + abi->word_size;
    if (!stack_copy_read(unwinder->stack, slot - abi->word_size, abi->word_size, &fp) ||
        (is_first ? fp || !is_lowest : fp <= slot))
        return REACH_NO;
    unwinder->walk.depth = 1;
    walk_push(unwinder, (Frame){walk_unknown_site(unwinder)}, &registers);
    registers.known = 0;
    registers_set(&registers, abi->pc, outer.site->pc + outer.bias);
    registers_set(&registers, abi->sp, slot + abi->word_size);
    registers_set(&registers, abi->fp, fp);
    rule_settle_sp(&outer.site->rule, abi, &registers);
    walk_push(unwinder, outer, &registers);
    return walk_on(unwinder, registers, true) ? REACH_MAYBE : REACH_NO;
}

static Reach walk_through(Unwinder *unwinder, Registers registers, Frame outer, uint64_t slot)
{
    unwinder->candidate_walks++;
    return walk_through_named(unwinder, registers, outer)
               ?: walk_through_unknown(unwinder, registers, outer, slot);
}

/*
 * /proc does not give the link register, where a function that calls no other keeps its return
 * address. But its caller has saved its own, somewhere in its frame. As in search_fp, the lowest
 * candidate wins only by proof, or if no rival lies off its own chain.
 */
bool walk_without_link(Unwinder *unwinder, Registers registers)
{
    Walk *walk = &unwinder->walk;
    const Abi *abi = unwinder->abi;
    registers_set(&registers, abi->link, 0);
    g_autoptr(GHashTable) chain = nullptr;
    uint64_t winner = 0;
    Frame winning = {};
    bool is_there = walk_step(unwinder, walk->frames[0], &registers), is_decided = true;
    for (uint64_t sp = registers.value[abi->sp], slot = sp;
         is_there && is_decided && slot - sp < MAX_SEARCHED_FRAME; slot += abi->word_size) {
        Frame outer = returned_to(unwinder, slot, &is_there);
        if (!outer.site || (chain && g_hash_table_contains(chain, outer.site)))
            continue;
        Reach reach = walk_through(unwinder, registers, outer, slot);
        if (reach == REACH_YES)
            return walk->complete;
        is_decided = !(reach && winner) && unwinder->candidate_walks <= MAX_CANDIDATE_WALKS;
        if (reach && !winner) {
            winner = slot;
            winning = outer;
            chain = g_hash_table_new(nullptr, nullptr);
            for (size_t i = 0; i < walk->depth; i++)
                g_hash_table_add(chain, walk->frames[i].site);
        }
    }
    if (winning.site && is_decided && walk_through(unwinder, registers, winning, winner))
        return true;
    walk->depth = 1;
    walk->was_ambiguous = false; /* no stop is asked for: it would take one at every wait */
    return false;
}
