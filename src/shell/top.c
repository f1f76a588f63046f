#include "shell/top.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "report/live.h"
#include "report/summary.h"
#include "report/where.h"
#include "shell/windows.h"

#include <curses.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int64_t FIRST_REFRESH_NS = 300 * NS_PER_MS;

enum { VIEW_SUMMARY = LIVE_VIEWS, VIEW_COUNT, BODY_LINE = 2, ESCAPE = 27 };

typedef struct {
    Call *call;
    Profile *profile; /* of the last interval with collection on */
    int view, order, selected;
    bool shows_stack, must_quit;
} Top;

/* Reports print to a stream, and the screen is cut from what they print. */
static char **make_lines(Top *top)
{
    g_autofree char *text = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!top->profile) {
        fputs("collecting...\n", out);
    } else if (top->view == VIEW_SUMMARY) {
        summary_print(top->profile, out);
    } else {
        g_autoptr(Table) table = report_live(top->profile, (LiveView)top->view);
        table_sort(table, live_orders[top->order]);
        top->selected = CLAMP(top->selected, 0, MAX((int)table->rows->len - 1, 0));
        const Field *row = table->rows->len ? table->rows->pdata[top->selected] : nullptr;
        if (top->shows_stack && row) {
            print_safely(out, "the heaviest stack of %s\n", row[table->columns->len - 3].text);
            print_stack(top->profile, (uint32_t)row[table->columns->len - 1].number, INT64_MAX,
                        out);
        } else {
            table_render(table, FORMAT_TEXT, out);
        }
    }
    fclose(out);
    return g_strsplit(text, "\n", -1);
}

static void draw_line(int y, const char *text, attr_t attributes)
{
    g_autofree char *cut = g_utf8_substring(text, 0, MIN(COLS, g_utf8_strlen(text, -1)));
    attrset(attributes);
    mvaddstr(y, 0, cut);
}

static void draw(Top *top)
{
    static const char *const names[VIEW_COUNT] = {"threads", "functions", "locks", "summary"};
    g_auto(GStrv) lines = make_lines(top);
    g_autofree char *title = g_strdup_printf("dwell top: %s by %s   collection is %s%*s",
                                             names[top->view], live_orders[top->order],
                                             on_off_words[!top->call->session->is_on], COLS, "");
    erase();
    draw_line(0, title, A_REVERSE);
    draw_line(1, "1-4/Tab view  s sort  Enter stack  c collection  q quit", A_DIM);
    bool is_list = top->profile && top->view != VIEW_SUMMARY && !top->shows_stack;
    int room = LINES - BODY_LINE - 1, count = (int)g_strv_length(lines);
    int scrolled = is_list ? MAX(top->selected - room + 1, 0) : 0;
    draw_line(BODY_LINE, count ? lines[0] : "", A_BOLD);
    for (int i = 0; i < room && 1 + scrolled + i < count; i++)
        draw_line(BODY_LINE + 1 + i, lines[1 + scrolled + i],
                  is_list && scrolled + i == top->selected ? A_REVERSE : A_NORMAL);
    refresh();
}

static bool press(Top *top, int key, GError **error)
{
    Session *session = top->call->session;
    if (key == '\t' || (key >= '1' && key < '1' + VIEW_COUNT)) {
        top->view = key == '\t' ? (top->view + 1) % VIEW_COUNT : key - '1';
        top->selected = top->shows_stack = false;
    } else if (key == 's') {
        top->order = live_orders[top->order + 1] ? top->order + 1 : 0;
    } else if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
        top->shows_stack = key != ESCAPE && !top->shows_stack;
    }
    top->selected += (key == KEY_DOWN || key == 'j') - (key == KEY_UP || key == 'k');
    top->must_quit |= key == 'q';
    return key != 'c' || session_switch(session, !session->is_on, error);
}

static bool watch(Top *top, Windows *windows, int64_t interval_ns, GError **error)
{
    Session *session = top->call->session;
    int64_t due_ns = clock_now_ns() + MIN(interval_ns, FIRST_REFRESH_NS);
    while (!top->must_quit && !signals_pending() && session_is_live(session)) {
        draw(top);
        int64_t refresh_ns = due_ns - clock_now_ns(), left_ns = windows_left_ns(windows);
        if (!left_ns)
            break;
        signals_poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, MIN(refresh_ns, left_ns));
        for (int key; (key = getch()) != ERR;)
            if (!press(top, key, error))
                return false;
        if (clock_now_ns() < due_ns)
            continue;
        due_ns = clock_now_ns() + interval_ns;
        /* A stack stays still while it is being read. */
        if (session->is_on && !top->shows_stack) {
            g_clear_pointer(&top->profile, profile_free);
            if (!(top->profile = windows_next(windows, error)))
                return false;
        }
        if (!session_notice_events(session, error))
            return false;
    }
    return true;
}

bool top_run(Call *call, int64_t interval_ns, GError **error)
{
    Windows windows;
    if (!windows_start(&windows, call, error))
        return false;
    SCREEN *screen = newterm(nullptr, call->out, stdin);
    if (!screen)
        return fail(error,
                    "the terminal type '%s' is unknown to terminfo; set TERM or TERMINFO, or use "
                    "`states 1`",
                    g_getenv("TERM") ?: "");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    Top top = {.call = call};
    bool done = watch(&top, &windows, MAX(interval_ns, NS_PER_S / 10), error);
    endwin();
    g_clear_pointer(&top.profile, profile_free);
    signals_clear_interrupt();
    return done && windows_end(&windows, error);
}
