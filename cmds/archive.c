#include "archive/pack.h"
#include "archive/redact.h"
#include "base/notice.h"
#include "shell/origins.h"
#include "store/file.h"
#include "store/output_file.h"

#include <errno.h>

static bool reveal(Call *call, GError **error)
{
    const char *path = call->operands[0];
    if (g_hash_table_size(call->options) > 1 || call->program)
        return fail_usage(error, "usage: archive --reveal KEY [TEXTFILE]");
    g_autoptr(Pseudonyms) key = pseudonyms_read(option_value(call, "reveal"), error);
    if (!key)
        return false;
    bool is_stdin = !path || g_str_equal(path, "-");
    FILE *in = is_stdin ? stdin : fopen(path, "re");
    if (!in)
        return fail(error, "cannot open %s: %s", path, g_strerror(errno));
    bool done =
        output_check_input(fileno(in), error) && pseudonyms_reveal(key, in, call->out, error);
    if (!is_stdin)
        fclose(in);
    return done;
}

/* The experiment that the call means. */
static const char *find_experiment(Call *call, GError **error)
{
    if (call->operands[0])
        return call_refuse_collection(call, "a FILE operand", error) ? call->operands[0] : nullptr;
    return call_open_source(call, COLLECT_USUAL, error) &&
                   session_check_single_experiment(call->session, "archive", error)
               ? call->session->paths[0]
               : nullptr;
}

static bool pack(Call *call, const char *from, OutputFile *copy, GError **error)
{
    const char *draft = output_file_get_temporary_path(copy);
    if (!experiment_copy(from, draft, error))
        return false;
    g_autoptr(Profile) profile =
        query_run((char *[]){(char *)from, nullptr}, &(Filter){}, QUERY_STACKS, error);
    g_autoptr(Origins) origins =
        profile ? call_origins(call, profile, !call->operands[0], error) : nullptr;
    if (!origins || !archive_pack(origins, draft, error) || !output_file_commit(copy, error))
        return false;
    notice("the experiment is in %s", option_value(call, "output") ?: from);
    return true;
}

static bool redact(Call *call, OutputFile *copy, GError **error)
{
    const char *to = option_value(call, "output");
    g_autofree char *key_path =
        g_strdup(option_value(call, "key")) ?: g_strconcat(to, ".key", nullptr);
    g_autoptr(OutputFile) key_file = output_file_open(key_path, 0, error);
    const char *from = key_file ? find_experiment(call, error) : nullptr;
    g_autoptr(Pseudonyms) key = pseudonyms_new();
    if (!from || !archive_redact(from, output_file_get_temporary_path(copy), key, error))
        return false;
    pseudonyms_write(key, output_file_get_stream(key_file));
    if (!output_file_commit(key_file, error))
        return false;
    if (!output_file_commit(copy, error)) {
        unlink(key_path);
        return false;
    }
    notice("the redacted copy is in %s. Keep %s to yourself: `archive --reveal %s` puts the names "
           "back into a reply",
           to, key_path, key_path);
    return true;
}

static bool run(Call *call, GError **error)
{
    if (option_value(call, "reveal"))
        return reveal(call, error);
    const char *to = option_value(call, "output");
    bool redacts = option_value(call, "redact") != nullptr;
    if (!to && (redacts || option_value(call, "pid") || call->program))
        return fail_usage(error, "give -o FILE, for the new experiment");
    if (!redacts && option_value(call, "key"))
        return fail_usage(error, "--key goes with --redact");
    if (redacts && !call_refuse_options(call, LIST("source-map"), "--redact", error))
        return false;
    if (redacts && !option_value(call, "pid") && !call->program &&
        !call_refuse_options(call, LIST("debug-path"), "--redact of a saved experiment", error))
        return false;
    /* Before collecting, so that a refusal costs no recording. */
    g_autoptr(OutputFile) copy = nullptr;
    if (!call_check_origins(call, error) ||
        (to && !(copy = output_file_open(to, OUTPUT_EXPERIMENT, error))))
        return false;
    if (redacts)
        return redact(call, copy, error);
    const char *from = find_experiment(call, error);
    /* Always on a copy, so that an interruption costs nothing. */
    if (!from ||
        (!copy && !(copy = output_file_open(from, OUTPUT_EXPERIMENT | OUTPUT_REPLACE, error))) ||
        !pack(call, from, copy, error))
        return false;
    /* Else the file that dwell named could be dropped later, archive and all. */
    if (!to && !call->operands[0])
        call->session->is_numbered = false;
    return true;
}

const Command command_archive = {
    .name = "archive",
    .group = "Experiments",
    .operands = "[FILE]",
    .summary = "add sources and code to an experiment, or make a copy with no names",
    .details = "It adds what `annotate` and `disasm` need, so that they work anywhere. With "
               "--redact it instead makes a copy that has pseudonyms for all names, paths, hosts "
               "and peers, and a key that only you can read. With --reveal, FILE or the standard "
               "input is any text, and is printed with the real names.",
    .examples = LIST("archive test.1.dwell -o whole.dwell",
                     "archive test.1.dwell --redact -o out.dwell; functions -e out.dwell > reply; "
                     "archive --reveal out.dwell.key reply"),
    .shared = TAKES_SOURCE | TAKES_SAVED,
    .options = OPTIONS({"output", 'o', "FILE", "write a new file, and leave this one as it is"},
                       {"redact", 0, nullptr, "make a copy that is fit to leave the company"},
                       {"key", 0, "FILE", "where its key goes; the copy's name and .key"},
                       {"reveal", 0, "KEY", "translate the pseudonyms in a text"}, ORIGIN_OPTIONS),
    .max_operands = 1,
    .completion = COMPLETE_FILES,
    .run = run,
};
