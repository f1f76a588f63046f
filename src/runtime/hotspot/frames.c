#include "runtime/hotspot/frames.h"

#include <string.h>

enum { WORD = 8, MAX_STUB_FRAME = 4096 };

/*
 * An interpreter frame, in words from its frame pointer. Java 9 has added one above the last two.
 */
enum {
    RETURN_ADDRESS = 1,
    CALLER_SP = -1,
    LAST_SP = -2,
    METHOD = -3,
    BYTECODE = -8,
    FIXED_WORDS = 9
};

typedef struct {
    CodeCache *cache;
    const RuntimeThread *thread;
    ForeignStep *step;
    uint64_t sp, fp; /* the second is 0 if it is not known */
} Stepper;

static uint64_t word_at(const Stepper *stepper, uint64_t base, int64_t index)
{
    uint64_t word = 0;
    return stack_copy_read(stepper->thread->stack, base + (uint64_t)(index * WORD), WORD, &word)
               ? word
               : 0;
}

static uint64_t register_value(const Stepper *stepper, unsigned number)
{
    return registers_know(stepper->step->registers, number)
               ? stepper->step->registers->value[number]
               : 0;
}

static void set_caller(const Stepper *stepper, uint64_t pc, uint64_t sp, uint64_t fp)
{
    Registers *caller = &stepper->step->caller;
    if (!pc || !sp)
        return;
    registers_set(caller, abi_native.pc, pc);
    registers_set(caller, abi_native.sp, sp);
    if (fp)
        registers_set(caller, abi_native.fp, fp);
}

static void step_by_shape(const Stepper *stepper, FrameShape shape)
{
    uint64_t top = stepper->sp + (uint64_t)shape.sp_depth;
    set_caller(stepper, word_at(stepper, top, -1), top,
               shape.fp_saved_at ? word_at(stepper, top, -shape.fp_saved_at / WORD) : stepper->fp);
}

static void step_by_fp(const Stepper *stepper, uint64_t caller_sp)
{
    set_caller(stepper, word_at(stepper, stepper->fp, RETURN_ADDRESS), caller_sp,
               word_at(stepper, stepper->fp, 0));
}

static Spot spot_at(const Stepper *stepper, uint64_t pc, bool is_caller)
{
    CodeCache *cache = stepper->cache;
    return code_cache_contains(cache, pc) && !range_contains(cache->interpreter, pc)
               ? code_cache_find(cache, pc, is_caller, stepper->thread->taken_ns)
               : (Spot){};
}

static bool returns_to_java(const Stepper *stepper, uint64_t pc)
{
    SpotKind kind = spot_at(stepper, pc, true).kind;
    return kind == SPOT_COMPILED || kind == SPOT_DEOPTIMIZED ||
           pc == stepper->cache->call_stub_return ||
           range_contains(stepper->cache->interpreter, pc);
}

static Site *interpreted_frame(const Stepper *stepper, JavaMethod *method, uint64_t bytecode)
{
    const JvmLayout *layout = stepper->cache->classes->layout;
    int line = range_contains(method->code, bytecode)
                   ? method_line(layout, method, (int64_t)(bytecode - method->code.start))
                   : 0;
    Site *site = g_hash_table_lookup(method->frames, GINT_TO_POINTER(line));
    if (!site) {
        site = java_frame(layout->host, &(Location){method->function, method->file, line}, 1);
        g_hash_table_insert(method->frames, GINT_TO_POINTER(line), site);
    }
    return site;
}

/*
 * On the way into a method and out of it, the frame pointer may be that of a frame far above. Such
 * a frame is in a call, and has noted its sp; the running one has not.
 */
static bool has_own_frame(const Stepper *stepper)
{
    uint64_t last_sp = word_at(stepper, stepper->fp, LAST_SP);
    /* From Java 22 on, it is in words from the frame pointer. */
    last_sp = (int64_t)last_sp < 0 ? stepper->fp + last_sp * WORD : last_sp;
    return stepper->fp - stepper->sp >= (FIXED_WORDS - 1) * WORD &&
           stepper->fp - stepper->sp < 1 << 20 && (!last_sp || stepper->sp + WORD >= last_sp);
}

/* The method is in a register, and its frame is not yet all there. */
static void step_entering(const Stepper *stepper)
{
    Classes *classes = stepper->cache->classes;
    JavaMethod *method = classes_try_method(classes, register_value(stepper, JVM_METHOD_REGISTER));
    stepper->step->site = method ? interpreted_frame(stepper, method, 0)
                                 : stub_frame(classes->layout->host, "Interpreter");
    uint64_t caller_sp = register_value(stepper, JVM_BYTECODE_REGISTER),
             top = word_at(stepper, stepper->sp, 0);
    bool has_caller_sp = caller_sp - stepper->sp < 1 << 20;
    if (stepper->fp - stepper->sp < FIXED_WORDS * WORD &&
        returns_to_java(stepper, word_at(stepper, stepper->fp, RETURN_ADDRESS)))
        step_by_fp(stepper, stepper->fp > stepper->sp ? word_at(stepper, stepper->fp, CALLER_SP)
                                                      : caller_sp);
    else if (has_caller_sp && returns_to_java(stepper, top))
        set_caller(stepper, top, caller_sp, stepper->fp);
    else if (has_caller_sp && returns_to_java(stepper, register_value(stepper, JVM_SPARE_REGISTER)))
        set_caller(stepper, register_value(stepper, JVM_SPARE_REGISTER), caller_sp, stepper->fp);
}

