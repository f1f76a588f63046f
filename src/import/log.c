#include "import/log.h"

#include "base/error.h"
#include "base/notice.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "store/schema.h"

#include <errno.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define DIGITS "0123456789"

/* The kind is told from this much of a log's start. */
enum { LOOKAHEAD_BYTES = 4 << 20 };

typedef struct {
    FILE *in;
    GString *ahead; /* lines that have been looked at but not parsed, each ended by a NUL */
    GString *line;
    int64_t line_number;
    LogVisitor visit;
    void *data;
    LogStack stack;
    int64_t stacks, strays;
    /* Of backtraces. */
    bool has_headings, is_in_thread;
    GString *thread;
    GString *frame; /* the last, which may go on in the next line */
} Parser;

static void replace_all(GString *line, GRegex **compiled, const char *pattern, const char *text)
{
    *compiled = *compiled ?: g_regex_new(pattern, G_REGEX_RAW, 0, nullptr);
    g_autofree char *plain = g_regex_replace_literal(*compiled, line->str, -1, 0, text, 0, nullptr);
    if (plain)
        g_string_assign(line, plain);
}

/* `script` keeps gdb's colours, and a copy from a mail or a web page has no-break spaces. */
static void make_plain(GString *line)
{
    static GRegex *colour, *space;
    if (strchr(line->str, '\033'))
        replace_all(line, &colour, "\033\\[[0-9;?]*[a-zA-Z]", "");
    if (strstr(line->str, NO_BREAK_SPACE))
        replace_all(line, &space, NO_BREAK_SPACE, " ");
}

/* The next line, with no blanks at its ends. nullptr at the end, or with an error. */
static char *read_line(Parser *parser, GError **error)
{
    GString *line = g_string_truncate(parser->line, 0);
    parser->line_number++;
    int c = 0;
    while ((c = getc_unlocked(parser->in)) > 0 && c != '\n' && c != '\r' &&
           line->len < MAX_LOG_LINE_BYTES)
        g_string_append_c(line, (char)c);
    int next = c == '\r' ? getc_unlocked(parser->in) : '\n';
    if (next != '\n')
        ungetc(next, parser->in);

    if (signals_pending())
        (void)fail(error, "interrupted");
    else if (c == EOF && ferror(parser->in))
        (void)fail(error, "cannot read it: %s", g_strerror(errno));
    else if (c == 0)
        (void)fail(error, "this has NUL bytes, so it is UTF-16, compressed or not text; give it as "
                          "plain UTF-8");
    else if (c != EOF && c != '\n' && c != '\r')
        (void)fail(error, "the line is longer than the limit of %s",
                   size_format(MAX_LOG_LINE_BYTES).text);
    if (*error || (c == EOF && !line->len))
        return nullptr;
    make_plain(line);
    return g_strstrip(line->str + text_mark_length(line->str));
}

/* gdb's `Thread 2 (Thread 0x7f12 (LWP 41) "name"):`, or eu-stack's `TID 41:`. */
static bool is_heading(const char *line)
{
    const char *id = strchr(line, ' ');
    return (!g_ascii_strncasecmp(line, "Thread ", 7) || !g_ascii_strncasecmp(line, "TID ", 4)) &&
           g_ascii_isdigit(id[strspn(id, " ")]) && g_str_has_suffix(line, ":");
}

/* Where the number at the end of a folded stack starts; nullptr if there is none. */
static char *folded_count(char *line)
{
    char *at = line + strlen(line);
    while (at > line && g_ascii_isdigit(at[-1]))
        at--;
    return *at && at > line && g_ascii_isspace(at[-1]) ? at : nullptr;
}

static bool is_aggregated(const char *line)
{
    return g_ascii_isdigit(*line) && g_ascii_isspace(line[strspn(line, DIGITS)]);
}

/* Among counted stacks: an empty line, a comment, or the date that pt-pmp prints first. */
static bool is_aside(char *line)
{
    static GRegex *date;
    date = date
               ?: g_regex_new("^[^;]{0,40}\\s\\d\\d:\\d\\d:\\d\\d\\b[^;]{0,20}$", G_REGEX_RAW, 0,
                              nullptr);
    return !*line || (*line == '#' && (!strchr(line, ';') || !folded_count(line))) ||
           g_regex_match(date, line, 0, nullptr);
}

