/*
 * libunwind-ptrace, with memory and registers taken from the sample. Its search for unwind tables
 * is replaced too: that opens files by their outer path, which in a container is another file,
 * and it misses the vDSO and tables with no index.
 */
#include "unwind/expression.h"

#include <libunwind-ptrace.h>

/* Exported for exactly this use, though no header declares it. */
extern int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
                                              unw_proc_info_t *, int, void *);

/* Where libunwind is told that a one-entry index lies. Nothing of a target's can be there. */
constexpr uint64_t INDEX_ADDRESS = 0xffff800000000000;

typedef struct {
    const Site *site;
    uint64_t bias;
    StackCopy *stack;
    const Registers *registers;
    bool failed; /* libunwind would go on to guess, so the step must be thrown away */
} Step;

/* The accessors' own argument is libunwind-ptrace's context. */
static Step *step;

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    const FunctionExtent *function = &step->site->function;
    unw_dyn_info_t table = {
        .start_ip = function->range.start + step->bias,
        .end_ip = function->range.end + step->bias,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = function->range.start + step->bias,
                  .table_len = 1,
                  .table_data = INDEX_ADDRESS},
    };
    if (pc < table.start_ip || pc >= table.end_ip)
        return -UNW_ENOINFO;
    int result =
        UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, info, need_unwind_info, context);
    step->failed |= result < 0;
    return result;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *context)
{
    const FunctionExtent *function = &step->site->function;
    size_t available = 0;
    const uint8_t *bytes = elf_bytes_at(step->site->image->elf, address - step->bias, &available);
    *value = 0;
    if (address == INDEX_ADDRESS)
        *value = (function->fde - function->range.start) << 32;
    else if (bytes)
        memcpy(value, bytes, MIN(available, sizeof *value));
    else if (write || !stack_copy_read(step->stack, address, sizeof *value, value))
        return -UNW_EINVAL;
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *context)
{
    if (write || !registers_know(step->registers, (unsigned)number))
        return -UNW_EBADREG;
    /* libunwind looks a first frame up by its exact pc, which for a caller is past the call. */
    *value =
        number == abi_native.pc ? step->site->address + step->bias : step->registers->value[number];
    return 0;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *context)
{
    return -UNW_ENOINFO;
}

bool expression_step(const Site *site, uint64_t bias, StackCopy *stack, Registers *registers)
{
    static unw_addr_space_t space;
    static void *context;
    if (!space) {
        unw_accessors_t accessors = _UPT_accessors;
        accessors.find_proc_info = find_proc_info;
        accessors.get_dyn_info_list_addr = no_dynamic_info;
        accessors.access_mem = access_mem;
        accessors.access_reg = access_reg;
        space = unw_create_addr_space(&accessors, 0);
        unw_set_caching_policy(space, UNW_CACHE_NONE);
        context = _UPT_create(0);
    }
    const Abi *abi = site->image->abi;
    if (abi != &abi_native || !site->function.fde)
        return false;

    Step current = {site, bias, stack, registers, false};
    step = &current;
    unw_cursor_t cursor;
    Registers caller = {};
    if (unw_init_remote(&cursor, space, context) == 0 && unw_step(&cursor) > 0 && !current.failed) {
        RegisterSet wanted = abi->callee_saved | REGISTER_BIT(abi->sp);
        unw_word_t value = 0;
        if (unw_get_reg(&cursor, UNW_REG_IP, &value) == 0)
            registers_set(&caller, abi->pc, plain_code_address(value));
        for (int number = 0; number < REGISTER_COUNT; number++) {
            if ((wanted >> number & 1) && unw_get_reg(&cursor, number, &value) == 0)
                registers_set(&caller, (unsigned)number, value);
        }
    }
    step = nullptr;
    *registers = caller;
    return registers_know(&caller, abi->sp) && registers_know(&caller, abi->pc);
}
