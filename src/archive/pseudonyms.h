/* Random stand-ins for names, and the key file that leads back from them. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Pseudonyms Pseudonyms;

Pseudonyms *pseudonyms_new();
void pseudonyms_free(Pseudonyms *pseudonyms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pseudonyms, pseudonyms_free)

/*
 * The prefix and eight random digits: the same each time, and "" for "". A prefix is small letters
 * and `_`, perhaps after "std::" or "libc-".
 */
const char *pseudonym_for(Pseudonyms *pseudonyms, const char *prefix, const char *name);

/* An address would tell where a process that is still running has its memory. 0 for 0. */
uint64_t pseudonym_for_address(Pseudonyms *pseudonyms, uint64_t address);

/* Writes the key. The caller checks `file` for errors. */
void pseudonyms_write(const Pseudonyms *pseudonyms, FILE *file);
Pseudonyms *pseudonyms_read(const char *path, GError **error);

/* Copies text, with the real names for the pseudonyms in it. */
bool pseudonyms_reveal(const Pseudonyms *pseudonyms, FILE *in, FILE *out, GError **error);
