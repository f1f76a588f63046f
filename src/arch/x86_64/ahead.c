/* code_shape_ahead: follows the paths from an instruction until one shows where the frame is. */
#include "arch/x86_64/decode.h"

#include <glib.h>

enum { MAX_STEPS = 3000, MAX_OFFSET = 1 << 24, MAX_INSTRUCTION_SIZE = 15, WORD = 8 };

/* A register's value, in terms of what sp or fp held at the start. */
typedef struct {
    enum { FROM_NOTHING, FROM_SP, FROM_FP } base;
    int32_t offset;
} Value;

typedef struct {
    uint64_t address;
    Value sp, fp;
    bool has_pushed_fp, has_popped_fp;
    int32_t pushed_at, popped_at; /* from the first sp */
    bool has_called;
    uint64_t first_callee;    /* if that call was direct and came before sp had moved */
    bool after_indirect_call; /* the instruction before */
    bool after_sum;           /* likewise: it added two registers, as a jump table's code does */
} Path;

typedef struct {
    CodeSource source;
    void *data;
    Code code;
    GHashTable *seen;
    GArray *paths, *later; /* of Path; those past a call wait, since it may never return */
    Outlook outlook;
    FrameShape shape;
    uint64_t first_callee;
} Search;

static const cs_insn *fetch(Search *search, uint64_t address, csh *handle)
{
    Code *code = &search->code;
    if (address < code->address || address - code->address + MAX_INSTRUCTION_SIZE > code->size)
        *code = search->source(search->data, address);
    const cs_insn *instruction = decode_instruction(&abi_native, *code, address, handle);
    /* Zeros decode too, but are padding or data. */
    return instruction && (instruction->size != 2 || instruction->bytes[0]) ? instruction : nullptr;
}

static Value moved(Value value, int64_t by)
{
    return by > -MAX_OFFSET && by < MAX_OFFSET && ABS(value.offset) < MAX_OFFSET
               ? (Value){value.base, value.offset + (int32_t)by}
               : (Value){};
}

static bool has_first_fp(const Path *path)
{
    return path->fp.base == FROM_FP && !path->fp.offset;
}

/* The return address is at `offset` from the first sp. */
static void conclude(Search *search, const Path *path, int32_t offset, Outlook outlook)
{
    if (path->sp.base != FROM_SP || offset < 0 || outlook <= search->outlook ||
        (path->has_popped_fp ? path->popped_at >= offset : !has_first_fp(path)))
        return;
    search->outlook = outlook;
    search->shape = (FrameShape){
        .sp_depth = offset + WORD,
        .fp_saved_at = path->has_popped_fp ? offset + WORD - path->popped_at : 0,
    };
}

/* False where the path has shown all that it can. */
static bool pop_fp(Search *search, Path *path)
{
    int32_t at = path->sp.offset;
    if (path->sp.base == FROM_FP && at >= 0) {
        search->outlook = OUTLOOK_SURE;
        search->shape = (FrameShape){
            .sp_slack = SLACK_UNBOUNDED, .fp_depth = at + 2 * WORD, .fp_saved_at = 2 * WORD};
        search->first_callee = path->first_callee;
        return false;
    }
    if (path->has_pushed_fp && path->pushed_at == at) {
        path->has_pushed_fp = false;
        path->fp = (Value){FROM_FP};
        return path->sp.base == FROM_SP;
    }
    path->has_popped_fp = true;
    path->popped_at = at;
    path->fp = (Value){};
    return path->sp.base == FROM_SP && at >= 0;
}

/* mov %rsp, %rbp. The push before it may be behind us. */
static void build_frame(Search *search, Path *path)
{
    if (!path->has_pushed_fp && !path->has_popped_fp && !path->sp.offset)
        path->has_popped_fp = true;
    else if (!path->has_pushed_fp || path->pushed_at != path->sp.offset)
        return;
    if (!path->has_called)
        conclude(search, path, path->sp.offset + WORD, OUTLOOK_SURE);
}

