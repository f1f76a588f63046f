#include "source/text.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/text.h"
#include "source/trust.h"
#include "store/output_file.h"

#include <errno.h>
#include <string.h>

enum { MAX_SOURCE_MIB = 16, MAX_SOURCE_SIZE = MAX_SOURCE_MIB << 20, TAB_WIDTH = 8 };

bool source_mapping_check(const char *mapping, GError **error)
{
    const char *sign = strchr(mapping, '=');
    return (sign && sign[1]) ||
           fail_usage(
               error,
               "a source-map reads FROM=TO, as in /build/app=/home/me/app, and '%s' does not",
               mapping);
}

void source_text_free(SourceText *text)
{
    if (!text)
        return;
    g_clear_pointer(&text->lines, g_ptr_array_unref);
    g_free(text->bytes);
    g_free(text->doubt);
    g_free(text);
}

static SourceText *find_archived(const Origins *origins, const SourceClaim *claim)
{
    g_autoptr(sqlite3_stmt) row = origins_ask_archives(
        origins, "SELECT text, doubt FROM source WHERE build_id = ? AND path = ?", claim->module,
        claim->path, 0);
    if (!row || sqlite3_column_bytes(row, 0) > MAX_SOURCE_SIZE)
        return nullptr;
    SourceText text = {g_strdup(row_text(row, 0)),
                       *row_text(row, 1) ? g_strdup(row_text(row, 1)) : nullptr, true};
    return g_memdup2(&text, sizeof text);
}

/* What follows FROM in the path, if that is made of whole names; else nullptr. */
static const char *path_after(const char *path, const char *from, size_t length)
{
    while (length && from[length - 1] == '/')
        length--;
    if (length == 1 && *from == '.' && *path != '/')
        return path;
    if (strncmp(path, from, length) != 0 || (length && path[length] && path[length] != '/'))
        return nullptr;
    return path + length + strspn(path + length, "/");
}

/* Leaves `fd` at -1 if no mapping leads to a file, and fails if one leads to no source file. */
static bool open_mapped(char **map, const char *path, Fd *fd, GError **error)
{
    for (; *map && *fd < 0; map++) {
        const char *to = strchr(*map, '=') + 1,
                   *rest = path_after(path, *map, (size_t)(to - 1 - *map));
        if (!rest)
            continue;
        g_autofree char *folder = g_str_has_prefix(to, "~/")
                                      ? g_build_filename(g_get_home_dir(), to + 2, nullptr)
                                      : g_strdup(to);
        *fd = *rest ? regular_file_open_beneath(folder, rest) : regular_file_open(nullptr, folder);
        if (*fd >= 0 && *rest)
            return trust_check_name(*fd, path, error);
    }
    return true;
}

static bool binary_names_file(const Binary *binary, const SourceClaim *claim)
{
    if (!binary->is_same_build)
        return symbolizer_lists_file(binary->symbolizer, claim->path);
    g_autoptr(GArray) locations =
        symbolizer_locate(binary->symbolizer, claim->address, claim->address);
    for (guint i = 0; i < locations->len; i++)
        if (g_strcmp0(g_array_index(locations, Location, i).file, claim->path) == 0)
            return true;
    return false;
}

static bool open_vouched(const Binary *binary, const Module *module, const SourceClaim *claim,
                         Fd *fd, GError **error)
{
    g_autofree char *folder = *claim->path == '/' ? g_path_get_dirname(claim->path) : g_strdup(".");
    if (*claim->path == '/' && (!binary || !binary_names_file(binary, claim)))
        return fail(
            error,
            "%s is not read, since no copy of %s on this machine names it; say where it is with "
            "--source-map %s=FOLDER, or `archive` the experiment where it was recorded",
            claim->path, module->name, folder);
    errno = ENOENT;
    *fd = *claim->path == '/' ? regular_file_open(binary->image->root, claim->path) : -1;
    if (*fd < 0)
        return fail(error,
                    "%s %s; say where it is with --source-map %s=FOLDER, or `archive` the "
                    "experiment where it is",
                    claim->path,
                    errno == EACCES ? "may not be read" : "is missing, or is no regular file",
                    folder);
    return trust_check_name(*fd, claim->path, error) &&
           trust_check_access(*fd, claim->path, binary, error);
}

