#include "symbol/debug_file.h"

#include "base/clock.h"
#include "base/fd.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
constexpr int64_t SERVER_SILENCE_NS = 3 * NS_PER_S;
constexpr int64_t SERVER_TOTAL_NS = 120 * NS_PER_S;
constexpr uint64_t MAX_EMBEDDED_SIZE = UINT64_C(256) << 20;

typedef struct {
    const char *build_id; /* "" if the checksum has to do */
    GElf_Word checksum;
} Wanted;

static Elf *open_if_wanted(const char *root, const char *path, const Wanted *wanted)
{
    g_auto(Fd) fd = regular_file_open(root, path);
    g_autoptr(Elf) elf = elf_from_fd(fd);
    if (!elf)
        return nullptr;
    size_t size = 0;
    const Bytef *bytes = (const Bytef *)elf_rawfile(elf, &size);
    g_autofree char *build_id = elf_build_id(elf);
    bool matches = *wanted->build_id ? strcmp(build_id, wanted->build_id) == 0
                                     : crc32_z(0, bytes, size) == wanted->checksum;
    return matches ? g_steal_pointer(&elf) : nullptr;
}

/* In the target's own view first, then in dwell's. */
static Elf *open_in_either_view(const Image *image, const char *path, const Wanted *wanted)
{
    return (image->root ? open_if_wanted(image->root, path, wanted) : nullptr)
               ?: open_if_wanted(nullptr, path, wanted);
}

/* `relative` under each debug folder. */
static Elf *open_in_folders(const DebugSearch *search, const Image *image, const char *relative,
                            const Wanted *wanted)
{
    for (char **folder = search->folders; folder && *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, relative, nullptr);
        Elf *elf = open_if_wanted(nullptr, path, wanted);
        if (elf)
            return elf;
    }
    g_autofree char *path = g_build_filename(SYSTEM_DEBUG_FOLDER, relative, nullptr);
    return open_in_either_view(image, path, wanted);
}

static Elf *open_by_build_id(const DebugSearch *search, const Image *image, const Wanted *wanted)
{
    if (strlen(wanted->build_id) < 4)
        return nullptr;
    g_autofree char *relative =
        g_strdup_printf(".build-id/%.2s/%s.debug", wanted->build_id, wanted->build_id + 2);
    return open_in_folders(search, image, relative, wanted);
}

static Elf *open_by_link(const DebugSearch *search, const Image *image, const char *link,
                         const Wanted *wanted)
{
    g_autofree char *folder = g_path_get_dirname(image->path);
    g_autofree char *beside = g_build_filename(folder, link, nullptr);
    g_autofree char *hidden = g_build_filename(folder, ".debug", link, nullptr);
    return open_in_either_view(image, beside, wanted)
               ?: open_in_either_view(image, hidden, wanted)
               ?: open_in_folders(search, image, beside, wanted)
               ?: open_in_folders(search, image, link, wanted);
}

/* The user may have put the unstripped file itself, or NAME.debug, in a debug folder. */
static Elf *open_by_name(const DebugSearch *search, const Image *image, const Wanted *wanted)
{
    if (!*wanted->build_id || !search->folders)
        return nullptr;
    g_autofree char *name = g_path_get_basename(image->path);
    g_autofree char *suffixed = g_strconcat(name, ".debug", nullptr);
    return open_in_folders(search, image, suffixed, wanted)
               ?: open_in_folders(search, image, name, wanted);
}

static struct {
    _Atomic int64_t started_ns, progressed_ns;
    _Atomic long received;
} download;

static bool download_is_overdue()
{
    return clock_now_ns() - download.progressed_ns > SERVER_SILENCE_NS ||
           clock_now_ns() - download.started_ns > SERVER_TOTAL_NS;
}

static int watch_download(debuginfod_client *client, long received, long total)
{
    if (total > 0 && received != download.received)
        download.progressed_ns = clock_now_ns();
    download.received = received;
    return download_is_overdue();
}

