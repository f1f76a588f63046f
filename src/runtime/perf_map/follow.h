/* Keeps up with one of a JIT's files as it grows. */
#pragma once

#include "base/fd.h"
#include "runtime/perf_map/formats.h"

typedef struct {
    JitParser *parse;
    JitReader reader;
    Fd fd;           /* -1 until there is a file */
    uint64_t offset; /* of the next line or record */
    uint64_t size;   /* when it was last read to its end */
    int64_t modified_ns;
    int64_t current_ns; /* all that was written before then has been read */
    int64_t debt_ns;
    bool is_behind;
    struct {
        uint64_t offset;
        size_t size;
        char bytes[128];
    } last; /* what was read last, by which a file that was written anew shows */
} JitFile;

void jit_file_init(JitFile *file, JitParser *parse);
void jit_file_clear(JitFile *file);

/* Takes over `fd`. What was written before `born_ns` is some earlier process's. */
void jit_file_adopt(JitFile *file, int fd, int64_t born_ns);

/* Reads what was written up to that time, or as much of it as there is time for. */
void jit_file_follow(JitFile *file, int64_t until_ns);

/* nullptr too while the file has not been read to its end, since the rest may replace anything. */
JitFunction *jit_file_find(const JitFile *file, uint64_t address, int64_t at_ns);
