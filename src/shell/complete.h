/* What may be typed next. */
#pragma once

#include "shell/shell.h"

/*
 * The words that could stand after `before`, the start of the line, as a new array of strings.
 * nullptr means that it is a file's name.
 */
GPtrArray *complete_candidates(Shell *shell, const char *before, const char *word);

/*
 * The same for a Unix shell, whose `line` starts with dwell's name and ends at the cursor. Prints
 * its last word and then the candidates, unquoted and one a line. False if it is a file's name.
 */
bool complete_command_line(Shell *shell, const Command *program, const char *line, FILE *out);
