/*
 * Every file that a command writes. A regular file is written under a temporary name with mode
 * 0600 and then renamed, so the destination is either unchanged or complete. A device, a FIFO or a
 * descriptor such as /dev/stdout is written directly. For the front process's one thread.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef enum {
    OUTPUT_REPLACE = 1 << 0,    /* the destination may exist */
    OUTPUT_APPEND = 1 << 1,     /* add to the destination directly, creating it if necessary */
    OUTPUT_EXPERIMENT = 1 << 2, /* only an experiment replaces one, and it needs a regular file */
    OUTPUT_HAS_FORCE_OPTION = 1 << 3, /* the error for an existing file suggests --force */
} OutputFlags;

/* For a command that has a --force option. */
static inline OutputFlags output_get_force_flags(bool is_forced)
{
    return is_forced ? OUTPUT_REPLACE : OUTPUT_HAS_FORCE_OPTION;
}

typedef struct OutputFile OutputFile;

/* Refuses an experiment that is being written, an input, and another open OutputFile's path. */
OutputFile *output_file_open(const char *path, OutputFlags flags, GError **error);

/* Write to one of these. An OUTPUT_EXPERIMENT always has a temporary path. */
FILE *output_file_get_stream(const OutputFile *file);
const char *output_file_get_temporary_path(const OutputFile *file);

/* Flushes, closes and renames, and reports any error since the file was opened. */
bool output_file_commit(OutputFile *file, GError **error);

/*
 * For an experiment that must neither replace the destination nor be lost: renames it to the first
 * free NAME.N.dwell, if it can. Returns its path.
 */
char *output_file_commit_beside(OutputFile *file);

/* Leaves the temporary file to the caller, to rename or remove. */
void output_file_keep_temporary(OutputFile *file);

/* Removes the temporary file, unless it has been committed. */
void output_file_free(OutputFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_file_free)

/* Fails if `fd` is the destination of an open OutputFile, which then cannot be committed. */
bool output_check_input(int fd, GError **error);

/* Between these calls, which nest, `fd` is refused as a destination. For a running script. */
void output_push_input(int fd);
void output_pop_input();

/* Reports any write error on `stream`. A pipe with no reader is not one, but is counted. */
bool output_flush(FILE *stream, const char *name, GError **error);
unsigned output_count_broken_pipes();
