#include "lib/formats/html.h"

#include "lib/profile/view_json.h"
#include "lib/profile/view_text.h"
#include "lib/web/assets.h"

struct HtmlReport {
    GString *data; /* what web/src/offline.tsx reads, but for its closing "]}" */
    Sink sink;     /* into that */
    bool has_sheets;
};

HtmlReport *html_report_new(const char *title)
{
    HtmlReport *report = g_new0(HtmlReport, 1);
    report->data = g_string_new(NULL);
    report->sink = sink_new(sink_take_reserving, report->data);
    g_autoptr(json_t) head = json_pack("{s:o}", "title", json_text(title));
    json_write_open(&report->sink, head);
    g_string_append(report->sink.text, ",\"sheets\":[");
    return report;
}

void html_report_free(HtmlReport *report)
{
    sink_clear(&report->sink);
    g_string_free(report->data, TRUE);
    g_free(report);
}

static void open_view(Sink *sink, const char *member, const Profile *profile, const Diff *diff)
{
    g_autoptr(json_t) summary = diff ? diff_summary_json(diff) : profile_summary_json(profile);
    g_string_append_printf(sink->text, ",\"%s\":", member);
    json_write_open(sink, summary);
}

static void write_table(Sink *sink, const Profile *profile, const Diff *diff, Granularity by)
{
    g_autoptr(Top) top = diff ? NULL : top_new(profile, by);
    open_view(sink, "table", profile, diff);
    if (diff)
        diff_write(sink, diff, 0, NULL);
    else
        top_write(sink, top, profile->type.unit, 0);
    g_string_append_c(sink->text, '}');
}

static void write_graph(Sink *sink, const char *member, const Profile *profile, const Diff *diff,
                        const TreeOptions *options)
{
    g_autoptr(CallTree) tree =
        diff ? call_tree_compare(diff->base, profile, options) : call_tree_new(profile, options);
    open_view(sink, member, profile, diff);
    if (diff)
        diff_write(sink, diff, 1, tree);
    else
        flamegraph_write(sink, tree, profile->type.unit, NULL);
    g_string_append_c(sink->text, '}');
}

static void add_sheet(HtmlReport *report, const char *name, const Profile *profile,
                      const Diff *diff, TreeOptions options)
{
    options.order = ORDER_BY_NAME;
    if (options.max_nodes == DEFAULT_MAX_NODES)
        options.max_nodes = HTML_MAX_NODES;
    Sink *sink = &report->sink;
    g_string_append(sink->text, report->has_sheets ? ",{\"name\":" : "{\"name\":");
    report->has_sheets = true;
    json_write_new(sink, json_text(name));
    write_table(sink, profile, diff, options.by);
    write_graph(sink, "graph", profile, diff, &options);
    if (options.shape == TREE_TOP_DOWN) {
        options.shape = TREE_INVERTED;
        write_graph(sink, "inverted", profile, diff, &options);
    }
    g_string_append_c(sink->text, '}');
    sink_flush(sink);
}

void html_report_add(HtmlReport *report, const char *name, const Profile *profile,
                     const TreeOptions *options)
{
    add_sheet(report, name, profile, NULL, *options);
}

void html_report_add_diff(HtmlReport *report, const char *name, const Diff *diff,
                          const TreeOptions *options)
{
    add_sheet(report, name, diff->profile, diff, *options);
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
static void write_data(Sink *sink, const GString *data)
{
    for (const char *at = data->str; *at && sink_flow(sink); at++) {
        if (*at == '<')
            g_string_append(sink->text, "\\u003c");
        else
            g_string_append_c(sink->text, *at);
    }
}

void html_report_write(Sink *sink, const HtmlReport *report)
{
    const WebAsset *script = web_asset_find("offline.js"), *style = web_asset_find("offline.css");
    g_autofree char *script_hash = policy_hash(script), *style_hash = policy_hash(style);
    g_string_append_printf(
        sink->text,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>Kiln</title>\n<style>%s</style>\n<body>\n"
        "<script type=\"application/json\" id=\"report\">",
        script_hash, style_hash, style->text);
    write_data(sink, report->data);
    g_string_append_printf(sink->text, "]}</script>\n<script>%s</script>\n", script->text);
}

GBytes *html_report_encode(const HtmlReport *report)
{
    Sink sink = sink_new(NULL, NULL);
    html_report_write(&sink, report);
    return sink_steal_bytes(&sink);
}