static bool look_ahead(Parser *parser, GError **error)
{
    int64_t frames = 0, folded = 0, aggregated = 0, number = 0;
    const char *rest = nullptr;
    for (char *line; parser->ahead->len < LOOKAHEAD_BYTES && (line = read_line(parser, error));) {
        g_string_append_len(parser->ahead, line, (gssize)strlen(line) + 1);
        parser->has_headings |= is_heading(line);
        if (frame_line_split(line, &number, &rest)) {
            frames += g_str_has_prefix(rest, "0x") || strstr(rest, " (");
        } else if (!frames && !is_aside(line)) {
            folded += folded_count(line) != nullptr;
            aggregated += is_aggregated(line);
        }
    }
    parser->stack.kind = frames || !(folded + aggregated) ? LOG_BACKTRACES
                         : aggregated > folded            ? LOG_AGGREGATED
                                                          : LOG_FOLDED;
    return !*error;
}

static bool hand_on(Parser *parser, GError **error)
{
    LogStack *stack = &parser->stack;
    if (stack->frames->len > MAX_LOG_FRAMES)
        return fail(error, "the stack is deeper than the limit of %d frames", MAX_LOG_FRAMES);
    bool is_empty = !stack->frames->len || !stack->count;
    stack->thread = parser->thread->str;
    parser->stacks += !is_empty;
    bool done = is_empty || parser->visit(stack, parser->data, error);
    g_array_set_size(stack->frames, 0);
    return done;
}

static bool parse_folded(Parser *parser, char *line, GError **error)
{
    char *count = folded_count(line);
    if (!count)
        return fail(error, "a folded stack ends in a space and a whole number, and this does not");
    parser->stack.count = g_ascii_strtoll(count, nullptr, 10);
    count[-1] = '\0';
    GArray *frames = parser->stack.frames;
    for (char *end = line + strlen(g_strchomp(line)); end && frames->len <= MAX_LOG_FRAMES;) {
        char *separator = memrchr(line, ';', (size_t)(end - line));
        char *start = separator ? separator + 1 : line;
        g_array_append_vals(frames, &(LogFrame){g_strndup(start, (size_t)(end - start))}, 1);
        end = separator;
    }
    return hand_on(parser, error);
}

static bool parse_aggregated(Parser *parser, char *line, GError **error)
{
    if (!is_aggregated(line))
        return fail(error, "a line of pt-pmp's is a count and then the frames, and this is not");
    parser->stack.count = g_ascii_strtoll(line, &line, 10);
    frames_from_list(line, MAX_LOG_FRAMES + 1, parser->stack.frames);
    return hand_on(parser, error);
}

static void end_frame(Parser *parser)
{
    if (!parser->frame->len)
        return;
    LogFrame frame = frame_from_backtrace(parser->frame->str);
    g_array_append_val(parser->stack.frames, frame);
    g_string_truncate(parser->frame, 0);
}

/* One under no heading repeats a thread's: gdb prints it on opening a core, or for a plain `bt`. */
static bool end_backtrace(Parser *parser, GError **error)
{
    end_frame(parser);
    if (parser->has_headings && !parser->is_in_thread) {
        parser->strays += parser->stack.frames->len > 1;
        g_array_set_size(parser->stack.frames, 0);
    }
    parser->is_in_thread = false;
    return hand_on(parser, error);
}

static void begin_thread(Parser *parser, const char *heading)
{
    const char *open = strchr(heading, '"'), *close = strrchr(heading, '"');
    g_string_truncate(parser->thread, 0);
    if (open != close)
        g_string_append_len(parser->thread, open + 1, close - open - 1);
    /* With neither, the first number is eu-stack's id, or else gdb's own for the thread. */
    const char *id = strcasestr(heading, "(LWP ") ?: strcasestr(heading, "(process ") ?: heading;
    int64_t tid = g_ascii_strtoll(strchr(id, ' '), nullptr, 10);
    parser->stack.tid = (pid_t)CLAMP(tid, 0, INT32_MAX);
    parser->has_headings = parser->is_in_thread = true;
}

