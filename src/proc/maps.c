#include "proc/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

static bool take_number(char **cursor, int base, char separator, uint64_t *number)
{
    char *end = nullptr;
    *number = strtoull(*cursor, &end, base);
    if (end == *cursor || *end != separator)
        return false;
    *cursor = end + 1;
    return true;
}

static bool parse_line(char *line, Mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    uint64_t major = 0, minor = 0, inode = 0;
    if (!take_number(&line, 16, '-', &mapping->range.start) ||
        !take_number(&line, 16, ' ', &mapping->range.end) || strnlen(line, 5) < 5)
        return false;
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    line += 5;
    if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &inode))
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = inode;
    line += strspn(line, " ");
    mapping->deleted = g_str_has_suffix(line, deleted);
    if (mapping->deleted)
        line[strlen(line) - strlen(deleted)] = '\0';
    mapping->path = line;
    return mapping->range.start < mapping->range.end;
}

Maps *maps_parse(char *text)
{
    Maps *maps = g_new(Maps, 1);
    *maps = (Maps){g_array_new(FALSE, FALSE, sizeof(Mapping)), text};
    uint64_t reached = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        Mapping mapping;
        /* The file is read in pieces while the process runs, so ranges can come twice. */
        if (parse_line(line, &mapping) && mapping.range.end > reached) {
            while (maps->mappings->len && mapping.range.start < reached) {
                g_array_set_size(maps->mappings, maps->mappings->len - 1);
                guint count = maps->mappings->len;
                reached = count ? g_array_index(maps->mappings, Mapping, count - 1).range.end : 0;
            }
            g_array_append_val(maps->mappings, mapping);
            reached = mapping.range.end;
        }
    }
    return maps;
}

Maps *maps_read(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);
    g_autofree char *text = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, nullptr) || !*text)
        return nullptr;
    return maps_parse(g_steal_pointer(&text));
}

void maps_free(Maps *maps)
{
    if (!maps)
        return;
    g_array_unref(maps->mappings);
    g_free(maps->text);
    g_free(maps);
}
