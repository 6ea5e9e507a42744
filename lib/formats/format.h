/* Reads a profile file of any kind, recognised by content, and writes any output format. */
#pragma once

#include "lib/formats/folded.h"
#include "lib/profile/diff.h"

/* Reads any format in docs/reference/formats.md, gzipped or not. An error names one that is not
 * read. */
ProfileFile *format_decode(GBytes *bytes, GError **error);

/* The same for a path, or standard input for "-". Errors start with the path. */
ProfileFile *format_load(const char *path, GError **error);

/* Reads only folded stacks of this form, not gzipped. Anything else is refused, by name where that
 * is known. The file's `skipped` and `first_skipped_line` tell of lines that were left out. */
ProfileFile *format_decode_folded(GBytes *bytes, FoldedForm form, GError **error);

typedef enum {
    OUTPUT_PPROF,
    OUTPUT_FOLDED,
    OUTPUT_HTML,
    OUTPUT_SVG,
    OUTPUT_SPEEDSCOPE,
    OUTPUT_CSV, /* the top table */
    OUTPUT_KILN,
} OutputFormat;

/* By name ("pprof", "folded", "html", "svg", "speedscope", "csv", "kiln"), or by a path's
 * extension. An error lists the choices. */
bool output_format_parse(const char *name, OutputFormat *format, GError **error);
bool output_format_for_path(const char *path, OutputFormat *format, GError **error);

const char *output_format_extension(OutputFormat format); /* ".pb.gz" */
const char *output_format_media_type(OutputFormat format);

typedef struct {
    const char *title; /* may be NULL */
    TreeOptions tree;  /* HTML and SVG use all of it; folded, speedscope and CSV only `by` */
} OutputOptions;

/* `options` may be NULL. A writer takes its memory before it writes much, and writes anything or
 * nothing if that is refused. */
void format_write(Sink *sink, const Profile *profile, OutputFormat format,
                  const OutputOptions *options);
GBytes *format_encode(const Profile *profile, OutputFormat format, const OutputOptions *options);

/* Only HTML and SVG can show a comparison. */
bool output_format_shows_diff(OutputFormat format);
void format_write_diff(Sink *sink, const Diff *diff, OutputFormat format,
                       const OutputOptions *options);
GBytes *format_encode_diff(const Diff *diff, OutputFormat format, const OutputOptions *options);
