#include "record/metrics.h"

#include "base/hash.h"

#include <string.h>

static void metric_free(gpointer data)
{
    Metric *metric = data;
    g_array_unref(metric->spans);
    g_hash_table_unref(metric->alike);
    g_free(metric->name);
    g_free(metric->note);
    g_free(metric);
}

GPtrArray *metrics_new()
{
    return g_ptr_array_new_with_free_func(metric_free);
}

static guint hash_span(gconstpointer key)
{
    const StoredSpan *span = key;
    return hash_mix((uint64_t)span->thread << 44 ^ (uint64_t)span->stack << 22 ^
                    (uint64_t)span->wait << 10 ^ (uint64_t)span->wakeups);
}

static gboolean are_alike(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, offsetof(StoredSpan, start_us)) == 0 &&
           ((const StoredSpan *)a)->wakeups == ((const StoredSpan *)b)->wakeups;
}

Metric *metrics_find(GPtrArray *metrics, MetricKind kind, const char *name)
{
    for (guint i = 0; i < metrics->len; i++) {
        Metric *metric = metrics->pdata[i];
        if (metric->kind == kind && strcmp(metric->name, name) == 0)
            return metric;
    }
    Metric *metric = g_new(Metric, 1);
    *metric = (Metric){metrics->len + 1, kind, g_strdup(name),
                       .spans = g_array_new(FALSE, FALSE, sizeof(StoredSpan)),
                       .alike = g_hash_table_new_full(hash_span, are_alike, g_free, nullptr)};
    g_ptr_array_add(metrics, metric);
    return metric;
}

void metric_add(Metric *metric, const StoredSpan *span)
{
    metric->sampled += span->length_us;
    StoredSpan *known = g_hash_table_lookup(metric->alike, span);
    if (metric->kind == METRIC_EVENT)
        g_array_append_vals(metric->spans, span, 1);
    else if (!known)
        g_hash_table_add(metric->alike, g_memdup2(span, sizeof *span));
    else if (metric->kind != METRIC_SLOWEST)
        known->length_us += span->length_us;
    else if (span->length_us > known->length_us)
        *known = *span;
}

static gboolean move_span(gpointer span, gpointer unused, gpointer spans)
{
    return g_array_append_vals(spans, span, 1) != nullptr;
}

void metric_gather(Metric *metric)
{
    g_hash_table_foreach_remove(metric->alike, move_span, metric->spans);
}

void metric_write_row(const Metric *metric, Writer *writer)
{
    WRITE(writer, PUT_METRIC, NUMBER(metric->id), TEXT(metric_kind_names[metric->kind]),
          TEXT(metric->name), NUMBER(metric->total), NUMBER(metric->sampled),
          NUMBER(metric->is_estimate), NUMBER(metric->partial_us), NUMBER(metric->cost_ns),
          TEXT(metric->note));
}
