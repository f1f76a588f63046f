#include "unwind/walk.h"

#include "base/hash.h"
#include "unwind/expression.h"
#include "unwind/walker.h"

#include <string.h>

Unwinder *unwinder_new(Library *library)
{
    Unwinder *unwinder = g_new0(Unwinder, 1);
    unwinder->library = library;
    unwinder->sites = sites_new();
    unwinder->calls = call_graph_new(unwinder->sites);
    return unwinder;
}

void unwinder_free(Unwinder *unwinder)
{
    call_graph_free(unwinder->calls);
    sites_free(unwinder->sites);
    g_free(unwinder);
}

Sites *unwinder_sites(Unwinder *unwinder)
{
    return unwinder->sites;
}

Frame walk_locate(Unwinder *unwinder, uint64_t pc, bool is_caller, bool certain)
{
    const Region *region = space_find(unwinder->space, pc - is_caller, certain);
    if (!region)
        return (Frame){};
    return (Frame){sites_find(unwinder->sites, region->image, pc - region->bias, is_caller),
                   region->bias};
}

Site *walk_unknown_site(Unwinder *unwinder)
{
    return sites_find(unwinder->sites, library_unknown(unwinder->library), 0, false);
}

void walk_push(Unwinder *unwinder, Frame frame, const Registers *registers)
{
    Walk *walk = &unwinder->walk;
    walk->sps[walk->depth] = registers->value[unwinder->abi->sp];
    walk->frames[walk->depth++] = frame;
}

static Learned *learned_slot(Unwinder *unwinder, const Site *site, uint64_t sp)
{
    return &unwinder->learned[hash_mix(sp ^ (uint64_t)site->id << 40) % LEARNED_SLOTS];
}

bool walk_step(Unwinder *unwinder, Frame frame, Registers *registers)
{
    const Rule *rule = &frame.site->rule;
    uint64_t sp = registers->value[unwinder->abi->sp];
    bool stepped = rule->kind == RULE_EXPRESSION
                       ? expression_step(frame.site, frame.bias, unwinder->stack, registers)
                       : rule->kind == RULE_SIMPLE && !(rule->needs & ~registers->known) &&
                             rule_apply(rule, unwinder->abi, unwinder->stack, registers);
    /* Only a change of stacks may lead down; vfork, with its return address popped, stays level. */
    return stepped && (registers->value[unwinder->abi->sp] >= sp || rule->is_signal_frame ||
                       rule->cfa.base != unwinder->abi->sp);
}

static bool is_first_frame(const Unwinder *unwinder, const Site *site, const Registers *registers)
{
    unsigned result = unwinder->abi->result, new_stack = unwinder->abi->arguments[1];
    return site->rule.kind == RULE_OUTERMOST ||
           (site->is_clone_fork && registers_know(registers, result) && !registers->value[result] &&
            (site->is_inferred || registers->value[new_stack]));
}

static bool lacks_only(unsigned number, const Site *site, const Registers *registers)
{
    return site->rule.kind == RULE_SIMPLE &&
           (site->rule.needs & ~registers->known) == REGISTER_BIT(number);
}

static bool recover_fp(Unwinder *unwinder, Registers *registers);

/* makecontext and its kin plant the address of a function's entry, where no call precedes. */
static void push_planted_return(Unwinder *unwinder, const Registers *registers)
{
    Frame frame = walk_locate(unwinder, registers->value[unwinder->abi->pc], false, false);
    if (frame.site && frame.site->function.fde &&
        frame.site->function.range.start == frame.site->pc)
        walk_push(unwinder, frame, registers);
}

/* Names the last frame, if a runtime knows its code. */
static bool step_foreign(Unwinder *unwinder, const Registers *registers, bool is_caller,
                         ForeignStep *step)
{
    Frame *frame = &unwinder->walk.frames[unwinder->walk.depth - 1];
    const Site *site = frame->site;
    if (!unwinder->foreign || (site->rule.kind != RULE_NONE && !site->is_inferred))
        return false;
    *step = (ForeignStep){registers, is_caller, site->image->elf ? site : nullptr};
    if (!unwinder->foreign->step(unwinder->foreign->data, step))
        return false;
    *frame = step->site ? (Frame){step->site} : *frame;
    step->site = step->keeps_name ? frame->site : step->site;
    unwinder->walk.was_ambiguous |= step->lacks_fp;
    return true;
}

