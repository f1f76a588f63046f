/* The symbols of one image, sorted once. A name never reaches beyond its symbol's own size. */
#pragma once

#include "image/elf.h"

typedef struct Symtab Symtab;

Symtab *symtab_new();
void symtab_free(Symtab *symtab);

/* Before any lookup. The Elf must outlive the table. True if it had more than exported names. */
bool symtab_add(Symtab *symtab, Elf *elf);

/* A symbol with no size counts only if it stands at `function_start`. nullptr if there is none. */
const ElfSymbol *symtab_find(Symtab *symtab, uint64_t address, uint64_t function_start);

/* A new array of the ElfSymbols of the variables that a programmer would call this. */
GPtrArray *symtab_variables_named(const Symtab *symtab, const char *name);

/* Of ElfSymbol, in no order. */
const GArray *symtab_all(const Symtab *symtab);
