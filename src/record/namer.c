#include "record/namer.h"

#include <stdatomic.h>

struct Namer {
    Ring *ring;
    GThreadPool *pool; /* of one thread */
    GAsyncQueue *done;
    unsigned backlog;
    _Atomic unsigned queued_count; /* the pool cannot be queried while it is being freed */
    char *_Atomic new_debug_path;
    const Image *_Atomic current;
    _Atomic bool is_closing;
    /* The naming thread's own. */
    GHashTable *symbolizers; /* Image -> Symbolizer */
    DebugSearch search;
};

void name_job_free(NameJob *job)
{
    g_clear_pointer(&job->locations, g_array_unref);
    g_free(job);
}

static void run_job(gpointer data, gpointer namer_data)
{
    Namer *namer = namer_data;
    NameJob *job = data;
    g_autofree char *debug_path = atomic_exchange(&namer->new_debug_path, nullptr);
    if (debug_path) {
        g_strfreev(namer->search.folders);
        namer->search.folders = g_strsplit(debug_path, ":", -1);
    }
    namer->current = job->image;
    Symbolizer *symbolizer = g_hash_table_lookup(namer->symbolizers, job->image);
    if (!namer->is_closing) {
        if (!symbolizer) {
            symbolizer = symbolizer_new(job->image, &namer->search);
            g_hash_table_insert(namer->symbolizers, (gpointer)job->image, symbolizer);
        }
        job->locations = symbolizer_locate(symbolizer, job->address, job->function_start);
        job->quality = symbolizer_quality(symbolizer);
    }
    g_async_queue_push(namer->done, job);
    if (--namer->queued_count == 0)
        ring_wake(namer->ring);
}

Namer *namer_new(Ring *ring)
{
    Namer *namer = g_new0(Namer, 1);
    namer->ring = ring;
    namer->done = g_async_queue_new_full((GDestroyNotify)name_job_free);
    namer->symbolizers =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)symbolizer_free);
    namer->pool = g_thread_pool_new(run_job, namer, 1, TRUE, nullptr);
    return namer;
}

void namer_free(Namer *namer)
{
    namer->is_closing = true;
    g_thread_pool_free(namer->pool, FALSE, TRUE);
    g_async_queue_unref(namer->done);
    g_hash_table_unref(namer->symbolizers);
    g_strfreev(namer->search.folders);
    g_free(namer->new_debug_path);
    g_free(namer);
}

void namer_set_debug_path(Namer *namer, const char *path)
{
    g_free(atomic_exchange(&namer->new_debug_path, g_strdup(path)));
}

void namer_ask(Namer *namer, const NameJob *job)
{
    namer->backlog++;
    namer->queued_count++;
    g_thread_pool_push(namer->pool, g_memdup2(job, sizeof *job), nullptr);
}

NameJob *namer_take(Namer *namer)
{
    NameJob *job = namer->backlog ? g_async_queue_try_pop(namer->done) : nullptr;
    namer->backlog -= job != nullptr;
    return job;
}

unsigned namer_backlog(const Namer *namer)
{
    return namer->backlog;
}

const Image *namer_current_image(const Namer *namer)
{
    return namer->current;
}
