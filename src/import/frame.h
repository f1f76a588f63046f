/* One frame of a saved log, with its function named as dwell would name it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The texts are nullptr and the numbers 0 where the log does not say, but there is always a name.
 */
typedef struct {
    char *name, *module, *file;
    int line;
    uint64_t address; /* in the process, not in the module's file */
} LogFrame;

void log_frame_clear(gpointer frame);

/* Whether the line starts like "#12 ". Gives the number, and what follows it. */
bool frame_line_split(const char *line, int64_t *number, const char **rest);

/* `text` is what follows the number in a line of gdb's or eu-stack's, and is cut up. */
LogFrame frame_from_backtrace(char *text);

/* Takes the place from "FILE:LINE" or "FILE:LINE:COLUMN", if that is what the text is. */
bool frame_set_source(LogFrame *frame, const char *text);

/* Appends the frames of one of pt-pmp's lists to a GArray of LogFrame, up to `most` of them. */
void frames_from_list(const char *list, guint most, GArray *frames);
