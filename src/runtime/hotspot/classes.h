/* The names and lines of a JVM's classes and methods. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef struct {
    char *name; /* "java.util.Map$Entry" */
    uint64_t super;
} JavaClass;

typedef struct {
    char *function, *file;
    Range code;         /* its bytecodes */
    GBytes *lines;      /* as the JVM packs them; may be nullptr */
    GHashTable *frames; /* line -> Site, for the interpreter */
    uint64_t holder;    /* its class */
} JavaMethod;

/* What has been read. Whatever it returns lasts until it is forgotten. */
typedef struct {
    const JvmLayout *layout;
    GHashTable *classes, *methods; /* by address */
    GArray *doubtful;              /* keys of either, which last for this sample only */
    uint64_t collections;
} Classes;

void classes_init(Classes *classes, const JvmLayout *layout);
void classes_clear(Classes *classes);

void classes_forget(Classes *classes);
/* The same if a collection has begun since, which frees the methods of a redefined class. */
void classes_refresh(Classes *classes);

/* Both are nullptr if that is not what lies at the address. */
const JavaClass *classes_find(Classes *classes, uint64_t address);
JavaMethod *classes_find_method(Classes *classes, uint64_t address);
/* For a word that may be stale. A dead method still reads well, until another takes its place. */
JavaMethod *classes_try_method(Classes *classes, uint64_t address);

/* Where an instance has the field that this very class declares; 0 if it has none. */
uint32_t classes_field_offset(Classes *classes, uint64_t class, const char *name);

/* 0 if it is not known. */
int method_line(const JvmLayout *layout, const JavaMethod *method, int64_t bytecode_index);
