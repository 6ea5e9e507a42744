#include "lib/formats/format.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/gzip.h"
#include "lib/formats/folded.h"
#include "lib/formats/jfr.h"
#include "lib/formats/native.h"
#include "lib/formats/pprof.h"

static ProfileFile *native_decode_file(GBytes *bytes, GError **error)
{
    Profile *profile = native_decode(bytes, error);
    if (!profile)
        return NULL;
    ProfileFile *file = profile_file_new();
    stack_table_unref(file->table);
    file->table = stack_table_ref(profile->table);
    g_ptr_array_add(file->profiles, profile);
    return file;
}

static ProfileFile *decode_plain(GBytes *bytes, GError **error)
{
    if (g_bytes_get_size(bytes) == 0) {
        fail_with(error, KILN_ERROR_INVALID, "the file is empty");
        return NULL;
    }
    if (jfr_recognize(bytes))
        return jfr_decode(bytes, error);
    if (native_recognize(bytes))
        return native_decode_file(bytes, error);
    return pprof_recognize(bytes) ? pprof_decode(bytes, error) : folded_decode(bytes, error);
}

ProfileFile *format_decode(GBytes *bytes, GError **error)
{
    if (!gzip_recognize(bytes))
        return decode_plain(bytes, error);
    g_autoptr(GBytes) plain = gzip_decompress(bytes, MAX_PROFILE_BYTES, error);
    return plain ? decode_plain(plain, error) : NULL;
}

ProfileFile *format_load(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_PROFILE_BYTES, error);
    if (!bytes)
        return NULL;
    ProfileFile *file = format_decode(bytes, error);
    if (!file)
        g_prefix_error(error, "%s: ", path);
    return file;
}