static bool step_native(Unwinder *unwinder, Frame frame, Registers *registers, bool guessing)
{
    const Site *site = frame.site;
    unsigned fp = unwinder->abi->fp;
    if (lacks_only(fp, site, registers)) {
        if (!recover_fp(unwinder, registers))
            return false;
    } else if (!guessing && site->shape.sp_slack && registers_know(registers, fp)) {
        uint64_t sp = registers->value[unwinder->abi->sp];
        *learned_slot(unwinder, site, sp) = (Learned){site, sp, registers->value[fp]};
    }
    return walk_step(unwinder, frame, registers);
}

bool walk_on(Unwinder *unwinder, Registers registers, bool guessing)
{
    Walk *walk = &unwinder->walk;
    const Abi *abi = unwinder->abi;
    size_t sure_depth = walk->depth;
    for (bool is_caller = walk->depth > 1; walk->depth < MAX_STACK_DEPTH;) {
        Frame callee = walk->frames[walk->depth - 1];
        if (is_first_frame(unwinder, callee.site, &registers))
            return true;
        ForeignStep foreign;
        bool is_foreign = step_foreign(unwinder, &registers, is_caller, &foreign);
        if (is_foreign) {
            if (!foreign.site)
                sure_depth = MAX(MIN(sure_depth, walk->depth - 1), 1);
            if (!foreign.site || !foreign.caller.known ||
                foreign.caller.value[abi->sp] < registers.value[abi->sp])
                break;
            guessing |= foreign.is_guess;
            registers = foreign.caller;
            is_caller = !foreign.is_interrupted;
        } else if (HAS_LINK_REGISTER && !is_caller &&
                   lacks_only(abi->link, callee.site, &registers)) {
            if (walk->depth == 1)
                return walk_without_link(unwinder, registers);
            break;
        } else {
            guessing |= callee.site->is_inferred;
            if (!step_native(unwinder, callee, &registers, guessing))
                break;
            is_caller = !callee.site->rule.is_signal_frame;
        }

        if (HAS_LINK_REGISTER && walk_is_at_process_entry(unwinder, &registers))
            return true;
        Frame caller = walk_locate(unwinder, registers.value[abi->pc], is_caller, !guessing);
        if (!caller.site)
            break;
        if (HAS_LINK_REGISTER && is_foreign && foreign.sp_is_bound)
            rule_settle_sp(&caller.site->rule, abi, &registers);
        if (is_caller && caller.site->call == CALL_NONE) {
            if (HAS_LINK_REGISTER && guessing)
                break;
            if (!guessing && !is_foreign)
                push_planted_return(unwinder, &registers);
            return false;
        }
        if (guessing && is_caller && !is_foreign &&
            call_graph_reaches(unwinder->calls, unwinder->space, caller, callee) == REACH_NO)
            break;
        walk_push(unwinder, caller, &registers);
        sure_depth = guessing ? sure_depth : walk->depth;
    }
    walk->depth = sure_depth;
    return false;
}

/* How well the call above the last frame fits, if its frame pointer were `fp`. */
static Reach judge_call(Unwinder *unwinder, Registers registers, uint64_t fp, bool certain)
{
    Frame callee = unwinder->walk.frames[unwinder->walk.depth - 1];
    registers_set(&registers, unwinder->abi->fp, fp);
    if (!walk_step(unwinder, callee, &registers))
        return REACH_NO;
    Frame caller = walk_locate(unwinder, registers.value[unwinder->abi->pc], true, certain);
    return caller.site ? call_graph_reaches(unwinder->calls, unwinder->space, caller, callee)
                       : REACH_NO;
}

static Reach judge_candidate(Unwinder *unwinder, Registers registers, uint64_t fp)
{
    Reach reach = judge_call(unwinder, registers, fp, false);
    if (reach == REACH_NO || unwinder->candidate_walks++ >= MAX_CANDIDATE_WALKS)
        return reach == REACH_NO ? REACH_NO : REACH_MAYBE;
    size_t depth = unwinder->walk.depth;
    registers_set(&registers, unwinder->abi->fp, fp);
    bool complete = walk_on(unwinder, registers, true);
    unwinder->walk.depth = depth;
    return complete ? reach : REACH_NO;
}

