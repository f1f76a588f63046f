#include "shell/triggers.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/units.h"
#include "shell/attend.h"
#include "shell/levels.h"
#include "shell/lookout.h"
#include "shell/options.h"
#include "store/output_file.h"

#include <string.h>

constexpr int64_t USUAL_HOLDOFF_NS = 60 * NS_PER_S;
constexpr int64_t LOOK_INTERVAL_NS = 500 * NS_PER_MS;

/* Looks are spaced out so that reading them takes at most one part in LOOK_SPACING of a CPU. */
enum { MAX_TRIGGERS = 100, LOOK_SPACING = 50 };

/* Counted by reference, since its own commands may delete it. */
typedef struct {
    int64_t number;
    Condition condition;
    char *text, *commands, *folder;
    bool is_once, was_typed;
    int64_t holdoff_ns;
    int64_t due_ns; /* it is not looked at before this */
    int64_t fired, failed, fired_ns;
    int64_t seen; /* signals or deadlocks, when it was last looked at */
    Level level;
} Trigger;

struct Triggers {
    GPtrArray *all;
    int64_t last_number;
    Lookout lookout;
    int64_t look_due_ns;
    bool has_new, has_told_failure;
};

static void trigger_clear(gpointer data)
{
    Trigger *trigger = data;
    condition_clear(&trigger->condition);
    level_clear(&trigger->level);
    g_free(trigger->text);
    g_free(trigger->commands);
    g_free(trigger->folder);
}

static void trigger_release(gpointer trigger)
{
    g_rc_box_release_full(trigger, trigger_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trigger, trigger_release)

Triggers *triggers_new()
{
    Triggers *triggers = g_new0(Triggers, 1);
    triggers->all = g_ptr_array_new_with_free_func(trigger_release);
    return triggers;
}

void triggers_free(Triggers *triggers)
{
    g_ptr_array_unref(triggers->all);
    lookout_clear(&triggers->lookout);
    g_free(triggers);
}

static bool is_deletion(const Call *call)
{
    return g_ascii_strcasecmp(call->operands[0], "delete") == 0;
}

static bool read_trigger(const Call *call, Trigger *trigger, GError **error)
{
    const char *block = call->operands[call->operand_count - 1];
    if (*block != '{' || !g_str_has_suffix(block, "}") || call->operand_count < 2)
        return fail_usage(error, "usage: when CONDITION { COMMANDS }, with the { on the same line");
    g_autofree char **words = g_memdup2(call->operands, call->operand_count * sizeof(char *));
    words[call->operand_count - 1] = nullptr;
    trigger->text = g_strjoinv(" ", words);
    trigger->commands = g_strstrip(g_strndup(block + 1, strlen(block) - 2));
    Condition *condition = &trigger->condition;
    if (!condition_parse(condition, trigger->text, error))
        return false;
    const char *threads = option_value(call, "thread");
    if (threads && (condition->kind < WHEN_THREADS || condition->kind == WHEN_DEADLOCK ||
                    condition->filter.threads))
        return fail_usage(error, "--thread goes with `N threads STATE`, `stuck T` and `in REGEX`");
    if (threads)
        condition->filter.threads = g_strsplit(threads, ",", -1);
    trigger->is_once = option_value(call, "once") || condition->kind == WHEN_AFTER;
    trigger->holdoff_ns = condition->kind >= WHEN_CPU ? USUAL_HOLDOFF_NS : 0;
    return option_duration(call, "holdoff", &trigger->holdoff_ns, error) &&
           shell_check_line(call->shell, trigger->commands, error);
}

bool triggers_check(const Call *call, GError **error)
{
    g_autoptr(Trigger) trigger = g_rc_box_new0(Trigger);
    return !call->operand_count || is_deletion(call) || read_trigger(call, trigger, error);
}

static bool delete_one(GPtrArray *all, const char *word, GError **error)
{
    if (g_ascii_strcasecmp(word, "all") == 0) {
        g_ptr_array_set_size(all, 0);
        return true;
    }
    int64_t number = 0;
    if (!integer_parse(word, 1, INT32_MAX, "a trigger's number", &number, error))
        return false;
    for (guint i = 0; i < all->len; i++)
        if (((Trigger *)all->pdata[i])->number == number)
            return g_ptr_array_remove(all, all->pdata[i]);
    return fail(error, "there is no trigger %ld; `when` lists them", number);
}

bool triggers_change(const Call *call, GError **error)
{
    Triggers *triggers = call->shell->triggers;
    if (is_deletion(call)) {
        bool done = call->operands[1] || fail_usage(error, "usage: when delete N...|all");
        for (char **word = call->operands + 1; done && *word; word++)
            done = delete_one(triggers->all, *word, error);
        return done;
    }
    g_autoptr(Trigger) trigger = g_rc_box_new0(Trigger);
    if (!read_trigger(call, trigger, error))
        return false;
    if (triggers->all->len == MAX_TRIGGERS)
        return fail(error, "the limit of %d triggers has been reached; `when delete` makes room",
                    MAX_TRIGGERS);
    const Condition *condition = &trigger->condition;
    trigger->number = ++triggers->last_number;
    trigger->folder = g_get_current_dir();
    trigger->was_typed = call->shell->is_at_prompt;
    trigger->due_ns = condition->kind <= WHEN_AFTER ? clock_now_ns() + condition->amount : 0;
    trigger->seen = condition->kind == WHEN_SIGNAL ? signals_count((int)condition->amount) : 0;
    if (call->shell->is_at_prompt)
        notice("trigger %ld is set", trigger->number);
    triggers->has_new |= !call->shell->is_aside && condition->kind != WHEN_EXIT;
    g_ptr_array_add(triggers->all, g_steal_pointer(&trigger));
    return true;
}

Table *triggers_list(const Triggers *triggers)
{
    static const Column columns[] = {
        {"number", "number", COLUMN_INTEGER},   {"condition", "when", COLUMN_TEXT},
        {"fired", "fired", COLUMN_INTEGER},     {"failed", "failed", COLUMN_INTEGER},
        {"holdoff", "holdoff", COLUMN_SECONDS}, {"once", "once", COLUMN_BOOLEAN},
        {"commands", "commands", COLUMN_TEXT},
    };
    g_autoptr(GRegex) breaks = g_regex_new("[\\s;]*\\n\\s*", G_REGEX_RAW, 0, nullptr);
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < triggers->all->len; i++) {
        const Trigger *trigger = triggers->all->pdata[i];
        g_autofree char *commands =
            g_regex_replace_literal(breaks, trigger->commands, -1, 0, "; ", 0, nullptr);
        TABLE_ADD(table, FIGURE(trigger->number), WORDS(trigger->text), FIGURE(trigger->fired),
                  FIGURE(trigger->failed), FIGURE((double)trigger->holdoff_ns / 1e9),
                  FIGURE(trigger->is_once), WORDS(commands));
    }
    return table;
}

