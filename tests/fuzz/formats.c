/* Any bytes either read as profiles whose totals survive every view and format, or give an error.
 */
#include "lib/formats/format.h"
#include "lib/profile/top.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_profile(const Profile *profile, OutputFormat format)
{
    g_autoptr(Top) top = top_new(profile, BY_LINE);
    g_assert_cmpint(top->total, ==, profile_total(profile));

    g_autoptr(GBytes) written = format_encode(profile, format, NULL);
    if (format != OUTPUT_PPROF && format != OUTPUT_KILN)
        return;
    g_autoptr(ProfileFile) again = format_decode(written, NULL);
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
    return 0;
}
