#include "proc/sockets.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELDS = 10, TCP_LISTEN = 0x0a, UNIX_ACCEPTS = 0x10000 };

/* The last field keeps the rest of the line. */
static bool split_fields(char *line, char **fields, int count)
{
    for (int i = 0; i < count; i++) {
        line = line ? line + strspn(line, " ") : nullptr;
        fields[i] = !line ? "" : i == count - 1 ? line : strsep(&line, " ");
    }
    return *fields[count - 2];
}

static unsigned long port_of(const char *endpoint)
{
    return strchr(endpoint, ':') ? strtoul(strchr(endpoint, ':') + 1, nullptr, 16) : 0;
}

/* The kernel prints an address as 32-bit words in the machine's own order. */
static char *host_of(const char *endpoint)
{
    struct in6_addr address = {};
    size_t words = MIN(strcspn(endpoint, ":") / 8, 4);
    for (size_t i = 0; i < words; i++) {
        g_autofree char *digits = g_strndup(endpoint + 8 * i, 8);
        address.s6_addr32[i] = (uint32_t)strtoul(digits, nullptr, 16);
    }
    char text[INET6_ADDRSTRLEN];
    if (words == 1 || IN6_IS_ADDR_V4MAPPED(&address))
        return g_strdup(
            inet_ntop(AF_INET, &address.s6_addr32[words == 1 ? 0 : 3], text, sizeof text));
    return g_strdup_printf("[%s]", inet_ntop(AF_INET6, &address, text, sizeof text));
}

static void add(GHashTable *sockets, const char *inode, char *words)
{
    g_hash_table_insert(sockets, GSIZE_TO_POINTER(strtoul(inode, nullptr, 10)), words);
}

/* The kernel lists listening sockets first. */
static void parse_inet_line(GHashTable *sockets, GHashTable *listening, char *line)
{
    enum { LOCAL = 1, REMOTE, STATE, INODE = 9 };
    char *fields[MAX_FIELDS];
    if (!split_fields(line, fields, MAX_FIELDS))
        return;
    unsigned long port = port_of(fields[LOCAL]), remote_port = port_of(fields[REMOTE]);
    g_autofree char *host = host_of(fields[REMOTE]);
    if (strtoul(fields[STATE], nullptr, 16) == TCP_LISTEN)
        g_hash_table_add(listening, GSIZE_TO_POINTER(port));
    if (!remote_port)
        add(sockets, fields[INODE], g_strdup_printf(SOCKET_FROM_CLIENT "s on :%lu", port));
    else if (g_hash_table_contains(listening, GSIZE_TO_POINTER(port)))
        add(sockets, fields[INODE], g_strdup_printf(SOCKET_FROM_CLIENT " %s on :%lu", host, port));
    else
        add(sockets, fields[INODE], g_strdup_printf("%s:%lu", host, remote_port));
}

/* Only the server's end of a connection bears the path. */
static void parse_unix_line(GHashTable *sockets, char *line)
{
    enum { FLAGS = 3, INODE = 6, PATH };
    char *fields[PATH + 1];
    if (!split_fields(line, fields, PATH + 1))
        return;
    bool accepts = strtoul(fields[FLAGS], nullptr, 16) & UNIX_ACCEPTS;
    add(sockets, fields[INODE],
        *fields[PATH]
            ? g_strdup_printf(SOCKET_FROM_CLIENT "%s on %s", accepts ? "s" : "", fields[PATH])
            : g_strdup("unix socket"));
}

void sockets_parse(GHashTable *sockets, char *text, gboolean is_unix)
{
    g_autoptr(GHashTable) listening = g_hash_table_new(nullptr, nullptr);
    strsep(&text, "\n");
    for (char *line; (line = strsep(&text, "\n"));) {
        if (is_unix)
            parse_unix_line(sockets, line);
        else
            parse_inet_line(sockets, listening, line);
    }
}

GHashTable *sockets_read(pid_t tid)
{
    static const char *const files[] = {"unix", "tcp", "tcp6", "udp", "udp6"};
    GHashTable *sockets = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/net/%s", tid, files[i]);
        g_autofree char *text = nullptr;
        if (g_file_get_contents(path, &text, nullptr, nullptr))
            sockets_parse(sockets, text, i == 0);
    }
    return sockets;
}
