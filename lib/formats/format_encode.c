#include "lib/formats/format.h"

#include "lib/base/csv.h"
#include "lib/base/error.h"
#include "lib/formats/folded.h"
#include "lib/formats/html.h"
#include "lib/formats/native.h"
#include "lib/formats/pprof.h"
#include "lib/formats/speedscope.h"
#include "lib/formats/svg.h"
#include "lib/profile/units.h"

typedef void Encoder(Sink *sink, const Profile *profile, const OutputOptions *options);

static void encode_pprof(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    pprof_write(sink, profile);
}

static void encode_folded(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    folded_write(sink, profile, options->tree.by);
}

static void encode_html(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    g_autoptr(HtmlReport) report = html_report_new(options->title ? options->title : "Flame graph");
    html_report_add(report, profile->type.name, profile, &options->tree);
    html_report_write(sink, report);
}

/* A picture starts with its height, so it is drawn whole. Takes it. */
static void write_picture(Sink *sink, GBytes *picture)
{
    sink_write(sink, g_bytes_get_data(picture, NULL), g_bytes_get_size(picture));
    g_bytes_unref(picture);
}

static void encode_svg(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    write_picture(sink, svg_encode(profile, &options->tree, options->title));
}

static void encode_speedscope(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    speedscope_write(sink, profile, options->tree.by, options->title);
}

static void encode_csv(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    g_autoptr(Top) top = top_new(profile, options->tree.by);
    GString *out = g_string_append(sink->text, "name,self,total\n");
    for (const TopRow *row = top->rows; row < top->rows + top->count && sink_flow(sink); row++) {
        g_autofree char *name = site_to_string(row->site);
        csv_append_text(out, name);
        value_append_exact(g_string_append_c(out, ','), row->self, profile->type.unit);
        value_append_exact(g_string_append_c(out, ','), row->total, profile->type.unit);
        g_string_append_c(out, '\n');
    }
}

static void encode_native(Sink *sink, const Profile *profile, const OutputOptions *options)
{
    native_write(sink, profile);
}

static const struct {
    const char *name;
    Encoder *encode;
    const char *media_type;
    const char *extensions[6]; /* the usual one first */
} FORMATS[] = {
    [OUTPUT_PPROF] = {"pprof",
                      encode_pprof,
                      "application/octet-stream",
                      {".pb.gz", ".pprof", ".prof", ".pgo", ".pb"}},
    [OUTPUT_FOLDED] = {"folded",
                       encode_folded,
                       "text/plain; charset=utf-8",
                       {".folded", ".collapsed", ".txt"}},
    [OUTPUT_HTML] = {"html", encode_html, "text/html; charset=utf-8", {".html", ".htm"}},
    [OUTPUT_SVG] = {"svg", encode_svg, "image/svg+xml", {".svg"}},
    [OUTPUT_SPEEDSCOPE] = {"speedscope",
                           encode_speedscope,
                           "application/json",
                           {".speedscope.json"}},
    [OUTPUT_CSV] = {"csv", encode_csv, "text/csv; charset=utf-8", {".csv"}},
    [OUTPUT_KILN] = {"kiln", encode_native, "application/octet-stream", {".kiln"}},
};

bool output_format_parse(const char *name, OutputFormat *format, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (g_str_equal(name, FORMATS[i].name)) {
            *format = i;
            return true;
        }
        g_string_append_printf(choices, "%s%s", i ? ", " : "", FORMATS[i].name);
    }
    return fail_with(error, KILN_ERROR_USAGE, "there is no format \"%s\": use one of %s", name,
                     choices->str);
}

bool output_format_for_path(const char *path, OutputFormat *format, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_autoptr(GString) choices = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        for (const char *const *extension = FORMATS[i].extensions; *extension; extension++) {
            if (g_str_has_suffix(lower, *extension)) {
                *format = i;
                return true;
            }
        }
        g_string_append_printf(choices, "%s%s", i ? ", " : "", FORMATS[i].extensions[0]);
    }
    return fail_with(error, KILN_ERROR_USAGE,
                     "cannot tell a format from the name \"%s\": end it with one of %s", path,
                     choices->str);
}

const char *output_format_extension(OutputFormat format)
{
    return FORMATS[format].extensions[0];
}

const char *output_format_media_type(OutputFormat format)
{
    return FORMATS[format].media_type;
}

void format_write(Sink *sink, const Profile *profile, OutputFormat format,
                  const OutputOptions *options)
{
    FORMATS[format].encode(sink, profile, options ? options : &(OutputOptions){0});
}

GBytes *format_encode(const Profile *profile, OutputFormat format, const OutputOptions *options)
{
    Sink sink = sink_new(NULL, NULL);
    format_write(&sink, profile, format, options);
    return sink_steal_bytes(&sink);
}

bool output_format_shows_diff(OutputFormat format)
{
    return format == OUTPUT_HTML || format == OUTPUT_SVG;
}

void format_write_diff(Sink *sink, const Diff *diff, OutputFormat format,
                       const OutputOptions *options)
{
    if (format == OUTPUT_SVG) {
        write_picture(sink, svg_encode_diff(diff, &options->tree, options->title));
        return;
    }
    g_autoptr(HtmlReport) report = html_report_new(options->title ? options->title : "Comparison");
    html_report_add_diff(report, diff->profile->type.name, diff, &options->tree);
    html_report_write(sink, report);
}

GBytes *format_encode_diff(const Diff *diff, OutputFormat format, const OutputOptions *options)
{
    Sink sink = sink_new(NULL, NULL);
    format_write_diff(&sink, diff, format, options);
    return sink_steal_bytes(&sink);
}
