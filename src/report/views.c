#include "report/views.h"

#include "report/array_table.h"
#include "report/describe.h"

#include <string.h>

/* Small, since there can be ten million. */
typedef struct [[gnu::packed]] {
    int64_t start_us, length_us;
    uint32_t thread, node, wait_and_state;
} PackedSpan;

/* An empty text is not known. */
static void give_text(sqlite3_context *result, const char *text)
{
    if (text && *text)
        sqlite3_result_text(result, text, -1, SQLITE_STATIC);
}

static void give_new_text(sqlite3_context *result, char *text)
{
    if (*text)
        sqlite3_result_text(result, text, -1, g_free);
    else
        g_free(text);
}

/* Nor is a zero. */
static void give_id(sqlite3_context *result, int64_t id)
{
    if (id)
        sqlite3_result_int64(result, id);
}

static void give_seconds(sqlite3_context *result, int64_t us)
{
    sqlite3_result_double(result, (double)us / 1e6);
}

static void give_weight(const Profile *profile, sqlite3_context *result, int64_t weight)
{
    if (profile->metric)
        sqlite3_result_int64(result, weight);
    else
        give_seconds(result, weight);
}

static char *join_frames(const Profile *profile, uint32_t leaf)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint32_t node = leaf; node; node = node_parent(profile, node))
        g_ptr_array_add(names, (gpointer)node_function(profile, node)->name);
    GString *text = g_string_new(nullptr);
    for (guint i = names->len; i--;)
        g_string_append(g_string_append(text, names->pdata[i]), i ? ";" : "");
    return g_string_free(text, FALSE);
}

#define STACK_COLUMNS "stack, function, module, file, line, own_function, frames"
enum { STACK_COLUMN_COUNT = 7 };

static void give_stack(const Profile *profile, uint32_t node, int column, sqlite3_context *result)
{
    const char *texts[] = {nullptr,
                           node_function(profile, node)->name,
                           profile_module(profile, node_function(profile, node)->module)->name,
                           node_place(profile, node)->file,
                           nullptr,
                           node_function(profile, profile_node(profile, node)->own)->name};
    if (column == STACK_COLUMN_COUNT - 1)
        give_new_text(result, join_frames(profile, node));
    else if (texts[column])
        give_text(result, texts[column]);
    else
        give_id(result, column ? node_place(profile, node)->line : (int64_t)node);
}

#define THREAD_COLUMNS "pid, tid, thread"
#define WAIT_COLUMNS "syscall, kind, waits_on, holder"
#define CONTEXT_COLUMNS THREAD_COLUMNS ", state, " WAIT_COLUMNS ", " STACK_COLUMNS

static void give_context(const Profile *profile, const Context *context, int column,
                         sqlite3_context *result)
{
    enum { PID, TID, THREAD, STATE, SYSCALL, KIND, WAITS_ON, HOLDER, STACK };
    const Thread *thread = profile_thread(profile, context->thread);
    const Wait *wait = profile_wait(profile, context->wait);
    switch (column) {
    case PID:
        return give_id(result, profile_process(profile, thread->process)->pid);
    case TID:
        return give_id(result, thread->tid);
    case THREAD:
        return give_text(result, thread->name);
    case STATE:
        return give_text(result, state_names[context->state]);
    case SYSCALL:
        return give_text(result, wait->syscall);
    case KIND:
        return give_text(result, wait_kind_name(wait->kind));
    case WAITS_ON:
        return give_new_text(result, wait->kind ? describe_lock(wait) : g_strdup(wait->object));
    case HOLDER:
        return give_id(result, wait->kind ? wait->other : 0);
    default:
        return give_stack(profile, context->node, column - STACK, result);
    }
}

static guint count_samples(const ViewData *data)
{
    return data->profile->cells->len;
}

static void give_sample(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    const Cell *cell = profile_cell(data->profile, row);
    if (column == 0)
        give_weight(data->profile, result, cell->weight_us);
    else
        give_context(data->profile, &cell->context, column - 1, result);
}

static guint count_spans(const ViewData *data)
{
    return data->spans->len;
}

static void give_span(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    const PackedSpan *span = &g_array_index(data->spans, PackedSpan, row);
    Context context = {span->thread, span->node, span->wait_and_state / STATE_COUNT,
                       (ThreadState)(span->wait_and_state % STATE_COUNT)};
    if (column == 0)
        give_seconds(result, span->start_us);
    else if (column == 1)
        give_weight(data->profile, result, span->length_us);
    else
        give_context(data->profile, &context, column - 2, result);
}

