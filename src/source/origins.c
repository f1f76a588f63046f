#include "source/origins.h"

#include "base/error.h"
#include "base/fd.h"
#include "store/file.h"
#include "store/output_file.h"

#include <string.h>

static void binary_free(gpointer data)
{
    Binary *binary = data;
    if (!binary)
        return;
    g_clear_pointer(&binary->symbolizer, symbolizer_free);
    g_clear_pointer(&binary->functions, function_index_free);
    g_clear_pointer(&binary->imports, g_hash_table_unref);
    image_free(binary->image);
    g_free(binary);
}

static void archive_close(gpointer db)
{
    sqlite3_close(db);
}

Origins *origins_new(const Profile *profile, char **source_map, const char *debug_path,
                     GError **error)
{
    g_autoptr(Origins) origins = g_new(Origins, 1);
    *origins = (Origins){.profile = profile,
                         .search.folders = debug_path ? g_strsplit(debug_path, ":", -1) : nullptr,
                         .pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                         .archives = g_ptr_array_new_with_free_func(archive_close),
                         .binaries = g_hash_table_new_full(nullptr, nullptr, nullptr, binary_free)};
    origins->source_map = source_map;
    for (guint i = 0; i < profile->recordings->len; i++) {
        const char *path = profile_recording(profile, i)->path;
        g_autoptr(sqlite3) db = experiment_open(path, error);
        if (!db)
            return nullptr;
        /* Only an archive stays open, since a reader holds up whoever is still recording. */
        if (sqlite3_table_column_metadata(db, nullptr, "source", nullptr, nullptr, nullptr, nullptr,
                                          nullptr, nullptr) != SQLITE_OK)
            continue;
        /* Now, since a lookup does not tell a failed read from a missing row. */
        if (!experiment_verify(db, path, error))
            return nullptr;
        g_ptr_array_add(origins->archives, g_steal_pointer(&db));
    }
    return g_steal_pointer(&origins);
}

void origins_free(Origins *origins)
{
    g_hash_table_unref(origins->binaries);
    g_ptr_array_unref(origins->archives);
    g_array_unref(origins->pids);
    g_strfreev(origins->search.folders);
    g_strfreev(origins->source_map);
    g_free(origins);
}