static bool begin_frame(Parser *parser, int64_t number, const char *text, GError **error)
{
    end_frame(parser);
    guint depth = parser->stack.frames->len;
    if (((number == 0 && depth) || depth > MAX_LOG_FRAMES) && !end_backtrace(parser, error))
        return false;
    /* The log may have been cut out of a longer one, in the middle of a stack. */
    if (number && !depth && !parser->is_in_thread) {
        parser->strays += !parser->strays;
        return true;
    }
    if (number && number != depth)
        return fail(error,
                    "frame #%ld is where #%u should be: lines are missing, or two logs are mixed",
                    number, depth);
    g_string_assign(parser->frame, text);
    return true;
}

/* gdb wraps a long frame before an argument, or before its place. */
static bool continues(const GString *frame, const char *line)
{
    return frame->len && frame->len < MAX_LOG_LINE_BYTES &&
           (strchr(",(=", frame->str[frame->len - 1]) || *line == '(' ||
            g_str_has_prefix(line, "at ") || g_str_has_prefix(line, "from "));
}

static bool parse_backtrace(Parser *parser, const char *line, GError **error)
{
    GArray *frames = parser->stack.frames;
    int64_t number = 0;
    const char *rest = nullptr;
    if (frame_line_split(line, &number, &rest))
        return begin_frame(parser, number, rest, error);
    if (is_heading(line)) {
        bool done = end_backtrace(parser, error);
        begin_thread(parser, line);
        return done;
    }
    if (g_str_has_prefix(line, "Backtrace stopped") || g_str_has_prefix(line, "(More stack")) {
        end_frame(parser);
        if (frames->len)
            g_array_append_vals(frames, &(LogFrame){g_strdup(INCOMPLETE_NAME)}, 1);
    } else if (continues(parser->frame, line)) {
        g_string_append_printf(parser->frame, " %s", line);
    } else if (parser->frame->len && *line && *line != '[') {
        /* eu-stack puts the source on a line of its own, after any [build id]. */
        end_frame(parser);
        if (!strchr(line, ' '))
            frame_set_source(&g_array_index(frames, LogFrame, frames->len - 1), line);
    }
    return true;
}

static bool parse_line(Parser *parser, char *line, GError **error)
{
    if (parser->stack.kind == LOG_BACKTRACES)
        return parse_backtrace(parser, line, error);
    return is_aside(line) || (parser->stack.kind == LOG_FOLDED ? parse_folded : parse_aggregated)(
                                 parser, line, error);
}

static bool parse_all(Parser *parser, GError **error)
{
    if (!look_ahead(parser, error))
        return false;
    parser->line_number = 0;
    for (size_t at = 0; at < parser->ahead->len;) {
        char *line = parser->ahead->str + at;
        at += strlen(line) + 1;
        parser->line_number++;
        if (!parse_line(parser, line, error))
            return false;
    }
    for (char *line; (line = read_line(parser, error));)
        if (!parse_line(parser, line, error))
            return false;
    return !*error && end_backtrace(parser, error);
}

bool log_read(FILE *in, const char *name, LogVisitor visit, void *data, GError **error)
{
    g_autoptr(GString) ahead = g_string_new(nullptr), line = g_string_new(nullptr),
                       thread = g_string_new(nullptr), frame = g_string_new(nullptr);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(LogFrame));
    g_array_set_clear_func(frames, log_frame_clear);
    Parser parser = {in,
                     ahead,
                     line,
                     0,
                     visit,
                     data,
                     {.frames = frames, .count = 1},
                     .thread = thread,
                     .frame = frame};
    g_autoptr(GError) cause = nullptr;
    if (!parse_all(&parser, &cause))
        return fail(error, "%s:%ld: %s", name, parser.line_number, cause->message);
    if (!parser.stacks)
        return fail(error,
                    "%s has no stacks: it is not from gdb, pstack, eu-stack or pt-pmp, nor folded",
                    name);
    if (parser.strays)
        notice("%s: left out %ld stack%s under no thread's heading", name, parser.strays,
               text_plural(parser.strays));
    return true;
}
