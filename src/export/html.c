/* One page that needs nothing else: the files of page/, and the data, deflated. */
#include "export/export.h"

#include "base/error.h"
#include "base/text.h"
#include "export/html_side.h"

#include <zlib.h>

enum { SHA256_BYTES = 32, DEFLATE_LEVEL = 4 };

static const char page_markup[] = {
#embed "page/page.html" suffix(, 0)
};
static const char page_style[] = {
#embed "page/page.css" suffix(, 0)
};
static const char page_script[] = {
#embed "page/data.js" suffix(, )
#embed "page/words.js" suffix(, )
#embed "page/measure.js" suffix(, )
#embed "page/frames.js" suffix(, )
#embed "page/flame.js" suffix(, )
#embed "page/plot.js" suffix(, )
#embed "page/timeline.js" suffix(, )
#embed "page/tables.js" suffix(, )
#embed "page/main.js" suffix(, 0)
};

/* As a content security policy names what may run. */
static char *digest_of(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    guint8 digest[SHA256_BYTES];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

/* Nothing of the experiment reaches the markup but in base64, so no name can become a tag. */
static bool write_page(const GString *json, FILE *out, GError **error)
{
    uLongf length = compressBound(json->len);
    g_autofree Bytef *deflated = g_malloc(length);
    int result = compress2(deflated, &length, (const Bytef *)json->str, json->len, DEFLATE_LEVEL);
    if (result != Z_OK)
        return fail(error, "cannot compress the page: %s", zError(result));
    g_autofree char *data = g_base64_encode(deflated, length);
    g_autofree char *style_digest = digest_of(page_style), *script_digest = digest_of(page_script);
    g_autoptr(GString) page = g_string_new(page_markup);
    g_string_replace(page, "{{style digest}}", style_digest, 1);
    g_string_replace(page, "{{script digest}}", script_digest, 1);
    g_string_replace(page, "{{style}}", page_style, 1);
    g_string_replace(page, "{{script}}", page_script, 1);
    g_string_replace(page, "{{data}}", data, 1);
    fputs(page->str, out);
    return true;
}

static Profile *read_side(GString *json, Catalog *catalog, char *const *paths, const Filter *filter,
                          const char *label, int side_count, GError **error)
{
    g_auto(Trails) trails;
    if (!trails_read(&trails, paths, filter, error))
        return nullptr;
    append_side(json, catalog, &trails, label, side_count);
    return g_steal_pointer(&trails.profile);
}

static Profile *write_html(const ExportJob *job, FILE *out, GError **error)
{
    g_auto(Catalog) catalog;
    catalog_init(&catalog);
    g_autoptr(GString) json = g_string_new("{\"sides\":[");
    int side_count = job->against_paths ? 2 : 1;
    g_autoptr(Profile) profile = read_side(json, &catalog, job->paths, job->filter,
                                           job->filter->phase ?: "", side_count, error);
    if (!profile)
        return nullptr;
    if (job->against_paths) {
        /* A page is sent on, and the sender's folders are nobody's business. */
        g_autofree char *label = g_path_get_basename(job->against_name);
        g_autoptr(Profile) baseline =
            read_side(g_string_append_c(json, ','), &catalog, job->against_paths,
                      job->against_filter, label, side_count, error);
        if (!baseline)
            return nullptr;
    }
    g_string_append(json, "],");
    json_t *states = json_array();
    for (const char *const *name = state_names; *name; name++)
        json_array_append_new(states, json_string(*name));
    append_member(json, "states", states);
    append_member(json, "metric", json_printable(profile->metric));
    append_member(json, "functions", json_incref(catalog.functions));
    append_member(json, "causes", json_incref(catalog.causes));
    g_string_append_printf(json, "\"nodes\":[%s],\"contexts\":[%s]}", catalog.nodes->str,
                           catalog.contexts->str);
    return write_page(json, out, error) ? g_steal_pointer(&profile) : nullptr;
}

const ExportFormat export_html = {"html", LIST(".html", ".htm"), false, write_html,
                                  LIST("against")};
