#include "lib/formats/format.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/gzip.h"
#include "lib/formats/bpftrace.h"
#include "lib/formats/cpuprofile.h"
#include "lib/formats/dtrace.h"
#include "lib/formats/foreign.h"
#include "lib/formats/jemalloc.h"
#include "lib/formats/jfr.h"
#include "lib/formats/native.h"
#include "lib/formats/perf_script.h"
#include "lib/formats/pprof.h"
#include "lib/formats/speedscope.h"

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

typedef struct {
    const char *name;
    bool (*recognize)(GBytes *bytes);
    ProfileFile *(*decode)(GBytes *bytes, GError **error);
} Reader;

/* Folded stacks have no mark to be known by, and are what is left. */
static const Reader READERS[] = {
    {"a JFR recording", jfr_recognize, jfr_decode},
    {"a Kiln profile", native_recognize, native_decode_file},
    {"a pprof profile", pprof_recognize, pprof_decode},
    {"a speedscope file", speedscope_recognize, speedscope_decode},
    {"a V8 .cpuprofile", cpuprofile_recognize, cpuprofile_decode},
    {"a jemalloc heap dump", jemalloc_recognize, jemalloc_decode},
    {"the output of perf script", perf_script_recognize, perf_script_decode},
    {"the output of bpftrace", bpftrace_recognize, bpftrace_decode},
    {"the output of DTrace", dtrace_recognize, dtrace_decode},
};

/* Leaves `reader` NULL for what may be folded stacks. */
static bool find_reader(GBytes *bytes, const Reader **reader, GError **error)
{
    *reader = NULL;
    if (g_bytes_get_size(bytes) == 0)
        return fail_with(error, KILN_ERROR_INVALID, "the file is empty");
    const char *foreign = foreign_binary(bytes);
    if (foreign)
        return fail_with(error, KILN_ERROR_INVALID, "this is %s", foreign);
    for (size_t i = 0; i < G_N_ELEMENTS(READERS) && !*reader; i++)
        if (READERS[i].recognize(bytes))
            *reader = &READERS[i];
    return true;
}

static ProfileFile *decode_plain(GBytes *bytes, GError **error)
{
    const Reader *reader;
    if (!find_reader(bytes, &reader, error))
        return NULL;
    return reader ? reader->decode(bytes, error) : folded_decode(bytes, FOLDED_ANY, error);
}

ProfileFile *format_decode_folded(GBytes *bytes, FoldedForm form, GError **error)
{
    const Reader *reader;
    if (!find_reader(bytes, &reader, error))
        return NULL;
    if (!reader)
        return folded_decode(bytes, form, error);
    fail_with(error, KILN_ERROR_INVALID,
              "this is %s, not folded stacks: store it with `kiln upload`", reader->name);
    return NULL;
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
