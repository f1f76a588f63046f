/* Where a command's result goes, when that is a file or another program. */
#pragma once

#include "shell/split.h"
#include "store/output_file.h"

#include <stdio.h>

typedef struct {
    char *destination;
    FILE *stream;
    OutputFile *file; /* nullptr for a pipe */
} Output;

/* A file is replaced only when the output is closed after a success. */
bool output_open(Output *output, Redirect redirect, const char *destination, GError **error);

/* `succeeded` is the command's outcome, and is returned unless the output has failed. */
bool output_close(Output *output, bool succeeded, GError **error);

/* The error for a Unix command that has ended with this wait status, if it is one. */
bool check_shell_status(const char *command, int status, GError **error);