bool triggers_have_had_no_chance(const Triggers *triggers)
{
    return triggers->has_new && triggers->all->len;
}

/* What sets it off, which may need no words; nullptr if nothing does. */
static char *check(Trigger *trigger, const Session *session, const Lookout *lookout)
{
    const Condition *condition = &trigger->condition;
    int64_t before = trigger->seen;
    switch (condition->kind) {
    case WHEN_EVERY:
    case WHEN_AFTER:
        return g_strdup("");
    case WHEN_SIGNAL:
        trigger->seen = signals_count((int)condition->amount);
        return trigger->seen != before ? g_strdup("") : nullptr;
    case WHEN_CPU:
    case WHEN_MEMORY:
    case WHEN_FREE:
    case WHEN_HEAP:
        trigger->due_ns = clock_now_ns() + level_interval_ns(condition);
        return level_check(&trigger->level, condition, session);
    case WHEN_THREADS:
        return lookout ? lookout_count_threads(lookout, condition) : nullptr;
    case WHEN_STUCK:
        return lookout ? lookout_find_stuck(lookout, condition, trigger->fired_ns) : nullptr;
    case WHEN_IN:
        return lookout ? lookout_find_function(lookout, condition) : nullptr;
    case WHEN_DEADLOCK:
        return lookout ? lookout_find_deadlock(lookout, &trigger->seen) : nullptr;
    default:
        return nullptr;
    }
}

/* A watch outlives a failure, and a script then ends with status 1. */
static void fire(Shell *shell, Trigger *trigger, const char *cause)
{
    trigger->fired++;
    trigger->fired_ns = clock_now_ns();
    if (trigger->is_once)
        g_ptr_array_remove(shell->triggers->all, trigger);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%F %T");
    if (*cause)
        notice("%s trigger %ld (%s): %s", time, trigger->number, trigger->text, cause);
    g_autoptr(GError) error = nullptr;
    unsigned broken_pipe_count = output_count_broken_pipes();
    if (!attend_run_aside(shell, trigger->commands, trigger->folder, trigger->was_typed, &error)) {
        notice("%s trigger %ld (%s) failed: %s", time, trigger->number, trigger->text,
               error->message);
        trigger->failed += !signals_pending();
        if (!shell->session->is_interactive && !signals_pending())
            shell->exit_status = shell->exit_status ?: ERROR_FAILED;
    }
    /* The failure may be that of a Unix command which got SIGPIPE. */
    if ((error || output_count_broken_pipes() != broken_pipe_count) &&
        fd_is_broken_pipe(STDOUT_FILENO))
        attend_report_lost_reader(shell);
    int64_t rested_ns = clock_now_ns() + trigger->holdoff_ns, period_ns = trigger->condition.amount;
    /* A timer keeps its beat, and does not make up for the beats that it has missed. */
    if (trigger->condition.kind == WHEN_EVERY)
        trigger->due_ns += ((rested_ns - trigger->due_ns) / period_ns + 1) * period_ns;
    else
        trigger->due_ns = MAX(trigger->due_ns, rested_ns);
}