#define LOADED(library, function) ((typeof(&(function)))dlsym(library, #function))

/*
 * Loaded only when needed: with curl and its TLS libraries, it would triple every start of dwell.
 */
static void *load_client()
{
    return dlopen("libdebuginfod.so.1", RTLD_LAZY);
}

static bool has_servers()
{
    return *(g_getenv("DEBUGINFOD_URLS") ?: "");
}

bool debug_servers_lack_client()
{
    return has_servers() && !load_client();
}

/* Takes the build id, and returns the file's descriptor. */
static gpointer fetch(gpointer build_id)
{
    void *library = load_client();
    debuginfod_client *client = LOADED(library, debuginfod_begin)();
    int fd = -1;
    if (client) {
        LOADED(library, debuginfod_set_progressfn)(client, watch_download);
        fd = LOADED(library, debuginfod_find_debuginfo)(client, build_id, 0, nullptr);
        LOADED(library, debuginfod_end)(client);
    }
    g_free(build_id);
    return GINT_TO_POINTER(fd);
}

static Elf *open_from_server(DebugSearch *search, const Wanted *wanted)
{
    if (!has_servers() || !*wanted->build_id || search->server_failed || !load_client())
        return nullptr;
    /* In a thread that can be left behind: newer clients cannot be cancelled until a server
     * answers. */
    download.started_ns = download.progressed_ns = clock_now_ns();
    pthread_t thread;
    if (pthread_create(&thread, nullptr, fetch, g_strdup(wanted->build_id)) != 0)
        return nullptr;
    gpointer result = GINT_TO_POINTER(-1);
    bool is_over = false;
    while (!(is_over = pthread_tryjoin_np(thread, &result) == 0) && !download_is_overdue())
        g_usleep(1000);
    if (!is_over)
        pthread_detach(thread);
    g_auto(Fd) fd = GPOINTER_TO_INT(result);
    search->server_failed = fd < 0 && download_is_overdue();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return open_if_wanted(nullptr, path, wanted);
}

Elf *debug_file_find(DebugSearch *search, const Image *image)
{
    Wanted wanted = {image->build_id, 0};
    const char *link =
        image->naming_elf ? dwelf_elf_gnu_debuglink(image->naming_elf, &wanted.checksum) : nullptr;
    return open_by_build_id(search, image, &wanted)
               ?: (link ? open_by_link(search, image, link, &wanted) : nullptr)
               ?: open_by_name(search, image, &wanted) ?: open_from_server(search, &wanted);
}

Elf *debug_file_find_shared(DebugSearch *search, const Image *image, const char *path,
                            const char *build_id)
{
    Wanted wanted = {build_id, 0};
    const char *in_dwz = strstr(path, ".dwz/");
    return open_by_build_id(search, image, &wanted)
               ?: (*path == '/' ? open_in_either_view(image, path, &wanted) : nullptr)
               ?: open_by_link(search, image, in_dwz ?: path, &wanted)
               ?: open_from_server(search, &wanted);
}

Elf *debug_file_embedded(Elf *elf)
{
    GElf_Shdr header;
    lzma_stream stream = LZMA_STREAM_INIT;
    stream.next_in = elf_section_bytes(elf, ".gnu_debugdata", &header);
    if (!stream.next_in || lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0) != LZMA_OK)
        return nullptr;
    stream.avail_in = header.sh_size;
    g_auto(Fd) fd = memfd_create("symbols", MFD_CLOEXEC);
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && stream.total_out < MAX_EMBEDDED_SIZE) {
        uint8_t buffer[1 << 16];
        stream.next_out = buffer;
        stream.avail_out = sizeof buffer;
        result = lzma_code(&stream, LZMA_FINISH);
        if (write(fd, buffer, sizeof buffer - stream.avail_out) < 0)
            result = LZMA_BUF_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? elf_from_fd(fd) : nullptr;
}
