#include "record/rename.h"

#include "base/error.h"
#include "base/notice.h"
#include "base/signals.h"
#include "record/stacks.h"
#include "store/file.h"

typedef struct {
    uint32_t row;
    uint64_t address, function_start;
} FrameRow;

typedef struct {
    Image *image; /* with no file: only its path and build id are known */
    NameQuality quality;
    GArray *frames;
} ModuleRows;

static void module_rows_clear(gpointer data)
{
    ModuleRows *module = data;
    image_free(module->image);
    g_array_unref(module->frames);
}

static bool read_modules(const char *path, GArray *modules, GError **error)
{
    g_autoptr(sqlite3) db = experiment_open(path, error);
    if (!db)
        return false;
    g_autoptr(sqlite3_stmt) row = nullptr;
    int result = sqlite3_prepare_v2(
        db,
        "SELECT module.id, path, build_id, names, frame.id, address, function_start"
        " FROM frame JOIN module ON module.id = frame.module"
        " WHERE build_id != '' AND build_id NOT GLOB '*[^0-9a-f]*' ORDER BY module.id",
        -1, &row, nullptr);
    ModuleRows module = {};
    while (row && (result = sqlite3_step(row)) == SQLITE_ROW) {
        uint32_t id = (uint32_t)sqlite3_column_int64(row, 0);
        if (!module.image || module.image->id != id) {
            module.image =
                image_new(id, (const char *)sqlite3_column_text(row, 1) ?: "", nullptr, -1);
            g_free(module.image->build_id);
            module.image->build_id = g_strdup((const char *)sqlite3_column_text(row, 2));
            module.quality =
                (NameQuality)CLAMP(sqlite3_column_int(row, 3), NAMES_NONE, NAMES_DEBUG);
            module.frames = g_array_new(FALSE, FALSE, sizeof(FrameRow));
            g_array_append_val(modules, module);
        }
        FrameRow frame = {(uint32_t)sqlite3_column_int64(row, 4),
                          (uint64_t)sqlite3_column_int64(row, 5),
                          (uint64_t)sqlite3_column_int64(row, 6)};
        g_array_append_val(module.frames, frame);
    }
    return experiment_check_scan(db, result, path, error);
}

static bool rename_module(Writer *writer, const ModuleRows *module, DebugSearch *search)
{
    if (module->quality == NAMES_DEBUG)
        return false;
    progress_show("looking for the names of %s", module->image->path);
    Symbolizer *symbolizer = symbolizer_new(module->image, search);
    NameQuality quality = symbolizer_quality(symbolizer);
    for (guint i = 0; quality > module->quality && i < module->frames->len; i++) {
        const FrameRow *frame = &g_array_index(module->frames, FrameRow, i);
        g_autoptr(GArray) locations =
            symbolizer_locate(symbolizer, frame->address, frame->function_start);
        if (locations->len)
            write_locations(writer, frame->row, locations);
    }
    if (quality > module->quality)
        WRITE(writer, SET_MODULE_NAMES, NUMBER(module->image->id), NUMBER(quality));
    symbolizer_free(symbolizer);
    return quality > module->quality;
}

bool experiment_rename_frames(const char *path, const char *debug_path, unsigned *improved,
                              GError **error)
{
    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(ModuleRows));
    g_array_set_clear_func(modules, module_rows_clear);
    Writer *writer = read_modules(path, modules, error) ? writer_open(path, error) : nullptr;
    if (!writer)
        return false;
    g_auto(GStrv) folders = debug_path ? g_strsplit(debug_path, ":", -1) : nullptr;
    DebugSearch search = {.folders = folders};
    for (guint i = 0; i < modules->len && !signals_pending(); i++)
        *improved += rename_module(writer, &g_array_index(modules, ModuleRows, i), &search);
    progress_clear();
    bool done = signals_pending() ? fail(error, "interrupted")
                                  : writer_commit(writer) || fail(error, "cannot write %s: %s",
                                                                  path, writer_failure(writer));
    writer_close(writer);
    return done;
}