sqlite3_stmt *origins_ask_archives(const Origins *origins, const char *sql, uint32_t module,
                                   const char *path, uint64_t address)
{
    for (guint i = 0; i < origins->archives->len; i++) {
        g_autoptr(sqlite3_stmt) row = nullptr;
        if (sqlite3_prepare_v2(origins->archives->pdata[i], sql, -1, &row, nullptr) != SQLITE_OK)
            continue;
        sqlite3_bind_text(row, 1, profile_module(origins->profile, module)->identity, -1,
                          SQLITE_STATIC);
        if (path)
            sqlite3_bind_text(row, 2, path, -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(row, 2, (int64_t)address);
        if (sqlite3_step(row) == SQLITE_ROW)
            return g_steal_pointer(&row);
    }
    return nullptr;
}

static bool is_debug_only(Elf *elf)
{
    GElf_Shdr header;
    return elf_find_section(elf, ".debug_info", &header) &&
           !elf_find_section(elf, ".text", &header);
}

/* Takes over `opened`. With `any_build`, it need not be the recorded build. */
static Binary *binary_open(const Module *module, const char *view, int opened, bool any_build)
{
    g_auto(Fd) fd = opened;
    output_check_input(fd, nullptr); /* the output then fails at its commit */
    Binary *binary = g_new0(Binary, 1);
    binary->image = image_new(0, module->path, view, fd);
    binary->is_same_build =
        *module->identity && strcmp(binary->image->identity, module->identity) == 0;
    if (fd >= 0 && binary->image->elf && (binary->is_same_build || any_build) &&
        !is_debug_only(binary->image->elf) && fstat(fd, &binary->file) == 0)
        return binary;
    binary_free(binary);
    return nullptr;
}

static Binary *find_in_views(const Origins *origins, const Module *module, bool any_build)
{
    Binary *binary = nullptr;
    if (*module->path != '/')
        return nullptr;
    for (guint i = 0; !binary && i < origins->pids->len; i++) {
        pid_t pid = g_array_index(origins->pids, pid_t, i);
        g_autofree char *view = g_strdup_printf("/proc/%d/root", pid);
        g_autofree char *running = g_strdup_printf("/proc/%d/exe", pid);
        binary = binary_open(module, view, regular_file_open(view, module->path), any_build)
                     ?: binary_open(module, view, regular_file_open(nullptr, running), false);
    }
    /* Under a root, even this one, /proc/self/cwd and its kin lead nowhere. */
    if (binary || (any_build && origins->pids->len))
        return binary;
    return binary_open(module, "/", regular_file_open("/", module->path), any_build);
}

static Binary *find_on_debug_path(const Origins *origins, const Module *module)
{
    const char *id = module->build_id;
    if (strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
        return nullptr;
    Binary *binary = nullptr;
    for (char **folder = origins->search.folders; !binary && folder && *folder; folder++) {
        g_auto(GStrv) paths = g_new0(char *, 5);
        paths[0] = g_build_filename(*folder, module->name, nullptr);
        paths[1] = g_build_filename(*folder, module->path, nullptr);
        paths[2] = g_strdup_printf("%s/.build-id/%.2s/%s", *folder, id, id + 2);
        paths[3] = g_strconcat(paths[2], ".debug", nullptr);
        for (char **path = paths; !binary && *path; path++)
            if (!strstr(*path + strlen(*folder), "/../"))
                binary = binary_open(module, "/", regular_file_open(nullptr, *path), false);
    }
    return binary;
}

static bool was_recorded_here(const Profile *profile)
{
    for (guint i = 0; i < profile->recordings->len; i++)
        if (strcmp(recording_text(profile_recording(profile, i), "host"), g_get_host_name()) != 0)
            return false;
    return true;
}

const Binary *origins_binary(Origins *origins, uint32_t module)
{
    gpointer known = nullptr;
    if (!module ||
        g_hash_table_lookup_extended(origins->binaries, GUINT_TO_POINTER(module), nullptr, &known))
        return known;
    const Module *wanted = profile_module(origins->profile, module);
    Binary *binary = find_in_views(origins, wanted, false) ?: find_on_debug_path(origins, wanted);
    if (!binary && was_recorded_here(origins->profile))
        binary = find_in_views(origins, wanted, true);
    if (binary) {
        binary->symbolizer = symbolizer_new(binary->image, &origins->search);
        binary->functions = function_index_new(binary->image);
        binary->imports = elf_import_slots(binary->image->elf);
    }
    g_hash_table_insert(origins->binaries, GUINT_TO_POINTER(module), binary);
    return binary;
}

const Binary *origins_same_build(Origins *origins, uint32_t module, GError **error)
{
    const Binary *binary = origins_binary(origins, module);
    const Module *wanted = profile_module(origins->profile, module);
    if (binary && binary->is_same_build)
        return binary;
    if (!module || *wanted->path == '[')
        (void)fail(error, "%s is not in any file", module ? wanted->path : "its code");
    else if (*wanted->identity && !*wanted->build_id)
        (void)fail(error,
                   "%s %s, and has no build id by which to know a copy; `archive` the experiment "
                   "before the file changes, or link it with -Wl,--build-id",
                   wanted->path, binary ? "is now another file" : "is not here as it was recorded");
    else if (!*wanted->build_id)
        (void)fail(error,
                   "no build id is recorded for %s, so no file can be shown to hold the code that "
                   "ran; link it with -Wl,--build-id",
                   wanted->path);
    else
        (void)fail(error,
                   "%s %s; give a folder that holds the one with build id %s as --debug-path, or "
                   "`archive` the experiment where it is",
                   wanted->path, binary ? "is now another build" : "is not here as it was recorded",
                   wanted->build_id);
    return nullptr;
}