static void step_interpreted(const Stepper *stepper)
{
    Classes *classes = stepper->cache->classes;
    bool is_running = !stepper->step->is_caller;
    JavaMethod *method = stepper->fp > stepper->sp && (!is_running || has_own_frame(stepper))
                             ? classes_find_method(classes, word_at(stepper, stepper->fp, METHOD))
                             : nullptr;
    if (!method) {
        if (is_running)
            step_entering(stepper);
        return;
    }
    uint64_t bytecode = register_value(stepper, JVM_BYTECODE_REGISTER);
    if (!is_running || !range_contains(method->code, bytecode))
        bytecode = word_at(stepper, stepper->fp, BYTECODE + (classes->layout->release < 9));
    stepper->step->site = interpreted_frame(stepper, method, bytecode);
    step_by_fp(stepper, word_at(stepper, stepper->fp, CALLER_SP));
}

static bool calls_into(const Stepper *stepper, uint64_t return_address, const Spot *stub)
{
    return range_contains(stub->blob, spot_at(stepper, return_address, true).call_target);
}

/* One stub pushes a word before its frame pointer. */
static void step_framed_stub(const Stepper *stepper, const Spot *spot)
{
    uint64_t fp = stepper->fp, pc = word_at(stepper, fp, RETURN_ADDRESS),
             after = word_at(stepper, fp, RETURN_ADDRESS + 1);
    CodeCache *cache = stepper->cache;
    if (pc == UINT64_MAX && returns_to_java(stepper, after))
        set_caller(stepper, after, fp + 3 * WORD, word_at(stepper, fp, 0));
    /* While it runs, the frame pointer may still be that of an interpreter frame further up. */
    else if (stepper->step->is_caller || calls_into(stepper, pc, spot) ||
             (range_contains(cache->interpreter, pc) &&
              !classes_try_method(cache->classes, word_at(stepper, fp, METHOD))))
        step_by_fp(stepper, fp + 2 * WORD);
}

/* Some stubs have a frame and some have none, and the JVM does not say which. */
static void step_running_stub(const Stepper *stepper, const Spot *spot)
{
    const char *name = g_array_index(spot->site->names, Location, 0).function;
    bool is_passage = strstr(name, "vtable") || strstr(name, "dapters") ||
                      strstr(name, "InlineCache") || strstr(name, "jni_fast");
    int most_pushed =
        strstr(name, "slow_subtype_check") ? 4 : word_at(stepper, stepper->sp, 0) == stepper->fp;
    for (int pushed = 0; pushed <= most_pushed; pushed++) {
        uint64_t word = word_at(stepper, stepper->sp, pushed);
        if (is_passage ? returns_to_java(stepper, word) : calls_into(stepper, word, spot))
            return step_by_shape(stepper, (FrameShape){.sp_depth = (pushed + 1) * WORD});
    }
    if (!is_passage && stepper->fp - stepper->sp < MAX_STUB_FRAME)
        step_framed_stub(stepper, spot);
}

/*
 * The interpreter's new frames are linked first and filled in later. Until then they hold whatever
 * lay on the stack, which is often another method.
 */
static bool may_have_hollow_callers(const Stepper *stepper, const Spot *spot)
{
    return spot->rebuilds_frames &&
           (!stepper->step->is_caller ||
            range_contains(stepper->cache->interpreter,
                           word_at(stepper, stepper->sp, spot->shape.sp_depth / WORD - 1)));
}

void frames_step(CodeCache *cache, const RuntimeThread *thread, uint64_t anchor_fp,
                 ForeignStep *step)
{
    Stepper stepper = {cache, thread, step, step->registers->value[abi_native.sp]};
    uint64_t pc = step->registers->value[abi_native.pc];
    stepper.fp = register_value(&stepper, abi_native.fp);
    if (range_contains(cache->interpreter, pc)) {
        stepper.fp = stepper.fp ?: anchor_fp;
        step_interpreted(&stepper);
        return;
    }
    Spot spot = spot_at(&stepper, pc, step->is_caller);
    if (spot.kind == SPOT_DEOPTIMIZED) {
        Spot original =
            spot_at(&stepper, word_at(&stepper, stepper.sp, spot.original_pc_offset / WORD), true);
        spot = original.blob.start == spot.blob.start ? original : (Spot){};
    }
    step->site = spot.site;
    step->is_interrupted = spot.is_interruption;
    if (!spot.site || may_have_hollow_callers(&stepper, &spot))
        return;
    if (spot.shape.sp_depth)
        step_by_shape(&stepper, spot.shape);
    else if (!step->is_caller)
        step_running_stub(&stepper, &spot);
    else if (stepper.fp >= stepper.sp)
        step_framed_stub(&stepper, &spot);
}