static guint count_stacks(const ViewData *data)
{
    return data->profile->nodes->len - 1;
}

static void give_stack_row(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    const Place *place = node_place(data->profile, row + 1);
    if (column < STACK_COLUMN_COUNT)
        give_stack(data->profile, row + 1, column, result);
    else if (column == STACK_COLUMN_COUNT)
        give_id(result, node_parent(data->profile, row + 1));
    else if (column == STACK_COLUMN_COUNT + 1)
        give_id(result, (int64_t)place->address);
    else
        sqlite3_result_int(result, place->is_inlined);
}

static guint count_threads(const ViewData *data)
{
    return data->profile->threads->len - 1;
}

static void give_thread(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    enum { PROCESS = 3, COMMAND, FIRST_TIME, FIRST_COUNT = FIRST_TIME + 3 };
    const Thread *thread = profile_thread(data->profile, row + 1);
    const ProcessInfo *process = profile_process(data->profile, thread->process);
    int64_t figures[] = {thread->wall_us, thread->user_us, thread->system_us,
                         thread->voluntary_switches, thread->involuntary_switches};
    if (column < PROCESS)
        give_context(data->profile, &(Context){.thread = row + 1}, column, result);
    else if (column < FIRST_TIME)
        give_text(result, column == PROCESS ? process->name : process->command);
    else if (column < FIRST_COUNT)
        give_seconds(result, figures[column - FIRST_TIME]);
    else
        sqlite3_result_int64(result, figures[column - FIRST_TIME]);
}

static guint count_marks(const ViewData *data)
{
    return profile_recording(data->profile, 0)->marks->len;
}

static void give_mark(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    const Mark *mark = &g_array_index(profile_recording(data->profile, 0)->marks, Mark, row);
    if (column)
        give_text(result, mark->name);
    else
        give_seconds(result, mark->at_us);
}

static guint count_periods(const ViewData *data)
{
    return profile_recording(data->profile, 0)->periods->len;
}

static void give_period(const ViewData *data, guint row, int column, sqlite3_context *result)
{
    Interval period = g_array_index(profile_recording(data->profile, 0)->periods, Interval, row);
    give_seconds(result, column ? period.end_us - period.start_us : period.start_us);
}

static const ArrayTable views[] = {
    {"samples", "seconds, " CONTEXT_COLUMNS, false, count_samples, give_sample},
    {"spans", "start, seconds, " CONTEXT_COLUMNS, false, count_spans, give_span},
    {"stacks", STACK_COLUMNS ", caller, address, inlined", true, count_stacks, give_stack_row},
    {"threads",
     THREAD_COLUMNS
     ", process, command, seconds, user_seconds, system_seconds, voluntary, involuntary",
     false, count_threads, give_thread},
    {"marks", "start, name", false, count_marks, give_mark},
    {"periods", "start, seconds", false, count_periods, give_period},
};

void views_list(FILE *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        fprintf(out, "%-8s %s\n", views[i].name, views[i].columns);
}

void views_register(sqlite3 *db, ViewData *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        array_table_register(db, &views[i], data);
}

static bool is_among(const char *column, const char *columns)
{
    g_auto(GStrv) names = g_strsplit(columns, ", ", -1);
    return g_strv_contains((const char *const *)names, column);
}

void views_note_column(ViewData *data, const char *view, const char *column)
{
    data->wants_spans |= strcmp(view, "spans") == 0;
    if (strcmp(view, "samples") == 0)
        data->scope &= ~((is_among(column, THREAD_COLUMNS) ? QUERY_ANY_THREAD : 0) |
                         (is_among(column, WAIT_COLUMNS) ? QUERY_ANY_WAIT : 0) |
                         (is_among(column, STACK_COLUMNS) ? QUERY_ANY_STACK : 0));
}

static void keep_span(const Profile *profile, const Span *span, void *spans)
{
    PackedSpan packed = {span->start_us, span->length_us, span->context.thread, span->context.node,
                         span->context.wait * STATE_COUNT + span->context.state};
    g_array_append_val(spans, packed);
}

bool views_load(ViewData *data, char *const *paths, const Filter *filter, GError **error)
{
    data->spans = g_array_new(FALSE, FALSE, sizeof(PackedSpan));
    data->profile = query_run_reading(
        paths, filter, data->scope,
        data->wants_spans ? &(SpanReader){nullptr, keep_span, data->spans} : nullptr, error);
    return data->profile != nullptr;
}

void views_clear(ViewData *data)
{
    g_clear_pointer(&data->profile, profile_free);
    g_clear_pointer(&data->spans, g_array_unref);
}
