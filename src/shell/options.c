#include "shell/options.h"

#include "base/text.h"
#include "base/units.h"
#include "session/settings.h"

#include <getopt.h>
#include <string.h>

enum { OPERAND = 1, FIRST_LONG_CODE = 256 };

static const struct {
    SharedOptions group;
    Option option;
} shared_options[] = {
    {TAKES_SOURCE, {"pid", 'p', "PID|NAME", "a running process; may be repeated"}},
    {TAKES_SAVED, {"experiment", 'e', "FILE", "a saved experiment; repeat it to merge several"}},
    {TAKES_SOURCE, {"duration", 'd', "DURATION", "collect for this long: 500ms, 10s, 2min, 1h"}},
    {TAKES_SOURCE, {"rate", 'r', "HZ", "sample exactly this often"}},
    {TAKES_SOURCE, {"budget", 0, "PERCENT", "without -r, slow the target by at most this; 2%"}},
    {TAKES_SOURCE, {"follow", 0, "on|off", "take in child processes too", on_off_words}},
    {TAKES_SOURCE, {"keep", 0, "DURATION", "keep only the latest time, as a flight recorder"}},
    {TAKES_SOURCE, {"limit", 0, "SIZE", "never let the experiment grow past this: 500M, 2G"}},
    {TAKES_SOURCE,
     {"engine", 0, "ENGINE", "auto, ptrace, or perf, which never stops a thread", engine_names}},
    {TAKES_SOURCE, {"events", 0, "EVENT,...", "also sample stacks on these; see `help events`"}},
    {TAKES_SOURCE, {"trace", 0, "FUNCTION,...", "count every call of these, or of `syscalls`"}},
    {TAKES_SOURCE, {"latency", 0, nullptr, "time the calls of those functions too"}},
    {TAKES_SOURCE, {"kernel", 0, nullptr, "add kernel frames"}},
    {TAKES_SOURCE, {"debug-path", 0, "DIR[:DIR]", "also look here for debug files"}},
    {TAKES_OUTPUT, {"output", 'o', "FILE", "write the result to this file"}},
    {TAKES_FORMAT, {"format", 0, "FORMAT", "text, json or csv", format_names}},
    {TAKES_TOP, {"top", 'n', "N", "only the first N rows; 0 for all"}},
    {TAKES_FILTERS, {"thread", 0, "NAME|TID", "only these threads; a name may have wildcards"}},
    {TAKES_FILTERS, {"state", 0, "STATE,...", "only time in these states", state_names}},
    {TAKES_FILTERS, {"syscall", 0, "NAME,...", "only time in these system calls"}},
    {TAKES_FILTERS, {"focus", 0, "REGEX", "only stacks with a function that matches"}},
    {TAKES_FILTERS, {"ignore", 0, "REGEX", "no stacks with a function that matches"}},
    {TAKES_FILTERS, {"from", 0, "TIME", "only from this long after the experiment began"}},
    {TAKES_FILTERS, {"to", 0, "TIME", "only up to this long after it began"}},
    {TAKES_FILTERS, {"phase", 0, "MARK", "only from each mark of this name to the next mark"}},
    {TAKES_FILTERS,
     {"metric", 0, "EVENT", "count this event, `calls` or `syscalls`, in place of time"}},
    {TAKES_FILTERS,
     {"fold", 0, "MODULE,...", "charge time in these libraries, or in `system` ones, to callers"}},
    {TAKES_FILTERS, {"blame", 0, nullptr, "charge a wait for a lock to its holder's stack"}},
};

static gboolean has_same_name(gconstpointer a, gconstpointer b)
{
    return strcmp(((const Option *)a)->name, ((const Option *)b)->name) == 0;
}

GPtrArray *options_of(const Command *command)
{
    GPtrArray *options = g_ptr_array_new();
    for (const Option *own = command->options; own && own->name; own++)
        g_ptr_array_add(options, (gpointer)own);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_options); i++) {
        const Option *shared = &shared_options[i].option;
        if ((command->shared & shared_options[i].group) &&
            !g_ptr_array_find_with_equal_func(options, shared, has_same_name, nullptr))
            g_ptr_array_add(options, (gpointer)shared);
    }
    return options;
}

void option_set(Call *call, const char *name, const char *value)
{
    GPtrArray *values = g_hash_table_lookup(call->options, name);
    if (!values) {
        values = g_ptr_array_new_null_terminated(1, g_free, TRUE);
        g_hash_table_insert(call->options, (gpointer)name, values);
    }
    g_ptr_array_add(values, g_strdup(value));
}

static const Option *find_option(const GPtrArray *options, int code)
{
    if (code >= FIRST_LONG_CODE)
        return options->pdata[code - FIRST_LONG_CODE];
    for (guint i = 0; i < options->len; i++)
        if (((const Option *)options->pdata[i])->letter == code)
            return options->pdata[i];
    return nullptr;
}