static bool read_text(int fd, const struct stat *file, const char *path, SourceText *text,
                      GError **error)
{
    if (file->st_size > MAX_SOURCE_SIZE)
        return fail(error, "%s is larger than the limit of %d MiB", path, MAX_SOURCE_MIB);
    text->bytes = g_malloc0((size_t)file->st_size + 1);
    if (read(fd, text->bytes, (size_t)file->st_size) != file->st_size)
        return fail(error, "cannot read all of %s", path);
    return strlen(text->bytes) == (size_t)file->st_size ||
           fail(error, "%s has NUL bytes: it is not text, or is in UTF-16", path);
}

static int64_t modified_us(const struct stat *file)
{
    return CLAMP(file->st_mtim.tv_sec, 0, UINT32_MAX) * US_PER_S +
           file->st_mtim.tv_nsec / NS_PER_US;
}

/* By the best evidence that there is. */
static const char *find_doubt(const Origins *origins, const Binary *binary,
                              const SourceClaim *claim, const struct stat *file, const char *bytes)
{
    bool is_same_build = binary && binary->is_same_build;
    SourceStamp stamp = is_same_build
                            ? symbolizer_stamp(binary->symbolizer, claim->address, claim->path)
                            : (SourceStamp){};
    if (stamp.has_md5) {
        g_autofree char *then = hex_from_bytes(stamp.md5, MD5_SIZE);
        g_autofree char *now = g_compute_checksum_for_string(G_CHECKSUM_MD5, bytes, -1);
        return strcmp(then, now) ? "has changed: its MD5 is not the one that the compiler noted"
                                 : nullptr;
    }
    if (stamp.size && stamp.size != (uint64_t)file->st_size)
        return "has changed: its size is not the one that the compiler noted";
    if (stamp.modified_s)
        return stamp.modified_s != (uint64_t)file->st_mtime
                   ? "may have changed: its date is not the one that the compiler noted"
                   : nullptr;
    if (is_same_build && modified_us(file) > modified_us(&binary->file))
        return "may have changed: it is newer than the binary";
    int64_t started_us =
        recording_number(profile_recording(origins->profile, 0), "started_unix_us");
    return started_us && modified_us(file) > started_us
               ? "may have changed: it is newer than the recording"
               : nullptr;
}

SourceText *source_text_find(Origins *origins, const SourceClaim *claim, GError **error)
{
    g_autoptr(SourceText) text = find_archived(origins, claim);
    if (text)
        return g_steal_pointer(&text);
    const Module *module = profile_module(origins->profile, claim->module);
    const Binary *binary = origins_binary(origins, claim->module);
    g_auto(Fd) fd = -1;
    if (!open_mapped(origins->source_map, claim->path, &fd, error))
        return nullptr;
    text = g_new0(SourceText, 1);
    text->is_of_other_build = fd < 0 && binary && !binary->is_same_build &&
                              (*module->identity || *binary->image->build_id);
    if (fd < 0 && !open_vouched(binary, module, claim, &fd, error))
        return nullptr;
    struct stat file = {};
    fstat(fd, &file);
    if (!output_check_input(fd, error) || !read_text(fd, &file, claim->path, text, error))
        return nullptr;
    text->doubt = g_strdup(find_doubt(origins, binary, claim, &file, text->bytes));
    return g_steal_pointer(&text);
}

SourceText *source_text_find_aloud(Origins *origins, const SourceClaim *claim)
{
    g_autoptr(GError) error = nullptr;
    SourceText *text = source_text_find(origins, claim, &error);
    if (!text)
        notice("%s", error->message);
    else if (text->doubt)
        notice("%s%s %s, so the times may stand at the wrong lines", claim->path,
               text->is_archived ? ", as archived," : "", text->doubt);
    return text;
}

const char *source_text_line(SourceText *text, int64_t number)
{
    if (text && !text->lines) {
        text->lines = g_ptr_array_new_with_free_func(g_free);
        const char *next = text->bytes + text_mark_length(text->bytes);
        while (*next) {
            size_t length = strcspn(next, "\r\n");
            g_ptr_array_add(text->lines, g_strndup(next, length));
            next += length;
            next += next[0] == '\r' && next[1] == '\n' ? 2 : *next != 0;
        }
    }
    return text && number > 0 && number <= text->lines->len ? text->lines->pdata[number - 1]
                                                            : nullptr;
}

char *source_line_expand(const char *line)
{
    GString *expanded = g_string_new(nullptr);
    for (; *line; line++)
        if (*line == '\t')
            g_string_append_printf(expanded, "%*s", TAB_WIDTH - (int)(expanded->len % TAB_WIDTH),
                                   "");
        else
            g_string_append_c(expanded, *line);
    return g_string_free(expanded, FALSE);
}
