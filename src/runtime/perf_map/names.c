#include "runtime/perf_map/names.h"

#include <stdlib.h>

/* V8 counts a line's address from the start of the ELF file that `perf inject` would make. */
enum { V8_LINE_BIAS = 0x40 };

typedef enum { V8_SCRIPT, V8_OTHER, DOTNET, FORM_COUNT } Form;

/* The groups are the function, the file and the line. Names and paths may both hold spaces. */
#define V8_KIND "^(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):(?:[~^+*]'?)?"
static const char *const patterns[FORM_COUNT] = {
    [V8_SCRIPT] = V8_KIND "(.*?) ((?:/|[a-z]+:).*?|\\S*?):(\\d{1,9})(?::\\d+)?$",
    [V8_OTHER] = V8_KIND "(.*?)(?:-liftoff|-turbofan)? ?$",
    [DOTNET] = "^.*? \\[[\\w.-]+\\] ([^ ]+::[^(]+)\\(.*\\)(?:\\[\\w+\\])?$",
};

static Form match_form(const char *name, GMatchInfo **match)
{
    static GRegex *compiled[FORM_COUNT];
    Form form = 0;
    for (; form < FORM_COUNT; form++) {
        compiled[form] = compiled[form] ?: g_regex_new(patterns[form], G_REGEX_RAW, 0, nullptr);
        if (g_regex_match(compiled[form], name, 0, match))
            break;
        g_clear_pointer(match, g_match_info_unref);
    }
    return form;
}

Location jit_name_parse(const char *name)
{
    g_autoptr(GMatchInfo) match = nullptr;
    Form form = match_form(name, &match);
    Location location = {match ? g_match_info_fetch(match, 1) : g_strdup(name)};
    if (form == V8_SCRIPT) {
        g_autofree char *file = g_match_info_fetch(match, 2), *line = g_match_info_fetch(match, 3);
        location.file = g_filename_from_uri(file, nullptr, nullptr) ?: g_strdup(file);
        location.line = (int)strtol(line, nullptr, 10);
    }
    if (!*location.function) {
        /* Only its place tells one from another. */
        g_autofree char *base = location.file ? g_path_get_basename(location.file) : nullptr;
        g_free(location.function);
        location.function = base ? g_strdup_printf("(anonymous %s:%d)", base, location.line)
                                 : g_strdup("(anonymous)");
    }
    return location;
}

static Site *make_site(const RuntimeHost *host, const JitFunction *function, const JitLine *line)
{
    Location location = jit_name_parse(function->name);
    g_autofree char *name = location.function, *file = location.file;
    /* A line in another file is that of an inlined function, whose name is not given. */
    if (line && (!file || g_str_has_suffix(line->file, file)))
        location = (Location){name, file ?: (char *)line->file, line->line};
    return host_frame(host, "[jit]", &location, 1);
}

Site *jit_function_site(const RuntimeHost *host, JitFunction *function, uint64_t address,
                        bool is_v8)
{
    uint64_t offset = address - function->range.start + (is_v8 ? V8_LINE_BIAS : 0);
    JitLine *line = function->lines ? ranges_floor(function->lines->lines, offset) : nullptr;
    Site **site = line ? &line->site : &function->site;
    return *site = *site ?: make_site(host, function, line);
}
