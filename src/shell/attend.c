#include "shell/attend.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/signals.h"
#include "shell/listener.h"
#include "shell/triggers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool is_one_of(const Command *command, const char *const *names)
{
    return command && g_strv_contains(names, command->name);
}

int64_t attend(void *data, Session *waiting, GArray *fds)
{
    Shell *shell = data;
    if (shell->is_aside) {
        listener_watch_sender(shell->listener, fds);
        return FOREVER;
    }
    /* Any other sweep would replace those that it is counting. */
    if (is_one_of(shell->running, LIST("pmp")))
        return FOREVER;
    /* `record -p` has a session of its own, which stands in for the shell's if that is idle. */
    Session *own = shell->session;
    bool is_kept = waiting->keeping == KEEP_NUMBERED;
    shell->session = is_kept && !session_is_live(own) ? waiting : own;
    bool listens = is_kept || !shell->is_one_shot;
    if (listens)
        listener_serve(shell);
    int64_t sleep_ns = triggers_fire(shell);
    if (listens)
        listener_watch(shell->listener, shell->session, fds);
    shell->session = own;
    if (shell->must_quit)
        signals_interrupt();
    return sleep_ns;
}

bool attend_until_readable(Shell *shell, int fd, GError **error)
{
    while (!fd_is_readable(fd) && !signals_pending()) {
        if (!session_notice_events(shell->session, error))
            return false;
        g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
        fd_watch(fds, fd);
        int64_t sleep_ns = attend(shell, shell->session, fds);
        session_watch(shell->session, fds);
        signals_poll((struct pollfd *)fds->data, fds->len, MIN(sleep_ns, 3600 * NS_PER_S));
    }
    return true;
}

void attend_report_lost_reader(Shell *shell)
{
    if (shell->session->is_interactive || signals_pending())
        return;
    shell->has_lost_reader = true;
    signals_interrupt();
}

bool attend_clear_lost_reader(Shell *shell)
{
    bool has_lost_reader = shell->has_lost_reader;
    shell->has_lost_reader = false;
    if (has_lost_reader)
        signals_clear_interrupt();
    return has_lost_reader;
}

bool attend_to_exits(Shell *shell, GError **error)
{
    if (!session_notice_events(shell->session, error))
        return false;
    if (!shell->is_aside) {
        triggers_fire_exits(shell);
        attend_clear_lost_reader(shell); /* there is no wait to end */
    }
    return true;
}

bool attend_at_end(Shell *shell, GError **error)
{
    if (shell->must_quit) {
        signals_clear_interrupt();
        return true;
    }
    if (triggers_have_had_no_chance(shell->triggers))
        notice("triggers end with dwell; to keep watching, put `wait` after them");
    if (shell->session->has_untold_exit)
        return attend_to_exits(shell, error);
    return true;
}

/* Returns the paths as they were. */
static char **anchor_paths(Session *session)
{
    char **before = g_strdupv(session->paths);
    g_autofree char *here = g_get_current_dir();
    for (char **path = session->paths; path && *path; path++) {
        g_autofree char *old = *path;
        *path = *old == '/' ? g_strdup(old) : g_build_filename(here, old, nullptr);
    }
    return before;
}

static bool run_in_folder(Shell *shell, const char *commands, const char *folder, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    if (strcmp(here, folder) == 0)
        return shell_run_line(shell, commands, error);
    Session *session = shell->session;
    g_auto(Fd) home = open(".", O_PATH | O_CLOEXEC);
    g_auto(GStrv) relative = anchor_paths(session);
    g_auto(GStrv) anchored = g_strdupv(session->paths);
    bool done = chdir(folder) == 0 ? shell_run_line(shell, commands, error)
                                   : fail(error, "cannot enter %s: %s", folder, g_strerror(errno));
    g_strfreev(anchor_paths(session));
    if (fchdir(home) != 0) {
        notice("cannot return to %s, so relative paths now start from %s", here, folder);
    } else if (anchored && session->paths &&
               g_strv_equal((const char *const *)anchored, (const char *const *)session->paths)) {
        g_strfreev(session->paths);
        session->paths = g_steal_pointer(&relative);
    }
    return done;
}

bool attend_run_aside(Shell *shell, const char *commands, const char *folder, bool allows_prefixes,
                      GError **error)
{
    notice_make_room();
    fflush(nullptr);
    Shell before = *shell;
    g_autoptr(GHashTable) no_aliases = g_hash_table_new(g_str_hash, g_str_equal);
    shell->out = stdout;
    shell->out_path = nullptr;
    shell->aliases_in_use = no_aliases;
    shell->is_at_prompt = allows_prefixes;
    shell->is_aside = true;
    shell->interrupted = shell->running;
    bool done = run_in_folder(shell, commands, folder, error);
    fflush(stdout);
    shell->out = before.out;
    shell->out_path = before.out_path;
    shell->aliases_in_use = before.aliases_in_use;
    shell->is_at_prompt = before.is_at_prompt;
    shell->is_aside = false;
    shell->interrupted = nullptr;
    return done;
}

bool attend_allows(const Call *call, GError **error)
{
    const Command *command = call->command;
    const char *action = call->operands[0] ?: "";
    if (listener_is_serving(call->shell->listener) &&
        (call->program || is_one_of(command, LIST("run"))))
        return fail(error, "a program that is started this way would have nowhere to write; use "
                           "`dwell control start -- PROGRAM`");
    bool replaces_experiment =
        is_one_of(command, LIST("open", "run", "record")) ||
        (is_one_of(command, LIST("attach")) && !session_is_live(call->session)) ||
        (is_one_of(command, LIST("collect")) && g_ascii_strcasecmp(action, "reset") == 0) ||
        (is_one_of(command, LIST("collector")) && g_ascii_strcasecmp(action, "disable") == 0);
    return !replaces_experiment || !is_one_of(call->shell->interrupted, LIST("record")) ||
           fail(error, "`record` is under way, and `%s%s%s` would take its experiment away",
                command->name, *action ? " " : "", action);
}
