#include "unwind/rule.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>

static bool read_register_offset(const Dwarf_Op *op, SavedRegister *place)
{
    uint64_t base = op->atom == DW_OP_bregx ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    int64_t offset = (int64_t)(op->atom == DW_OP_bregx ? op->number2 : op->number);
    place->base = (uint8_t)base;
    place->offset = (int32_t)offset;
    return base < REGISTER_COUNT && offset == place->offset;
}

static bool read_cfa(Dwarf_Frame *frame, SavedRegister *cfa)
{
    Dwarf_Op *ops = nullptr;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0 || count > 2)
        return false;
    cfa->in_memory = count == 2;
    return read_register_offset(ops, cfa) && (count == 1 || ops[1].atom == DW_OP_deref);
}

/* libdw gives every rule as an expression that starts by pushing the CFA. */
static bool read_place(const Dwarf_Op *ops, size_t count, SavedRegister *place)
{
    if (count == 1 && ops->atom == DW_OP_regx) {
        place->base = (uint8_t)ops->number;
        return ops->number < REGISTER_COUNT;
    }
    place->base = BASE_CFA;
    place->in_memory = ops[count - 1].atom != DW_OP_stack_value;
    count -= !place->in_memory;
    if (count == 0 || count > 2 || ops->atom != DW_OP_call_frame_cfa)
        return false;
    if (count == 2 && ops[1].atom != DW_OP_plus_uconst)
        return read_register_offset(&ops[1], place);
    place->offset = count == 2 ? (int32_t)ops[1].number : 0;
    return true;
}

static void add_saved(Rule *rule, const Abi *abi, SavedRegister place)
{
    rule->saved[rule->saved_count++] = place;
    if (place.number == abi->pc && place.base != BASE_CFA)
        rule->needs |= REGISTER_BIT(place.base);
}

static RuleKind read_frame(Rule *rule, const Abi *abi, Dwarf_Frame *frame)
{
    if (dwarf_frame_info(frame, nullptr, nullptr, &rule->is_signal_frame) != abi->link)
        return RULE_NONE;
    bool simple = read_cfa(frame, &rule->cfa);
    rule->needs = simple ? REGISTER_BIT(rule->cfa.base) : 0;
    for (uint8_t number = 0; number <= abi->pc; number++) {
        bool matters = rule->is_signal_frame || number == abi->pc || number == abi->sp ||
                       (abi->callee_saved >> number & 1);
        Dwarf_Op storage[3], *ops = nullptr;
        size_t count = 0;
        int column = number == abi->pc ? abi->link : number;
        if (!matters || dwarf_frame_register(frame, column, storage, &ops, &count) != 0)
            continue;
        if (count == 0 && number == abi->pc && (ops || !HAS_LINK_REGISTER))
            return ops ? RULE_OUTERMOST : RULE_NONE;
        SavedRegister place = {.number = number};
        if (count == 0 && number == abi->pc) {
            add_saved(rule, abi, (SavedRegister){number, abi->link});
        } else if (count == 0) {
            /* Also where libdw says "undefined", as it does for some that nothing mentions. */
            rule->kept |= abi->callee_saved & REGISTER_BIT(number);
        } else if (!read_place(ops, count, &place)) {
            simple = false;
        } else if (number != abi->sp || place.base != BASE_CFA || place.in_memory || place.offset) {
            add_saved(rule, abi, place);
        }
    }
    return simple ? RULE_SIMPLE : RULE_EXPRESSION;
}

bool rule_from_cfi(Rule *rule, const Abi *abi, Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame = nullptr;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    *rule = (Rule){};
    rule->kind = read_frame(rule, abi, frame);
    free(frame);
    return true;
}

bool rule_from_shape(Rule *rule, const Abi *abi, const FrameShape *shape)
{
    *rule = (Rule){.kind = shape->outermost ? RULE_OUTERMOST : RULE_SIMPLE};
    if (shape->outermost)
        return true;
    if ((shape->fp_depth && shape->fp_lost) || shape->link_lost)
        return false;
    if (!shape->sp_slack && shape->sp_depth >= abi_call_depth(abi))
        rule->cfa = (SavedRegister){.base = abi->sp, .offset = shape->sp_depth};
    else if (shape->fp_depth > 0)
        rule->cfa = (SavedRegister){.base = abi->fp, .offset = shape->fp_depth};
    else
        return false;
    rule->needs = REGISTER_BIT(rule->cfa.base);
    int32_t return_at = abi_call_depth(abi) ?: shape->link_saved_at;
    add_saved(rule, abi,
              return_at ? (SavedRegister){abi->pc, BASE_CFA, true, -return_at}
                        : (SavedRegister){abi->pc, abi->link});
    if (shape->fp_saved_at)
        rule->saved[rule->saved_count++] =
            (SavedRegister){abi->fp, BASE_CFA, true, -shape->fp_saved_at};
    else if (!shape->fp_lost)
        rule->kept = REGISTER_BIT(abi->fp);
    return true;
}

void rule_from_signal_frame(Rule *rule, const Abi *abi, const int32_t offsets[REGISTER_COUNT])
{
    *rule = (Rule){.kind = RULE_SIMPLE,
                   .is_signal_frame = true,
                   .cfa = {.base = abi->sp, .in_memory = true, .offset = offsets[abi->sp]},
                   .needs = REGISTER_BIT(abi->sp)};
    for (uint8_t number = 0; number <= abi->pc; number++)
        rule->saved[rule->saved_count++] = (SavedRegister){number, abi->sp, true, offsets[number]};
}

void rule_settle_sp(const Rule *rule, const Abi *abi, Registers *registers)
{
    if (rule->kind != RULE_SIMPLE || rule->cfa.base != abi->sp ||
        !registers_know(registers, abi->fp))
        return;
    for (const SavedRegister *place = rule->saved; place < rule->saved + rule->saved_count;
         place++) {
        uint64_t sp =
            registers->value[abi->fp] - (uint64_t)((int64_t)place->offset + rule->cfa.offset);
        if (place->number == abi->fp && place->base == BASE_CFA && sp > registers->value[abi->sp])
            registers->value[abi->sp] = sp;
    }
}

static bool evaluate(const SavedRegister *place, uint64_t base, const Abi *abi, StackCopy *stack,
                     uint64_t *value)
{
    *value = base + (uint64_t)(int64_t)place->offset;
    return !place->in_memory || stack_copy_read(stack, *value, abi->word_size, value);
}

bool rule_apply(const Rule *rule, const Abi *abi, StackCopy *stack, Registers *registers)
{
    uint64_t cfa = 0, values[REGISTER_COUNT];
    if (!evaluate(&rule->cfa, registers->value[rule->cfa.base], abi, stack, &cfa))
        return false;
    /* All are read before any is written, since one may be the base of another. */
    RegisterSet found = 0;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        const SavedRegister *place = &rule->saved[i];
        if (place->base == BASE_CFA
                ? evaluate(place, cfa, abi, stack, &values[i])
                : registers_know(registers, place->base) &&
                      evaluate(place, registers->value[place->base], abi, stack, &values[i]))
            found |= REGISTER_BIT(i);
    }
    registers->known &= rule->kept;
    registers_set(registers, abi->sp, cfa);
    for (; found; found &= found - 1) {
        int i = __builtin_ctzll(found);
        registers_set(registers, rule->saved[i].number, values[i]);
    }
    registers->value[abi->pc] = plain_code_address(registers->value[abi->pc]);
    return registers_know(registers, abi->pc);
}
