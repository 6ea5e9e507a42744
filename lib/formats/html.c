#include "lib/formats/html.h"

#include "lib/profile/view_json.h"
#include "lib/web/assets.h"

struct HtmlReport {
    json_t *data; /* what web/src/offline.tsx reads */
};

HtmlReport *html_report_new(const char *title)
{
    HtmlReport *report = g_new(HtmlReport, 1);
    report->data = json_pack("{s:o, s:[]}", "title", json_text(title), "sheets");
    return report;
}

void html_report_free(HtmlReport *report)
{
    json_decref(report->data);
    g_free(report);
}

static json_t *graph_json(const Profile *profile, const Diff *diff, const TreeOptions *options)
{
    g_autoptr(CallTree) tree =
        diff ? call_tree_compare(diff->base, profile, options) : call_tree_new(profile, options);
    return diff ? diff_json(diff, 1, tree) : flamegraph_json(profile, tree);
}

/* Takes `table`. */
static void add_sheet(HtmlReport *report, const char *name, json_t *table, const Profile *profile,
                      const Diff *diff, TreeOptions options)
{
    options.order = ORDER_BY_NAME;
    if (options.max_nodes == DEFAULT_MAX_NODES)
        options.max_nodes = HTML_MAX_NODES;
    json_t *sheet = json_pack("{s:o, s:o, s:o}", "name", json_text(name), "table", table, "graph",
                              graph_json(profile, diff, &options));
    if (options.shape == TREE_TOP_DOWN) {
        options.shape = TREE_INVERTED;
        json_object_set_new(sheet, "inverted", graph_json(profile, diff, &options));
    }
    json_array_append_new(json_object_get(report->data, "sheets"), sheet);
}

void html_report_add(HtmlReport *report, const char *name, const Profile *profile,
                     const TreeOptions *options)
{
    g_autoptr(Top) top = top_new(profile, options->by);
    add_sheet(report, name, top_json(profile, top, 0), profile, NULL, *options);
}

void html_report_add_diff(HtmlReport *report, const char *name, const Diff *diff,
                          const TreeOptions *options)
{
    add_sheet(report, name, diff_json(diff, 0, NULL), diff->profile, diff, *options);
}

static char *policy_hash(const WebAsset *asset)
{
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sum, (const guchar *)asset->text, asset->size);
    g_checksum_get_digest(sum, digest, &size);
    return g_base64_encode(digest, size);
}

/* With no "<" in it, no name can end the element that holds the data. */
static void append_data(GString *out, const json_t *data)
{
    g_autofree char *text = json_to_text(data);
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            g_string_append(out, "\\u003c");
        else
            g_string_append_c(out, *at);
    }
}

GBytes *html_report_encode(const HtmlReport *report)
{
    const WebAsset *script = web_asset_find("offline.js"), *style = web_asset_find("offline.css");
    g_autofree char *script_hash = policy_hash(script), *style_hash = policy_hash(style);
    GString *out = g_string_new(NULL);
    g_string_printf(out,
                    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<title>Kiln</title>\n<style>%s</style>\n<body>\n"
                    "<script type=\"application/json\" id=\"report\">",
                    script_hash, style_hash, style->text);
    append_data(out, report->data);
    g_string_append_printf(out, "</script>\n<script>%s</script>\n", script->text);
    return g_string_free_to_bytes(out);
}
