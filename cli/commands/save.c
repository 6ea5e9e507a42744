#include "cli/commands/save.h"

#include <string.h>
#include <unistd.h>

#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/profile/units.h"

const FlagGroup save_flags = {
    "Flags",
    (const Flag[]){
        {"out", 0, FLAG_PATH, "FILE", NULL,
         "Write to .pb.gz, .folded, .html, .svg, .speedscope.json or .csv"},
        {"format", 0, FLAG_TEXT, "NAME", NULL,
         "pprof, folded, html, svg, speedscope or csv, whatever the extension"},
        {0},
    },
};

static const char *out_path(const Args *args)
{
    return args_given(args, "out") ? args_text(args, "out") : "-";
}

static bool pick_format(const Args *args, const char *fallback, OutputFormat *format,
                        GError **error)
{
    if (args_given(args, "format"))
        return output_format_parse(args_text(args, "format"), format, error);
    g_autofree char *name = g_path_get_basename(out_path(args));
    if (strchr(name, '.'))
        return output_format_for_path(out_path(args), format, error);
    return output_format_parse(fallback ? fallback : "pprof", format, error);
}

bool save_check(const Args *args, const char *fallback, GError **error)
{
    OutputFormat format;
    if (!pick_format(args, fallback, &format, error))
        return false;
    bool for_people = format == OUTPUT_FOLDED || format == OUTPUT_CSV;
    if (!for_people && g_str_equal(out_path(args), "-") && isatty(STDOUT_FILENO))
        return fail_with(error, KILN_ERROR_USAGE,
                         "this format is not for a terminal: add --out profile%s, or redirect it",
                         output_format_extension(format));
    return out_file_check(out_path(args), error);
}

bool save_profile(const Args *args, const char *fallback, const Profile *profile,
                  const OutputOptions *options, GError **error)
{
    OutputFormat format;
    if (!pick_format(args, fallback, &format, error))
        return false;
    g_autoptr(GBytes) bytes = format_encode(profile, format, options);
    const char *path = out_path(args);
    if (!out_file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error))
        return false;

    g_autofree char *total = value_format((double)profile_total(profile), profile->type.unit);
    if (!g_str_equal(path, "-"))
        report_note("Wrote %s (%s: %s)", path, profile->type.name, total);
    return true;
}