static bool execute(Search *search, const cs_insn *instruction, Path *path)
{
    const cs_x86_op *first = operand(instruction, 0);
    unsigned id = instruction->id, to = register_of(first);
    int64_t offset = 0;
    if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ) {
        path->sp = moved(path->sp, -WORD);
        if (is_fp(to) && !path->has_pushed_fp && (has_first_fp(path) || path->has_popped_fp)) {
            path->has_pushed_fp = true;
            path->pushed_at = path->sp.offset;
        }
    } else if (id == X86_INS_POP || id == X86_INS_POPFQ || id == X86_INS_LEAVE) {
        path->sp = id == X86_INS_LEAVE ? path->fp : path->sp;
        if ((id == X86_INS_LEAVE || is_fp(to)) && !pop_fp(search, path))
            return false;
        path->sp = is_sp(to) ? (Value){} : moved(path->sp, WORD);
    } else if ((is_sp(to) || is_fp(to)) && first->access & CS_AC_WRITE && id != X86_INS_CMP &&
               id != X86_INS_TEST) {
        unsigned from = linear_source(instruction, &offset);
        if (is_fp(to) && is_sp(from) && !offset) {
            build_frame(search, path);
            return false;
        }
        *(is_sp(to) ? &path->sp : &path->fp) = moved(is_sp(from)   ? path->sp
                                                     : is_fp(from) ? path->fp
                                                                   : (Value){},
                                                     offset);
    }
    return true;
}

static void pass_call(Search *search, const cs_x86_op *target, Path path)
{
    bool is_direct = target->type == X86_OP_IMM;
    /* V8 ends a function with a row of calls that deoptimise it, and then with data. */
    if (path.after_indirect_call && target->type == X86_OP_MEM)
        return;
    if (is_direct && !path.has_called && !path.sp.offset)
        path.first_callee = (uint64_t)target->imm;
    path.has_called = true;
    path.after_indirect_call = target->type == X86_OP_MEM && target->mem.base == X86_REG_R13;
    g_array_append_val(search->later, path);
}

static void follow(Search *search, Path path)
{
    while (g_hash_table_size(search->seen) < MAX_STEPS &&
           g_hash_table_add(search->seen, GSIZE_TO_POINTER(path.address))) {
        csh handle = 0;
        const cs_insn *instruction = fetch(search, path.address, &handle);
        unsigned id = instruction ? instruction->id : X86_INS_INVALID;
        if (!id || id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
            return;
        const cs_x86_op *first = operand(instruction, 0);
        path.address += instruction->size;
        if (id == X86_INS_CALL) {
            pass_call(search, first, path);
            return;
        }
        if (id == X86_INS_RET) {
            conclude(search, &path, path.sp.offset,
                     path.has_called && !path.has_popped_fp ? OUTLOOK_LIKELY : OUTLOOK_SURE);
            return;
        }
        if (cs_insn_group(handle, instruction, CS_GRP_JUMP) && first->type == X86_OP_IMM) {
            Path taken = path;
            taken.address = (uint64_t)first->imm;
            g_array_append_val(search->paths, taken);
        } else if (id == X86_INS_JMP && !path.after_sum &&
                   (first->type != X86_OP_MEM || first->mem.index == X86_REG_INVALID) &&
                   (!path.has_called || path.has_popped_fp)) {
            conclude(search, &path, path.sp.offset, OUTLOOK_LIKELY);
        }
        if (id == X86_INS_JMP || !execute(search, instruction, &path))
            return;
        path.after_indirect_call = false;
        path.after_sum = id == X86_INS_ADD && register_of(operand(instruction, 1));
    }
}

static Search search_from(CodeSource source, void *data, uint64_t pc)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(Path));
    g_autoptr(GArray) later = g_array_new(FALSE, FALSE, sizeof(Path));
    Search search = {source, data, .seen = seen, .paths = paths, .later = later};
    follow(&search, (Path){pc, {FROM_SP}, {FROM_FP}});
    for (guint next = 0, next_later = 0; search.outlook != OUTLOOK_SURE;) {
        if (next < paths->len)
            follow(&search, g_array_index(paths, Path, next++));
        else if (next_later < later->len)
            follow(&search, g_array_index(later, Path, next_later++));
        else
            break;
    }
    return search;
}

Outlook code_shape_ahead(CodeSource source, void *data, uint64_t pc, FrameShape *shape)
{
    Search search = search_from(source, data, pc);
    *shape = search.shape;
    if (search.first_callee) {
        /* V8's baseline code has its frame built by a call, which pops its own return address. */
        Search callee = search_from(source, data, search.first_callee);
        if (callee.outlook && callee.shape.sp_depth == 2 * WORD && !callee.shape.fp_saved_at)
            *shape = (FrameShape){.sp_depth = WORD};
    }
    return search.outlook;
}
