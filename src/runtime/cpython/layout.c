#include "runtime/cpython/layout.h"

static const PythonLayout layouts[] = {
    {.minor = 11,
     .runtime = {.interpreters = 40, .gil = 360},
     .interpreter = {.next = 0, .threads = 16, .modules = 888},
     .state = {.current = 56, .ident = 152, .native_id = 160, .chunk = 296, .top = 304},
     .cframe = {.frame = 8, .previous = 16},
     .frame = {.code = 32, .previous = 48, .owner = 69, .is_entry = 68},
     .code = {.first_line = 72, .first_traceable = 168, .instructions = 184},
     .ascii_text = 48,
     .compact_text = 72,
     .shared_keys = 872,
     .before_with = 53},
    {.minor = 12,
     .runtime = {.interpreters = 40},
     .interpreter = {.next = 0, .threads = 72, .modules = 944, .gil = 384},
     .state = {.current = 56, .ident = 136, .native_id = 144, .chunk = 232, .top = 240},
     .cframe = {.frame = 0, .previous = 8},
     .frame = {.code = 0, .previous = 8, .owner = 70},
     .code = {.first_line = 68, .first_traceable = 176, .instructions = 192, .frame_words = 76},
     .ascii_text = 40,
     .compact_text = 56,
     .shared_keys = 880,
     .before_with = 53},
    {.minor = 13,
     .runtime = {.interpreters = 632},
     .interpreter = {.next = 7264, .threads = 7344, .modules = 7656, .gil = 16},
     .state = {.current = 72, .ident = 152, .native_id = 160, .chunk = 232, .top = 240},
     .frame = {.code = 0, .previous = 8, .owner = 70},
     .code = {.first_line = 68, .first_traceable = 184, .instructions = 200, .frame_words = 76},
     .ascii_text = 40,
     .compact_text = 56,
     .shared_keys = 880,
     .dict_values = 8,
     .before_with = 2},
};

/* From the file, since the loader may not have mapped the data yet. */
static uint64_t initial_word(const Region *region, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = elf_bytes_at(region->image->elf, address - region->bias, &size);
    return bytes && size >= sizeof(uint64_t) ? word_at(bytes, 0) : 0;
}

/* From 3.13 on, _PyRuntime starts with the offsets that the build really has. */
static bool agrees_with_debug_offsets(const Region *region, uint64_t runtime,
                                      const PythonLayout *layout)
{
    enum { FREE_THREADED = 16, THREADS = 72, MODULES = 88, GIL = 112, ID = 200, CHUNK = 208 };
    const unsigned expected[][2] = {{FREE_THREADED, 0},
                                    {THREADS, layout->interpreter.threads},
                                    {MODULES, layout->interpreter.modules},
                                    {GIL, layout->interpreter.gil},
                                    {ID, layout->state.native_id},
                                    {CHUNK, layout->state.chunk}};
    for (size_t i = 0; layout->minor >= 13 && i < G_N_ELEMENTS(expected); i++)
        if (initial_word(region, runtime + expected[i][0]) != expected[i][1])
            return false;
    return true;
}

static bool examine(Python *python, const Region *region, char **refusal)
{
    enum { ANY, EVALUATOR, RUNTIME, VERSION, DEBUG, FREE_THREADED, COUNT, FINAL_RELEASE = 0xf0 };
    static const char *const names[] = {
        "PyEval_EvalCode",      "_PyEval_EvalFrameDefault", "_PyRuntime", "Py_Version",
        "_Py_NegativeRefcount", "_Py_DecRefShared",         nullptr};
    Range symbols[COUNT];
    host_find_symbols(region, names, symbols);
    if (!symbols[ANY].start)
        return false;
    uint32_t version =
        symbols[VERSION].start ? (uint32_t)initial_word(region, symbols[VERSION].start) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (version >> 16 == (3U << 8 | (unsigned)layouts[i].minor))
            python->layout = &layouts[i];
    python->image = region->image;
    python->runtime = symbols[RUNTIME].start;
    python->evaluator = symbols[EVALUATOR];
    const char *fault = !python->layout                     ? "is not one of 3.11 to 3.13"
                        : (version & 0xff) != FINAL_RELEASE ? "is a pre-release"
                        : region->image->abi != &abi_native ? "is a 32-bit build"
                        : symbols[DEBUG].start              ? "is a debug build"
                        : symbols[FREE_THREADED].start      ? "is a free-threaded build"
                        : !python->runtime || !python->evaluator.start ||
                                !agrees_with_debug_offsets(region, python->runtime, python->layout)
                            ? "is laid out in an unknown way"
                            : nullptr;
    if (fault)
        *refusal = g_strdup_printf("the Python in %s %s, so only its native frames are shown",
                                   region->image->path, fault);
    return !fault;
}

bool python_find(Python *python, const RuntimeHost *host, const Maps *maps, char **refusal)
{
    static const char *const files[] = {"python*", "libpython?.*.so*"};
    for (size_t i = 0; i < G_N_ELEMENTS(files) && !*refusal; i++) {
        Region region;
        *python = (Python){host};
        if (host_find_image(host, maps, files[i], &region) && examine(python, &region, refusal))
            return true;
    }
    return false;
}