/* A repeated option overrides or adds to the earlier one, but neither would suit these. */
static bool add_option(Call *call, const char *name, const char *value, GError **error)
{
    const char *earlier = option_value(call, name);
    bool is_single = IS_AMONG(name, "output", "save-samples", "against", "exec") ||
                     (g_str_equal(name, "phase") && !g_str_equal(call->command->name, "diff"));
    if (is_single && earlier && !g_str_equal(earlier, value))
        return fail_usage(error, "--%s takes one value, but has both '%s' and '%s'", name, earlier,
                          value);
    g_autofree char *joined = earlier && g_str_equal(name, "debug-path")
                                  ? g_strconcat(earlier, ":", value, nullptr)
                                  : nullptr;
    option_set(call, name, joined ?: value);
    return true;
}

static bool read_words(Call *call, char **words, GPtrArray *operands, GError **error)
{
    const Command *command = call->command;
    g_autoptr(GPtrArray) options = options_of(command);
    g_autofree struct option *longs = g_new0(struct option, options->len + 1);
    /* The dash keeps operands in their order, and the colon tells a missing value apart. */
    g_autoptr(GString) letters = g_string_new("-:");
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        longs[i] = (struct option){option->name, option->value != nullptr, nullptr,
                                   FIRST_LONG_CODE + (int)i};
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    int count = (int)g_strv_length(words);
    auto next_option = command->has_one_dash_options ? getopt_long_only : getopt_long;
    optind = 0;
    for (int at = 1, code; (code = next_option(count, words, letters->str, longs, nullptr)) != -1;
         at = optind) {
        if (code == OPERAND && command->has_raw_operands) {
            optind = at;
            break;
        }
        if (code == OPERAND) {
            g_ptr_array_add(operands, g_strdup(optarg));
            continue;
        }
        const Option *option = find_option(options, code == ':' ? optopt : code);
        /* An abbreviation would break as soon as another option began the same way. */
        if (!option || (code >= FIRST_LONG_CODE &&
                        strcspn(words[at] + strspn(words[at], "-"), "=") != strlen(option->name)))
            return fail_usage(error, "%s has no option '%s'; `help %s` lists its options",
                              command->name, words[at], command->name);
        if (code == ':')
            return fail_usage(error, "%s needs a value: %s", words[at], option->value);
        if (!add_option(call, option->name, option->value ? optarg : "", error))
            return false;
    }
    if (!(command->shared & TAKES_SOURCE)) {
        for (; optind < count; optind++)
            g_ptr_array_add(operands, g_strdup(words[optind]));
    } else if (optind < count) {
        call->program = g_strdupv(words + optind);
    }
    return true;
}

bool options_parse(Call *call, char **words, GError **error)
{
    const Command *command = call->command;
    call->options =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_ptr_array_unref);
    GPtrArray *operands = g_ptr_array_new_null_terminated(1, nullptr, TRUE);
    bool understood = read_words(call, words, operands, error);
    /* As in `summary slow.dwell`, and `lines -e *.dwell`. */
    while ((command->shared & TAKES_SOURCE) && operands->len > command->max_operands &&
           g_str_has_suffix(operands->pdata[command->max_operands], ".dwell")) {
        g_autofree char *path = g_ptr_array_steal_index(operands, command->max_operands);
        option_set(call, "experiment", path);
    }
    call->operand_count = operands->len;
    call->operands = (char **)g_ptr_array_free(operands, FALSE);
    if (!understood)
        return false;
    if (call->operand_count > command->max_operands)
        return fail_usage(error, "%s does not expect '%s'; usage: %s %s", command->name,
                          call->operands[command->max_operands], command->name,
                          command->operands ?: "[OPTIONS]");
    return call->operand_count >= command->min_operands ||
           fail_usage(error, "usage: %s %s", command->name, command->operands);
}

void options_clear(Call *call)
{
    g_clear_pointer(&call->options, g_hash_table_unref);
    g_clear_pointer(&call->operands, g_strfreev);
    g_clear_pointer(&call->program, g_strfreev);
}

char **option_values(const Call *call, const char *name)
{
    const GPtrArray *values = g_hash_table_lookup(call->options, name);
    return values ? (char **)values->pdata : nullptr;
}

const char *option_value(const Call *call, const char *name)
{
    char **values = option_values(call, name);
    return values ? values[g_strv_length(values) - 1] : nullptr;
}

bool option_integer(const Call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                    GError **error)
{
    const char *text = option_value(call, name);
    g_autofree char *what = g_strconcat("--", name, nullptr);
    return !text || integer_parse(text, min, max, what, value, error);
}

bool option_duration(const Call *call, const char *name, int64_t *ns, GError **error)
{
    const char *text = option_value(call, name);
    return !text || duration_parse(text, ns, error);
}

bool option_choice(const Call *call, const char *name, const char *const *choices, int *index,
                   GError **error)
{
    const char *text = option_value(call, name);
    g_autofree char *what = g_strconcat("--", name, nullptr);
    return !text || text_choose(text, choices, what, index, error);
}
