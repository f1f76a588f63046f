#include "archive/redact.h"

#include "archive/disguise.h"
#include "base/error.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/text.h"
#include "query/query.h"
#include "query/system.h"
#include "source/origins.h"
#include "store/file.h"
#include "store/writer.h"

#include <string.h>

enum { MAX_COLUMNS = 16 };

typedef struct {
    sqlite3 *db;
    Writer *writer;
    Pseudonyms *pseudonyms;
} Redactor;

typedef struct {
    const char *table;
    const char *columns; /* in the statement's order. Each is copied as an integer, unless it has a
                            disguise */
    Statement statement;
    Disguise *disguises[MAX_COLUMNS];
    /* Sets the values that need more than that. False leaves the row out. */
    bool (*mend)(Redactor *redactor, sqlite3_stmt *row, Value *values);
    const char *query; /* if more than the columns is needed, which come first */
} Rule;

static char *leave_out(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup("");
}

static bool mend_wait(Redactor *redactor, sqlite3_stmt *row, Value *values)
{
    enum { ADDRESS = 4 };
    values[ADDRESS] =
        NUMBER(pseudonym_for_address(redactor->pseudonyms, (uint64_t)values[ADDRESS].number));
    return true;
}

static bool mend_metric(Redactor *redactor, sqlite3_stmt *row, Value *values)
{
    const char *name = row_text(row, 2);
    bool is_function = g_strv_contains((const char *[]){metric_kind_names[METRIC_CALLS],
                                                        metric_kind_names[METRIC_LATENCY], nullptr},
                                       row_text(row, 1));
    g_autofree char *disguised = is_function ? disguise_function(redactor->pseudonyms, name, "?")
                                             : disguise_event(redactor->pseudonyms, name);
    values[2] = TEXT(g_intern_string(disguised));
    return true;
}

/* Spans are nothing but times and ids. */
static bool mend_block(Redactor *redactor, sqlite3_stmt *row, Value *values)
{
    const void *spans = sqlite3_column_blob(row, 2);
    values[2] = BYTES(spans, sqlite3_column_bytes(row, 2));
    return true;
}

/* Names get new rows, so one that nothing refers to is not copied. */
static bool mend_location(Redactor *redactor, sqlite3_stmt *row, Value *values)
{
    enum { FUNCTION = 2, FILE_NAME = 3, MODULE = 5, IS_VARIABLE };
    const char *name = row_text(row, FUNCTION);
    g_autofree char *function =
        sqlite3_column_int(row, IS_VARIABLE) ? disguise_variable(redactor->pseudonyms, name)
        : is_standard_template(name, row_text(row, FILE_NAME))
            ? g_strdup(pseudonym_for(redactor->pseudonyms, SYSTEM_PSEUDONYM, name))
            : disguise_function(redactor->pseudonyms, name, row_text(row, MODULE));
    g_autofree char *file = disguise_file(redactor->pseudonyms, row_text(row, FILE_NAME));
    values[FUNCTION] = NUMBER(writer_name(redactor->writer, *function ? function : nullptr));
    values[FILE_NAME] = NUMBER(writer_name(redactor->writer, *file ? file : nullptr));
    return true;
}

static void tell_unknown(const char *what, const char *table, const char *name)
{
    notice("the %s %s.%s is unknown to the redactor, and is left out", what, table, name);
}

static bool mend_fact(Redactor *redactor, sqlite3_stmt *row, Value *values)
{
    static const char *const numbers[] = {"cpus",
                                          "started_unix_us",
                                          "ticks",
                                          "sampled_ns",
                                          "milliticks_asked",
                                          "ticks_slowed",
                                          "over_budget_ns",
                                          "thinned_ns",
                                          "widest_look_ns",
                                          "late_p99_ns",
                                          "late_max_ns",
                                          "stops",
                                          "pause_p50_ns",
                                          "pause_p99_ns",
                                          "pause_max_ns",
                                          "repairs_eintr",
                                          "repairs_transfer",
                                          "repairs_impossible",
                                          "cpu_ns",
                                          "spared",
                                          "kernel_samples",
                                          "lost_records",
                                          "imported_sample_us",
                                          "states_inferred",
                                          nullptr};
    static const struct {
        const char *key;
        Disguise *disguise;
    } texts[] = {{"host", disguise_host},
                 {"kernel", disguise_version},
                 {"version", disguise_version},
                 {"machine", disguise_machine}};
    const char *key = row_text(row, 0);
    values[0] = TEXT(key);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (strcmp(key, texts[i].key) == 0) {
            g_autofree char *value = texts[i].disguise(redactor->pseudonyms, row_text(row, 1));
            values[1] = TEXT(g_intern_string(value));
            return true;
        }
    }
    if (!g_strv_contains(numbers, key) && !IS_AMONG(key, "notice", "not_stopped_reason"))
        tell_unknown("row", "fact", key);
    return g_strv_contains(numbers, key);
}

