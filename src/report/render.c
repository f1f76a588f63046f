/* A table as text, JSON or CSV. Whatever its fields hold stays text in each. */
#include "report/table.h"

#include "base/text.h"
#include "base/units.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

/* One long name should not push every later column off the screen. */
enum { MAX_PADDED_WIDTH = 60, GAP = 2 };

static const Column *column_at(const Table *table, guint index)
{
    return &g_array_index(table->columns, Column, index);
}

static Field field_at(const Table *table, guint row, guint column)
{
    return ((const Field *)table->rows->pdata[row])[column];
}

static bool is_unknown(ColumnType type, Field field)
{
    return type == COLUMN_TEXT ? !field.text : !isfinite(field.number);
}

static char *field_for_reading(ColumnType type, Field field)
{
    static const int decimals[] = {
        [COLUMN_SECONDS] = 3, [COLUMN_PERCENT] = 1, [COLUMN_REAL] = 1, [COLUMN_BOOLEAN] = 0};
    if (is_unknown(type, field))
        return g_strdup("-");
    if (type == COLUMN_LATENCY)
        return g_strdup(duration_format(llround(MIN(field.number, 1e9) * 1e9)).text);
    return type == COLUMN_TEXT ? text_printable(field.text)
                               : g_strdup_printf("%.*f", decimals[type], field.number);
}

static void print_line(const Table *table, char **cells, const int *widths, FILE *out)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    for (guint i = 0; i < table->columns->len; i++) {
        if (!column_at(table, i)->heading)
            continue;
        int padding = MAX(widths[i] - text_width(cells[i]), 0);
        int before = column_at(table, i)->type == COLUMN_TEXT ? 0 : padding;
        g_string_append_printf(line, "%*s%s%*s", before, "", cells[i], padding - before + GAP, "");
    }
    fprintf(out, "%s\n", g_strchomp(line->str));
}

static void render_text(const Table *table, FILE *out)
{
    guint count = table->columns->len;
    g_autofree int *widths = g_new0(int, count);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (guint row = 0; row <= table->rows->len; row++) {
        for (guint i = 0; i < count; i++) {
            const Column *column = column_at(table, i);
            char *cell = !column->heading ? g_strdup("")
                         : row ? field_for_reading(column->type, field_at(table, row - 1, i))
                               : text_printable(column->heading);
            int width = text_width(cell);
            widths[i] = CLAMP(width, widths[i], MAX_PADDED_WIDTH);
            g_ptr_array_add(cells, cell);
        }
    }
    for (guint start = 0; start < cells->len; start += count)
        print_line(table, (char **)cells->pdata + start, widths, out);
}

static json_t *field_as_json(ColumnType type, Field field)
{
    if (is_unknown(type, field))
        return json_null();
    if (type == COLUMN_TEXT) {
        g_autofree char *valid = g_utf8_make_valid(field.text, -1);
        return json_string(valid);
    }
    if (type == COLUMN_BOOLEAN)
        return json_boolean(field.number != 0);
    return type == COLUMN_INTEGER ? json_integer(llround(field.number))
                                  : json_real(round(field.number * 1e9) / 1e9);
}

static void print_json_row(const Table *table, guint row, size_t flags, FILE *out)
{
    json_auto_t *object = json_object();
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = column_at(table, i);
        if (column->key)
            json_object_set_new(object, column->key,
                                field_as_json(column->type, field_at(table, row, i)));
    }
    json_dumpf(object, out, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
}

static void print_json_rows(const char *key, const Table *table, FILE *out)
{
    fprintf(out, "\"%s\": [", key);
    for (guint row = 0; row < table->rows->len; row++) {
        fputs(row ? ",\n  " : "\n  ", out);
        print_json_row(table, row, 0, out);
    }
    fputs("\n]", out);
}

static void render_json(const Table *table, FILE *out)
{
    fputc('{', out);
    print_json_rows("rows", table, out);
    fputs("}\n", out);
}

void table_render_headed_json(const Table *table, guint row, const NamedTable *more, FILE *out)
{
    fputc('{', out);
    print_json_row(table, row, JSON_EMBED, out);
    fputs(",\n", out);
    print_json_rows("rows", table, out);
    for (; more->key; more++) {
        fputs(", ", out);
        print_json_rows(more->key, more->table, out);
    }
    fputs("}\n", out);
}

static void print_csv_text(const char *text, FILE *out)
{
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) safe = g_string_new(printable);
    /* A spreadsheet would run a cell that starts like a formula. */
    if (strspn(printable + strspn(printable, " "), "=+-@"))
        g_string_prepend_c(safe, '\'');
    bool needs_quotes = strpbrk(safe->str, "\",;") != nullptr;
    g_string_replace(safe, "\"", "\"\"", 0);
    fprintf(out, needs_quotes ? "\"%s\"" : "%s", safe->str);
}

static void print_csv_field(ColumnType type, Field field, FILE *out)
{
    if (is_unknown(type, field))
        return;
    if (type == COLUMN_TEXT)
        print_csv_text(field.text, out);
    else
        fprintf(out, "%.*f",
                type == COLUMN_INTEGER || type == COLUMN_BOOLEAN ? 0
                : type == COLUMN_LATENCY                         ? 9
                                                                 : 6,
                field.number);
}

static void render_csv(const Table *table, FILE *out)
{
    for (guint row = 0; row <= table->rows->len; row++) {
        const char *separator = "";
        for (guint i = 0; i < table->columns->len; i++) {
            const Column *column = column_at(table, i);
            if (!column->key)
                continue;
            fputs(separator, out);
            separator = ",";
            if (row)
                print_csv_field(column->type, field_at(table, row - 1, i), out);
            else
                print_csv_text(column->key, out);
        }
        fputc('\n', out);
    }
}

void table_render(const Table *table, Format format, FILE *out)
{
    static void (*const renderers[])(const Table *, FILE *) = {
        [FORMAT_TEXT] = render_text, [FORMAT_JSON] = render_json, [FORMAT_CSV] = render_csv};
    renderers[format](table, out);
}
