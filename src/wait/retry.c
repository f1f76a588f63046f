#include "wait/retry.h"

#include "image/gotable.h"
#include "symbol/source.h"
#include "symbol/symtab.h"

#include <fnmatch.h>

enum { RETRIES_WRITE = RETRIES_EINTR | RETRIES_SHORT_COUNT | OWNS_DESCRIPTOR };

/* Patterns for a system call's name, and for a linker's or a runtime's name of a function. */
static const struct {
    const char *syscall, *function;
    unsigned traits;
} known_loops[] = {
    {"write", "_IO_*file_write*", RETRIES_SHORT_COUNT},
    {"write*", "__stdio_write", RETRIES_SHORT_COUNT},
    {"write*", "_ZNSt13basic_filebuf*", RETRIES_SHORT_COUNT},
    {"write", "*3std2io*9write_all*", RETRIES_WRITE},
    {"write", "*3std2io*9flush_buf*", RETRIES_WRITE},
    {"write", "internal/poll.(*FD).Write", RETRIES_WRITE},
    {"write", "java.io.FileOutputStream.writeBytes", RETRIES_WRITE},
    {"write", "sun.nio.ch.NioSocketImpl.tryWrite", RETRIES_WRITE},
    {"send*", "java.net.SocketOutputStream.socketWrite0", RETRIES_WRITE},
    {"getdents*", "*readdir*", RETRIES_SHORT_COUNT | OWNS_DESCRIPTOR},
    {"getdents*", "syscall.ReadDirent", RETRIES_SHORT_COUNT | OWNS_DESCRIPTOR},
    {"rt_sigtimedwait", "*sigwait", RETRIES_EINTR},
    {"epoll_*", "uv_run", RETRIES_EINTR},
    {"epoll_*", "event_base_loop", RETRIES_EINTR},
    {"epoll_*", "ev_run", RETRIES_EINTR},
    {"epoll_*", "aeMain", RETRIES_EINTR},
    {"epoll_*", "runtime.netpoll", RETRIES_EINTR},
    {"epoll_*", "sun.nio.ch.EPoll*", RETRIES_EINTR},
    {"epoll_*", "*5tokio7runtime*", RETRIES_EINTR},
    {"epoll_*", "*4asio6detail*", RETRIES_EINTR},
    {"epoll_*", "EpollSelector.select", RETRIES_EINTR},
};

typedef struct {
    Symtab *symtab;
    GoTable go;
} ImageSymbols;

struct RetryLoops {
    GHashTable *images; /* Image -> ImageSymbols */
};

static void free_image_symbols(gpointer data)
{
    symtab_free(((ImageSymbols *)data)->symtab);
    g_free(data);
}

RetryLoops *retry_loops_new()
{
    RetryLoops *loops = g_new(RetryLoops, 1);
    loops->images = g_hash_table_new_full(nullptr, nullptr, nullptr, free_image_symbols);
    return loops;
}

void retry_loops_free(RetryLoops *loops)
{
    g_hash_table_unref(loops->images);
    g_free(loops);
}

static const char *find_symbol(RetryLoops *loops, const Site *site)
{
    if (!site->image->elf)
        return nullptr;
    ImageSymbols *symbols = g_hash_table_lookup(loops->images, site->image);
    if (!symbols) {
        symbols = g_new0(ImageSymbols, 1);
        symbols->symtab = symtab_new();
        symtab_add(symbols->symtab, site->image->elf);
        go_table_open(&symbols->go, site->image->elf);
        g_hash_table_insert(loops->images, site->image, symbols);
    }
    GoFunction go;
    if (go_table_find(&symbols->go, site->address, &go))
        return go.name;
    const ElfSymbol *symbol =
        symtab_find(symbols->symtab, site->address, site->function.range.start);
    return symbol ? symbol->name : nullptr;
}

static unsigned match_function(const char *function, const char *syscall)
{
    if (!function)
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(known_loops); i++)
        if (fnmatch(known_loops[i].syscall, syscall, 0) == 0 &&
            fnmatch(known_loops[i].function, function, 0) == 0)
            return known_loops[i].traits;
    return 0;
}

unsigned retry_loops_find(RetryLoops *loops, const Walk *walk, const char *syscall)
{
    unsigned traits = 0;
    for (size_t depth = 0; depth < MIN(walk->depth, RETRY_SEARCH_DEPTH) && !traits; depth++) {
        const Site *site = walk->frames[depth].site;
        for (guint i = 0; site->names && i < site->names->len; i++)
            traits |= match_function(g_array_index(site->names, Location, i).function, syscall);
        if (!site->names)
            traits = match_function(find_symbol(loops, site), syscall);
    }
    return traits;
}