static const Rule rules[] = {
    {"fact", "key,value", PUT_FACT, .mend = mend_fact},
    {"period", "start_us,end_us", PUT_PERIOD},
    {"mark", "at_us,name", PUT_MARK, {[1] = disguise_mark}},
    {"process",
     "serial,id,pid,name,command",
     PUT_PROCESS,
     {[3] = disguise_process, disguise_command}},
    {"thread",
     "serial,id,process,tid,name,first,role",
     PUT_THREAD,
     {[4] = disguise_thread, [6] = disguise_role}},
    {"module", "id,path,build_id", PUT_MODULE, {[1] = disguise_module, leave_out}},
    {"module", "id,names", SET_MODULE_NAMES},
    {"frame", "id,module,address,function_start", PUT_FRAME},
    {"location", "frame,depth,function,file,line", PUT_LOCATION, .mend = mend_location,
     .query = "SELECT frame, depth, a.text, b.text, line, path, address AND NOT function_start"
              " FROM location JOIN frame ON frame.id = frame LEFT JOIN module ON module.id = module"
              " LEFT JOIN name a ON a.id = function LEFT JOIN name b ON b.id = file"},
    {"stack", "serial,id,parent,frame", PUT_STACK},
    {"wait",
     "serial,id,syscall,kind,address,variable,object,is_timed,holder,other,other_is_gone",
     PUT_WAIT,
     {[2] = disguise_syscall, disguise_kind, [6] = disguise_object},
     mend_wait},
    {"block", "start_us,end_us,spans", PUT_BLOCK, .mend = mend_block},
    {"count_block", "start_us,end_us,spans,metric", PUT_COUNT_BLOCK, .mend = mend_block},
    {"metric",
     "id,kind,name,total,sampled,is_estimate,partial_us,cost_ns,note",
     PUT_METRIC,
     {[1] = disguise_metric_kind, [8] = leave_out},
     mend_metric},
    {"open_span", "thread,start_us,stack,state,wait,wakeups", PUT_OPEN_SPAN},
    {"usage", "thread,end_us,user_us,system_us,voluntary,involuntary", PUT_USAGE},
    {"pressure", "end_us,length_us,cpu_us,memory_us,io_us,throttled_us", PUT_PRESSURE},
    {"phase",
     "end_us,length_us,pid,is_on,mark,cpu_us,system_us,queue_us,voluntary,involuntary,minor_faults,"
     "major_faults,io_calls,io_bytes",
     PUT_PHASE,
     {[4] = disguise_mark}},
    {"sweep", "number,thread,stack,state,wait", PUT_SWEEP},
};

static const Rule never_copied[] = {
    {"name", "id,text"},
    {"source", "build_id,path,doubt,text"},
    {"code", "build_id,address,machine,bytes"},
    {"code_note", "build_id,address,file,line,target"},
};

static bool lists_column(const Rule *list, size_t count, const char *table, const char *column)
{
    for (size_t i = 0; i < count; i++) {
        g_auto(GStrv) columns = g_strsplit(list[i].columns, ",", -1);
        if (strcmp(list[i].table, table) == 0 &&
            g_strv_contains((const char *const *)columns, column))
            return true;
    }
    return false;
}

static void tell_unknown_columns(sqlite3 *db)
{
    g_autoptr(sqlite3_stmt) tables = nullptr;
    sqlite3_prepare_v2(
        db,
        "SELECT name, format('SELECT * FROM \"%w\"', name) FROM sqlite_schema WHERE type = 'table'",
        -1, &tables, nullptr);
    while (tables && sqlite3_step(tables) == SQLITE_ROW) {
        g_autoptr(sqlite3_stmt) all = nullptr;
        sqlite3_prepare_v2(db, row_text(tables, 1), -1, &all, nullptr);
        for (int i = 0; i < sqlite3_column_count(all); i++) {
            const char *table = row_text(tables, 0), *column = sqlite3_column_name(all, i);
            if (!lists_column(rules, G_N_ELEMENTS(rules), table, column) &&
                !lists_column(never_copied, G_N_ELEMENTS(never_copied), table, column))
                tell_unknown("column", table, column);
        }
    }
}

static void copy_row(Redactor *redactor, const Rule *rule, sqlite3_stmt *row, guint count)
{
    Value values[MAX_COLUMNS];
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++) {
        char *text = rule->disguises[i]
                         ? rule->disguises[i](redactor->pseudonyms, row_text(row, (int)i))
                         : nullptr;
        g_ptr_array_add(texts, text);
        values[i] = text ? TEXT(text) : NUMBER(sqlite3_column_int64(row, (int)i));
    }
    if (!rule->mend || rule->mend(redactor, row, values))
        writer_run(redactor->writer, rule->statement, values, count);
}

static bool copy_table(Redactor *redactor, const Rule *rule, const char *from, GError **error)
{
    g_auto(GStrv) columns = g_strsplit(rule->columns, ",", -1);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s", rule->columns, rule->table);
    g_autoptr(sqlite3_stmt) row = nullptr;
    int result = sqlite3_prepare_v2(redactor->db, rule->query ?: sql, -1, &row, nullptr);
    while (row && (result = sqlite3_step(row)) == SQLITE_ROW) {
        if (signals_pending())
            return fail(error, "interrupted");
        copy_row(redactor, rule, row, g_strv_length(columns));
    }
    return experiment_check_scan(redactor->db, result, from, error);
}

bool archive_redact(const char *from, const char *draft, Pseudonyms *pseudonyms, GError **error)
{
    g_autoptr(Profile) checked =
        query_run((char *[]){(char *)from, nullptr}, &(Filter){}, QUERY_STACKS, error);
    g_autoptr(sqlite3) db = checked ? experiment_open(from, error) : nullptr;
    Redactor redactor = {db, db ? writer_open(draft, error) : nullptr, pseudonyms};
    if (!redactor.writer)
        return false;
    tell_unknown_columns(db);
    bool done = true;
    for (size_t i = 0; done && i < G_N_ELEMENTS(rules); i++)
        done = copy_table(&redactor, &rules[i], from, error);
    done = done && (writer_commit(redactor.writer) ||
                    fail(error, "cannot write %s: %s", draft, writer_failure(redactor.writer)));
    writer_close(redactor.writer);
    return done;
}
