#include "shell/channel.h"

#include "base/error.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_REQUEST_BYTES = 64 << 10, SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK };

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
} Enclosure;

static char *name_prefix()
{
    g_autofree char *group =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, g_getenv("DWELL_GROUP") ?: "", -1);
    return g_strdup_printf("dwell/%u/%.12s/", geteuid(), group);
}

static socklen_t make_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){AF_UNIX};
    g_strlcpy(address->sun_path + 1, name, sizeof address->sun_path - 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

/* 0 for another user's, and -1 for one of ours that is outside our pid namespace. */
static pid_t own_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_ours =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
    return is_ours ? peer.pid ?: -1 : 0;
}

int channel_listen(pid_t target)
{
    g_autofree char *prefix = name_prefix();
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *name = g_strdup_printf("%s%d/%d/%s", prefix, getpid(), target, random);
    struct sockaddr_un address;
    socklen_t size = make_address(&address, name);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0))
        fd_close(&fd);
    return fd;
}

int channel_connect(const Address *wanted)
{
    struct sockaddr_un address;
    socklen_t size = make_address(&address, wanted->name);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd >= 0 &&
        (connect(fd, (struct sockaddr *)&address, size) != 0 || own_peer(fd) != wanted->dwell))
        fd_close(&fd);
    return fd;
}

bool channel_accept(int listener, int *socket)
{
    *socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (*socket < 0)
        return false;
    if (!own_peer(*socket))
        fd_close(socket);
    return true;
}

GArray *channel_list()
{
    g_autofree char *prefix = name_prefix();
    /* The flag is that of a socket that listens. */
    g_autofree char *pattern = g_strdup_printf(
        " 00010000 0005 01 +\\d+ @(%s([1-9]\\d{0,8})/(\\d{1,9})/[-0-9a-f]{36})$", prefix);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, nullptr);
    g_autofree char *text = nullptr;
    gsize size = 0;
    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(Address));
    if (!g_file_get_contents("/proc/net/unix", &text, &size, nullptr))
        return addresses;
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match_full(regex, text, (gssize)size, 0, 0, &match, nullptr);
         g_match_info_matches(match); g_match_info_next(match, nullptr)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        Address address = {(pid_t)g_ascii_strtoll(parts[2], nullptr, 10),
                           (pid_t)g_ascii_strtoll(parts[3], nullptr, 10)};
        g_strlcpy(address.name, parts[1], sizeof address.name);
        if (address.dwell != getpid())
            g_array_append_val(addresses, address);
    }
    return addresses;
}

bool channel_send(int socket, const Request *request, GError **error)
{
    struct iovec parts[] = {{request->folder, strlen(request->folder) + 1},
                            {request->commands, strlen(request->commands)}};
    if (parts[0].iov_len + parts[1].iov_len > MAX_REQUEST_BYTES)
        return fail_usage(error,
                          "the commands are longer than the limit of %d bytes; send `source FILE`",
                          MAX_REQUEST_BYTES);
    Enclosure enclosure = {.bytes = {}};
    enclosure.header = (struct cmsghdr){CMSG_LEN(sizeof request->outputs), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&enclosure.header), request->outputs, sizeof request->outputs);
    struct msghdr message = {nullptr, 0, parts, G_N_ELEMENTS(parts), &enclosure, sizeof enclosure};
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0 ||
           fail(error, "cannot send the commands: %s", g_strerror(errno));
}

bool channel_receive(int socket, Request *request)
{
    g_autofree char *text = g_malloc0(MAX_REQUEST_BYTES + 2);
    Enclosure enclosure = {.bytes = {}};
    struct msghdr message = {nullptr, 0,          &(struct iovec){text, MAX_REQUEST_BYTES},
                             1,       &enclosure, sizeof enclosure};
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *request = (Request){g_strdup(text), g_strdup(text + strlen(text) + 1), {-1, -1}};
    if (size >= 0 && enclosure.header.cmsg_type == SCM_RIGHTS)
        memcpy(request->outputs, CMSG_DATA(&enclosure.header),
               enclosure.header.cmsg_len - CMSG_LEN(0));
    return size > 0 && !(message.msg_flags & MSG_TRUNC) &&
           fcntl(request->outputs[0], F_GET_SEALS) >= 0 &&
           fcntl(request->outputs[1], F_GET_SEALS) >= 0;
}

void request_clear(Request *request)
{
    g_free(request->folder);
    g_free(request->commands);
    fd_close(&request->outputs[0]);
    fd_close(&request->outputs[1]);
}
