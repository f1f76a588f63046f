/* What dwell says about its work, on stderr. For the front process's one thread. */
#pragma once

#include <glib.h>

/* Prints "dwell: " and the message, made printable. */
void notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Shows one line that the next replaces. Nothing is shown unless stderr is a terminal. */
void progress_show(const char *format, ...) G_GNUC_PRINTF(1, 2);
void progress_clear();

/* Clears the terminal's last line, before something else is printed. Notices do this themselves. */
void notice_make_room();

/* For whoever has put something on that line: `clear` is called once, if room is needed. */
void notice_on_need_of_room(void (*clear)());
