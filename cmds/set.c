#include "base/text.h"
#include "shell/call.h"
#include "source/text.h"

enum { FORMAT, DEBUG_PATH, SOURCE_MAP };
static const char *const names[] = {"format", "debug-path", "source-map", nullptr};

static bool show(Call *call, int only, GError **error)
{
    static const Column columns[] = {{"name", "name", COLUMN_TEXT},
                                     {"value", "value", COLUMN_TEXT}};
    g_autofree char *map = g_strjoinv(" ", (char **)call->shell->source_map->pdata);
    const char *values[] = {format_names[call->shell->format], call->session->settings.debug_path,
                            *map ? map : nullptr};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (int i = 0; names[i]; i++)
        if (only < 0 || only == i)
            TABLE_ADD(table, WORDS(names[i]), WORDS(values[i]));
    return call_show(call, table, error);
}

static bool add_mapping(GPtrArray *map, const char *mapping, GError **error)
{
    if (*mapping && !source_mapping_check(mapping, error))
        return false;
    if (*mapping)
        g_ptr_array_insert(map, 0, g_strdup(mapping));
    else
        g_ptr_array_set_size(map, 0);
    return true;
}

static bool run(Call *call, GError **error)
{
    int setting = -1, format = 0;
    if (call->operands[0] && !text_choose(call->operands[0], names, "setting", &setting, error))
        return false;
    if (call->operand_count < 2)
        return show(call, setting, error);
    if (!call_refuse_options(call, LIST("format"), "changing a setting", error))
        return false;
    if (setting == SOURCE_MAP)
        return add_mapping(call->shell->source_map, call->operands[1], error);
    if (setting == FORMAT) {
        if (!text_choose(call->operands[1], format_names, "format", &format, error))
            return false;
        call->shell->format = (Format)format;
        return true;
    }
    g_free(call->session->settings.debug_path);
    call->session->settings.debug_path = g_strdup(call->operands[1]);
    return session_apply_settings(call->session, error);
}

const Command command_set = {
    .name = "set",
    .group = "Shell",
    .operands = "[NAME [VALUE]]",
    .summary = "show or change a setting",
    .details = "\n\n"
               "  format      text, json or csv, for tables that are given no --format\n"
               "  debug-path  folders of debug files, with colons between; set it before\n"
               "              collecting, or use `symbolize` afterwards\n"
               "  source-map  FROM=TO: sources that were under FROM are under TO. Each use adds\n"
               "              one, which is tried first; '' removes all",
    .examples = LIST("set format json", "set debug-path /srv/symbols", "set source-map /build=."),
    .shared = TAKES_FORMAT,
    .max_operands = 2,
    .words = names,
    .completion = COMPLETE_FILES,
    .run = run,
};