/*
 * Stale frames lie below the true one and live outer frames above it, and where calls are
 * indirect, either looks as good. So the lowest candidate wins only if its call provably leads
 * here, or if it has no rival.
 */
static bool search_fp(Unwinder *unwinder, const Registers *registers, Range range, uint64_t *fp)
{
    uint64_t word = 0;
    int found = 0;
    for (uint64_t at = range.start; at <= range.end && found < 2; at += unwinder->abi->word_size) {
        if (!stack_copy_read(unwinder->stack, at, unwinder->abi->word_size, &word))
            break;
        Reach reach = judge_candidate(unwinder, *registers, at);
        if (reach != REACH_NO && found++ == 0)
            *fp = at;
        if (reach == REACH_YES && found == 1)
            break;
    }
    bool decided = found == 1 && unwinder->candidate_walks <= MAX_CANDIDATE_WALKS;
    unwinder->walk.was_ambiguous |= !decided;
    return decided;
}

/* /proc gives a blocked thread's sp and pc, but not the frame pointer that this frame hangs on. */
static bool recover_fp(Unwinder *unwinder, Registers *registers)
{
    Site *site = unwinder->walk.frames[unwinder->walk.depth - 1].site;
    const FrameShape *shape = site_shape(site);
    uint64_t sp = registers->value[unwinder->abi->sp], fp = sp;
    Range range = {sp, UINT64_MAX};
    if (shape && shape->fp_depth && shape->sp_depth >= shape->fp_depth) {
        range.start = fp = sp + (uint64_t)(shape->sp_depth - shape->fp_depth);
        range.end = fp + (uint64_t)shape->sp_slack;
    } else {
        site->shape.sp_slack = SLACK_UNBOUNDED; /* so that real stops teach it */
    }
    const Learned *learned = learned_slot(unwinder, site, sp);
    if (range.start == range.end) {
        if (judge_call(unwinder, *registers, fp, true) == REACH_NO) {
            unwinder->walk.was_ambiguous = true;
            return false;
        }
    } else if (learned->site == site && learned->sp == sp &&
               judge_candidate(unwinder, *registers, learned->fp) != REACH_NO) {
        fp = learned->fp;
    } else if (!search_fp(unwinder, registers, range, &fp)) {
        return false;
    }
    registers_set(registers, unwinder->abi->fp, fp);
    return true;
}

void walk_insert(Walk *walk, size_t index, Site *const *sites, size_t count)
{
    count = MIN(count, MAX_STACK_DEPTH - index);
    size_t moved = MIN(walk->depth - index, MAX_STACK_DEPTH - index - count);
    uint64_t sp = walk->sps[MIN(index, walk->depth - 1)];
    walk->complete &= moved == walk->depth - index;
    memmove(walk->frames + index + count, walk->frames + index, moved * sizeof *walk->frames);
    memmove(walk->sps + index + count, walk->sps + index, moved * sizeof *walk->sps);
    for (size_t i = 0; i < count; i++) {
        walk->frames[index + i] = (Frame){sites[i]};
        walk->sps[index + i] = sp;
    }
    walk->depth = index + count + moved;
}

Walk *unwinder_walk(Unwinder *unwinder, Space *space, const Abi *abi, Registers registers,
                    StackCopy *stack, const ForeignCode *foreign)
{
    Walk *walk = &unwinder->walk;
    unwinder->space = space;
    unwinder->abi = abi;
    unwinder->stack = stack;
    unwinder->foreign = foreign;
    unwinder->candidate_walks = 0;
    walk->depth = 0;
    walk->was_ambiguous = false;
    stack->missed = 0;

    Frame leaf = walk_locate(unwinder, registers.value[abi->pc], false, true);
    if (!leaf.site)
        leaf.site = walk_unknown_site(unwinder);
    walk_push(unwinder, leaf, &registers);
    walk->complete = walk_on(unwinder, registers, false);
    walk->missed = walk->complete ? 0 : stack->missed;
    walk->was_ambiguous &= !walk->complete;
    return walk;
}