static gpointer acquire(gconstpointer trigger, gpointer unused)
{
    return g_rc_box_acquire((gpointer)trigger);
}

static bool is_due(const Shell *shell, const Trigger *trigger)
{
    return !shell->must_quit && !signals_pending() && clock_now_ns() >= trigger->due_ns &&
           g_ptr_array_find(shell->triggers->all, trigger, nullptr);
}

void triggers_fire_exits(Shell *shell)
{
    if (!shell->session->has_untold_exit)
        return;
    g_autoptr(GPtrArray) all = g_ptr_array_copy(shell->triggers->all, acquire, nullptr);
    for (guint i = 0; i < all->len; i++) {
        Trigger *trigger = all->pdata[i];
        if (trigger->condition.kind == WHEN_EXIT && is_due(shell, trigger)) {
            shell->session->has_untold_exit = false;
            fire(shell, trigger, "");
        }
    }
}

/* One look serves them all. nullptr if none is due, or needed. */
static const Lookout *look(Shell *shell)
{
    Triggers *triggers = shell->triggers;
    if (clock_now_ns() < triggers->look_due_ns)
        return nullptr;
    unsigned kinds = 0;
    for (guint i = 0; i < triggers->all->len; i++)
        if (is_due(shell, triggers->all->pdata[i]))
            kinds |= 1U << ((Trigger *)triggers->all->pdata[i])->condition.kind;
    if (!(kinds >> WHEN_THREADS) || !session_is_live(shell->session)) {
        lookout_pause(&triggers->lookout);
        return nullptr;
    }
    g_autoptr(GError) error = nullptr;
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool has_looked =
        lookout_look(&triggers->lookout, shell->session, kinds >> WHEN_IN & 1, &error);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    triggers->look_due_ns = clock_now_ns() + MAX(LOOK_INTERVAL_NS, cost_ns * LOOK_SPACING);
    if (!has_looked && !triggers->has_told_failure && !signals_pending())
        notice("the triggers cannot see the threads: %s", error->message);
    triggers->has_told_failure = !has_looked;
    /* A process that is exiting has no threads to count. */
    return has_looked && triggers->lookout.now->latest->len ? &triggers->lookout : nullptr;
}

static int64_t next_due_ns(const Shell *shell, const Trigger *trigger)
{
    const Condition *condition = &trigger->condition;
    if (condition->kind >= WHEN_THREADS)
        return session_is_live(shell->session) ? MAX(trigger->due_ns, shell->triggers->look_due_ns)
                                               : FOREVER;
    bool sleeps = condition->kind == WHEN_EXIT
                      ? !shell->session->has_untold_exit
                      : condition->kind == WHEN_SIGNAL &&
                            signals_count((int)condition->amount) == trigger->seen;
    return sleeps ? FOREVER : trigger->due_ns;
}

int64_t triggers_fire(Shell *shell)
{
    triggers_fire_exits(shell);
    shell->session->has_untold_exit = shell->triggers->has_new = false;
    const Lookout *lookout = look(shell);
    g_autoptr(GPtrArray) all = g_ptr_array_copy(shell->triggers->all, acquire, nullptr);
    for (guint i = 0; i < all->len; i++) {
        Trigger *trigger = all->pdata[i];
        g_autofree char *cause =
            is_due(shell, trigger) ? check(trigger, shell->session, lookout) : nullptr;
        if (cause)
            fire(shell, trigger, cause);
    }
    triggers_fire_exits(shell); /* one of those may have waited for it */
    int64_t due_ns = FOREVER;
    for (guint i = 0; i < shell->triggers->all->len; i++) {
        int64_t own_ns = next_due_ns(shell, shell->triggers->all->pdata[i]);
        due_ns = MIN(due_ns, own_ns);
    }
    return due_ns - clock_now_ns();
}
