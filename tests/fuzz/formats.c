/* Any bytes either read as profiles whose totals survive every view and format, or give an error.
 */
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"
#include "lib/profile/top.h"
#include "lib/profile/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_profile(const Profile *profile, OutputFormat format)
{
    g_autoptr(Top) top = top_new(profile, BY_LINE);
    g_assert_cmpint(top->total, ==, profile_total(profile));

    g_autoptr(GBytes) written = format_encode(profile, format, NULL);
    /* Fractions and scaled weights are exact only as far as a double is. */
    double factor;
    unit_base(profile->type.unit, &factor);
    bool is_text = format == OUTPUT_FOLDED || format == OUTPUT_SPEEDSCOPE;
    if (is_text ? factor != 1 || !g_bytes_get_size(written)
                : format != OUTPUT_PPROF && format != OUTPUT_KILN)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(ProfileFile) again = format_decode(written, &error);
    g_assert_no_error(error);
    g_assert_cmpint(profile_total(profile_file_pick(again, NULL, NULL)), ==, top->total);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(ProfileFile) file = format_decode(bytes, &error);
    g_assert_true(!file != !error);
    if (file)
        check_profile(profile_file_pick(file, NULL, NULL), size % (OUTPUT_KILN + 1));

    g_autoptr(ProfileFile) pushed =
        format_decode_folded(bytes, size % 2 ? FOLDED_COUNTS : FOLDED_LINES, NULL);
    if (pushed && declared_type_pick(pushed, "cpu:10ms", NULL))
        check_profile(pushed->profiles->pdata[0], OUTPUT_KILN);
    return 0;
}
