#include "shell/sender.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "proc/process.h"
#include "proc/task.h"
#include "shell/channel.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

constexpr int64_t COPY_INTERVAL_NS = 100 * NS_PER_MS;

static bool is_called(const Address *address, const char *to, pid_t pid)
{
    TaskStat stat;
    return !to || address->dwell == pid ||
           (address->target && (address->target == pid || (task_read_stat(address->target, &stat) &&
                                                           strcmp(stat.name, to) == 0)));
}

/* Those that prove to be ours. A dwell's own address is left out if it has a target's. */
static GArray *find(const char *to)
{
    pid_t pid = 0;
    if (to && !process_find(to, &pid, nullptr))
        pid = 0;
    g_autoptr(GArray) all = channel_list();
    g_autoptr(GHashTable) dwells = g_hash_table_new(nullptr, nullptr);
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Address));
    for (int own = 0; own <= 1; own++) {
        for (guint i = 0; i < all->len; i++) {
            const Address *address = &g_array_index(all, Address, i);
            gpointer key = GINT_TO_POINTER(address->dwell);
            if (own != !address->target || (own && g_hash_table_contains(dwells, key)) ||
                !is_called(address, to, pid))
                continue;
            g_auto(Fd) socket = channel_connect(address);
            if (socket >= 0) {
                g_hash_table_add(dwells, key);
                g_array_append_vals(found, address, 1);
            }
        }
    }
    return found;
}

static Table *tabulate(const GArray *addresses)
{
    static const Column columns[] = {{"dwell", "dwell", COLUMN_INTEGER},
                                     {"pid", "target", COLUMN_INTEGER},
                                     {"name", "name", COLUMN_TEXT}};
    Table *table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < addresses->len; i++) {
        const Address *address = &g_array_index(addresses, Address, i);
        TaskStat stat;
        bool is_named = address->target && task_read_stat(address->target, &stat);
        TABLE_ADD(table, FIGURE(address->dwell),
                  FIGURE(address->target ? (double)address->target : NAN),
                  WORDS(is_named ? stat.name : nullptr));
    }
    table_sort_ascending(table, "dwell");
    return table;
}

Table *sender_list()
{
    g_autoptr(GArray) found = find(nullptr);
    return tabulate(found);
}

bool sender_can_reach(pid_t dwell)
{
    g_autofree char *to = g_strdup_printf("%d", dwell);
    g_autoptr(GArray) found = find(to);
    return found->len > 0;
}

static bool choose(const char *to, Address *chosen, GError **error)
{
    g_autoptr(GArray) found = find(to);
    if (!found->len && to)
        return fail(error,
                    "no dwell of yours is '%s' or is attached to it; `dwell control` lists them",
                    to);
    if (!found->len)
        return fail(error,
                    "no dwell of yours is listening; `dwell control start -p PID` starts one");
    *chosen = g_array_index(found, Address, 0);
    guint same = 1;
    while (same < found->len && g_array_index(found, Address, same).dwell == chosen->dwell)
        same++;
    if (same == found->len)
        return true;
    g_autoptr(Table) table = tabulate(found);
    g_autofree char *text = nullptr;
    size_t size = 0;
    FILE *list = open_memstream(&text, &size);
    table_render(table, FORMAT_TEXT, list);
    fclose(list);
    return fail(error, "several dwells are listening; choose one with --to PID:\n%s",
                g_strchomp(text));
}

static void copy_news(int fd, off_t *copied, FILE *out)
{
    char buffer[BUFSIZ];
    for (ssize_t size; (size = pread(fd, buffer, sizeof buffer, *copied)) > 0; *copied += size)
        fwrite(buffer, 1, (size_t)size, out);
    fflush(out);
}

bool sender_send(const char *to, const char *commands, FILE *out, GError **error)
{
    Address address;
    if (!choose(to, &address, error))
        return false;
    g_auto(Request)
        request = {g_get_current_dir(),
                   g_strdup(commands),
                   {memfd_create("output", MFD_CLOEXEC), memfd_create("notices", MFD_CLOEXEC)}};
    g_auto(Fd) socket = channel_connect(&address);
    if (socket < 0)
        return fail(error, "dwell %d no longer listens", address.dwell);
    if (!channel_send(socket, &request, error))
        return false;
    /* The connection ends after the answer, which for `quit` is once the experiment is closed. */
    off_t copied[2] = {};
    Answer answer = {.status = -1};
    for (ssize_t size = -1; size != 0;) {
        signals_poll(&(struct pollfd){socket, POLLIN, 0}, 1, COPY_INTERVAL_NS);
        size = recv(socket, &answer, sizeof answer, 0);
        size = size < 0 && errno != EAGAIN ? 0 : size;
        copy_news(request.outputs[0], &copied[0], out);
        copy_news(request.outputs[1], &copied[1], stderr);
        if (signals_pending())
            return fail(error, "interrupted");
        if (ferror(out))
            return true; /* as for any command, the shell says whether that is a failure */
    }
    if (answer.status < 0)
        return fail(error, "dwell %d left without answering", address.dwell);
    if (answer.status)
        g_set_error(error, DWELL_ERROR, answer.status, "%.*s", (int)sizeof answer.message,
                    answer.message);
    return !answer.status;
}
