/* The formats that other tools read. A new one is a file here and a row in export.c. */
#pragma once

#include "query/query.h"

#include <stdio.h>

/* What to export. A format runs the queries that it needs. */
typedef struct {
    char *const *paths; /* of experiments, ended by nullptr */
    const Filter *filter;
    bool with_threads, with_states;
    /* The baseline of a comparison, and what the user calls it; all nullptr if there is none. */
    char *const *against_paths;
    const Filter *against_filter;
    const char *against_name;
} ExportJob;

typedef struct {
    const char *name;
    const char *const *suffixes; /* of the files that imply it, ended by nullptr */
    bool is_binary;
    /* Returns the profile that it has written, for the caller to free; nullptr on failure. */
    Profile *(*write)(const ExportJob *job, FILE *out, GError **error);
    const char *const *options; /* of `export`'s own, those it uses; ended by nullptr, or nullptr */
} ExportFormat;

/* In step with each other, and ended by nullptr. */
extern const char *const export_names[];
extern const ExportFormat *const export_formats[];

/* nullptr if the name implies none. */
const ExportFormat *export_format_of_file(const char *path);

/* Stacks of functions, by thread if the job asks for that. */
Profile *export_read_stacks(const ExportJob *job, GError **error);
