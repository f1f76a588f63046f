#include "shell/complete.h"

#include "base/text.h"
#include "proc/process.h"
#include "proc/task.h"
#include "shell/options.h"

#include <string.h>

/* Names are the target's data: one that is not printable is not offered. */
static void offer(GPtrArray *found, const char *word, const char *name)
{
    g_autofree char *safe = text_printable(name);
    if (g_str_has_prefix(name, word) && strcmp(safe, name) == 0)
        g_ptr_array_add(found, g_strdup(name));
}

static void offer_all(GPtrArray *found, const char *word, const char *const *names)
{
    for (; names && *names; names++)
        offer(found, word, *names);
}

static void offer_commands(GPtrArray *found, const char *word, const Shell *shell)
{
    for (const Command *const *command = shell->commands; *command; command++)
        offer(found, word, (*command)->name);
    g_autofree gpointer *aliases = g_hash_table_get_keys_as_array(shell->aliases, nullptr);
    offer_all(found, word, (const char *const *)aliases);
}

static void offer_processes(GPtrArray *found, const char *word)
{
    g_autoptr(GArray) pids = process_list();
    for (guint i = 0; i < pids->len; i++) {
        TaskStat stat;
        if (task_read_stat(g_array_index(pids, pid_t, i), &stat) && !stat.is_kernel_thread)
            offer(found, word, stat.name);
    }
}

static void offer_recorded(GPtrArray *found, const char *word, Shell *shell, const char *what)
{
    if (!shell->session->paths)
        return;
    g_autoptr(Profile) profile = session_query(shell->session, &(Filter){}, QUERY_SWEEPS, nullptr);
    if (!profile)
        return;
    const GArray *marks = profile_recording(profile, 0)->marks;
    for (guint i = 1; strcmp(what, "thread") == 0 && i < profile->threads->len; i++)
        offer(found, word, profile_thread(profile, i)->name);
    for (guint i = 1; strcmp(what, "syscall") == 0 && i < profile->waits->len; i++)
        offer(found, word, profile_wait(profile, i)->syscall);
    for (guint i = 0; strcmp(what, "phase") == 0 && i < marks->len; i++)
        offer(found, word, g_array_index(marks, Mark, i).name);
    bool wants_function = strcmp(what, "focus") == 0 || strcmp(what, "ignore") == 0;
    for (guint i = 1; wants_function && i < profile->functions->len; i++)
        offer(found, word, profile_function(profile, i)->name);
}

static const Option *option_awaiting_value(const GPtrArray *options, const char *previous)
{
    for (guint i = 0; previous[0] == '-' && i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (option->value &&
            (previous[1] == '-' ? strcmp(previous + 2, option->name) == 0
                                : previous[1] && previous[1] == option->letter && !previous[2]))
            return option;
    }
    return nullptr;
}

/* False if it is a file's name. */
static bool offer_argument(GPtrArray *found, const char *word, Shell *shell, const Command *command,
                           char **words)
{
    if (!command || g_strv_contains((const char *const *)words, "--"))
        return false;
    g_autoptr(GPtrArray) options = options_of(command);
    const Option *option = option_awaiting_value(options, words[g_strv_length(words) - 1]);
    if (option) {
        if (strstr(option->value, "FILE") || strstr(option->value, "DIR") ||
            strstr(option->value, "SCRIPT"))
            return false;
        offer_all(found, word, option->choices);
        if (strstr(option->value, "PID"))
            offer_processes(found, word);
        offer_recorded(found, word, shell, option->name);
    } else if (*word == '-') {
        for (guint i = 0; i < options->len; i++) {
            g_autofree char *form = g_strconcat("--", ((Option *)options->pdata[i])->name, nullptr);
            offer(found, word, form);
        }
    } else if (command->words && !words[1]) {
        offer_all(found, word, command->words);
    } else if (command->completion == COMPLETE_PROCESSES) {
        offer_processes(found, word);
    } else if (command->completion == COMPLETE_FUNCTIONS) {
        offer_recorded(found, word, shell, "focus");
    } else if (command->completion == COMPLETE_COMMANDS) {
        offer_commands(found, word, shell);
    }
    return option || *word == '-' || (command->words && !words[1]) ||
           command->completion != COMPLETE_FILES;
}

GPtrArray *complete_candidates(Shell *shell, const char *before, const char *word)
{
    for (const char *mark; (mark = strpbrk(before, ";{"));)
        before = mark + 1;
    g_autofree char *sentence = g_strstrip(g_strdup(before));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) words = nullptr;
    if (!*sentence)
        offer_commands(found, word, shell);
    else if (strpbrk(sentence, "!>|") || !g_shell_parse_argv(sentence, nullptr, &words, nullptr) ||
             !offer_argument(found, word, shell, shell_resolve_command(shell, words[0], nullptr),
                             words))
        return nullptr;
    for (guint i = 0; i < found->len; i++) {
        g_autofree char *name = found->pdata[i];
        found->pdata[i] = strpbrk(name, " ;|>#'\"\\") ? g_shell_quote(name) : g_strdup(name);
    }
    return g_steal_pointer(&found);
}

/* The last word is the one being typed, which may be empty or have its quotes open. */
static GPtrArray *split_unfinished(const char *line)
{
    for (const char *const *ending = LIST("_", "_'", "_\""); *ending; ending++) {
        g_autofree char *whole = g_strconcat(line, *ending, nullptr);
        g_auto(GStrv) words = nullptr;
        if (!g_shell_parse_argv(whole, nullptr, &words, nullptr))
            continue;
        GPtrArray *list = g_ptr_array_new_null_terminated(1, g_free, TRUE);
        for (char **word = words; *word; word++)
            g_ptr_array_add(list, g_strndup(*word, strlen(*word) - (!word[1] && **word)));
        return list;
    }
    return nullptr;
}

static void open_named_experiment(Shell *shell, char **words)
{
    for (; words[0] && words[1]; words++)
        if (IS_AMONG(words[0], "-e", "--experiment"))
            session_open(shell->session, (char *[]){words[1], nullptr}, nullptr);
}

static bool offer_on_command_line(GPtrArray *found, const char *word, Shell *shell,
                                  const Command *program, char **words)
{
    const Command *command = words[1] ? shell_find_command(shell, words[1]) : nullptr;
    open_named_experiment(shell, words);
    if (command)
        return offer_argument(found, word, shell, command, words + 1);
    if (!words[1])
        offer_commands(found, word, shell);
    /* dwell's own operand is a process, or else a file. */
    return found->len || (offer_argument(found, word, shell, program, words) && found->len);
}

bool complete_command_line(Shell *shell, const Command *program, const char *line, FILE *out)
{
    g_autoptr(GPtrArray) words = split_unfinished(line);
    if (!words || words->len < 2)
        return false;
    g_autofree char *word = g_ptr_array_steal_index(words, words->len - 1);
    size_t start = g_str_has_prefix(word, "--") && strchr(word, '=') ? strcspn(word, "=") + 1 : 0;
    if (start)
        g_ptr_array_add(words, g_strndup(word, start - 1));
    if (strchr(word + start, ','))
        start = (size_t)(strrchr(word, ',') + 1 - word);

    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (strchr(word, '\n') ||
        !offer_on_command_line(found, word + start, shell, program, (char **)words->pdata))
        return false;
    fprintf(out, "%s\n", word);
    for (guint i = 0; i < found->len; i++)
        fprintf(out, "%.*s%s\n", (int)start, word, (char *)found->pdata[i]);
    return true;
}
