#include "cli/source/load.h"

#include <string.h>
#include <unistd.h>

#include "cli/frame/report.h"
#include "cli/source/empty.h"
#include "lib/base/file.h"
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"
#include "lib/formats/native.h"
#include "lib/profile/filter.h"

/* What /debug/pprof/profile takes when it is not told. */
#define DEFAULT_URL_SECONDS 30
#define MAX_URL_SECONDS 86400
#define MAX_QUOTED_BYTES 200

/* A profiling endpoint sends nothing while it samples. */
static unsigned seconds_to_sample(const char *url)
{
    const char *seconds = strstr(url, "seconds=");
    if (seconds)
        return MIN(g_ascii_strtoull(seconds + strlen("seconds="), NULL, 10), MAX_URL_SECONDS);
    return g_str_has_suffix(url, "/debug/pprof/profile") ? DEFAULT_URL_SECONDS : 0;
}

static GBytes *download(const Source *source, GError **error)
{
    g_autofree char *name = source_name(source);
    unsigned seconds = seconds_to_sample(source->text);
    if (seconds && isatty(STDERR_FILENO))
        report_note("Waiting %us for %s", seconds, name);

    g_autoptr(HttpClient) client = http_client_new();
    HttpClientRequest request = {
        .url = source->text,
        .tls.ca_file = args_text(source->args, "ca-file"),
        .follow_redirects = true,
        .idle_timeout_ms = seconds * 1000 + HTTP_DEFAULT_IDLE_TIMEOUT_MS,
        .max_bytes = MAX_PROFILE_BYTES,
    };
    g_autoptr(HttpResponse) response = http_client_send(client, &request, error);
    if (!response)
        return NULL;
    if (http_response_ok(response))
        return g_bytes_new(response->body, response->size);

    /* Go says why in a line of text, such as "cpu profiling already in use". */
    size_t length = *response->body == '<' ? 0 : strcspn(response->body, "\r\n");
    fail_with(error, KILN_ERROR_FAILED, "%s answered with HTTP status %u%s%.*s", name,
              response->status, length ? ": " : "", (int)MIN(length, MAX_QUOTED_BYTES),
              response->body);
    return NULL;
}

GBytes *source_read(const Source *source, GError **error)
{
    if (source->kind == SOURCE_URL)
        return download(source, error);
    if (g_str_equal(source->text, "-") && isatty(STDIN_FILENO)) {
        fail_with(error, KILN_ERROR_USAGE, "standard input is a terminal: pipe a profile into it");
        return NULL;
    }
    return file_read_limited(source->text, MAX_PROFILE_BYTES, error);
}

/* Takes the source's type out of the file. */
static Profile *pick_profile(Source *source, GBytes *bytes, GError **error)
{
    g_autoptr(ProfileFile) file = format_decode(bytes, error);
    Profile *picked = file ? declared_type_pick(file, source->type, error) : NULL;
    if (!picked) {
        g_autofree char *name = source_name(source);
        g_prefix_error(error, "%s: ", name);
        return NULL;
    }

    json_decref(source->types);
    source->types = json_array();
    for (unsigned i = 0; i < file->profiles->len; i++)
        json_array_append_new(source->types,
                              json_text(((Profile *)file->profiles->pdata[i])->type.name));
    unsigned index = 0;
    g_ptr_array_find(file->profiles, picked, &index);
    return g_ptr_array_steal_index(file->profiles, index);
}

static Profile *load_file(Source *source, GError **error)
{
    const Args *args = source->args;
    g_autoptr(GBytes) bytes = source_read(source, error);
    g_autoptr(Profile) profile = bytes ? pick_profile(source, bytes, error) : NULL;
    if (!profile)
        return NULL;
    bool had_samples = profile->samples->len > 0;
    if (source->selector->matchers->len && !profile_select(profile, source->selector, error))
        return NULL;

    ProfileFilter filter = {
        .show = (char **)args_list(args, "show"),
        .hide = (char **)args_list(args, "hide"),
        .show_from = (char **)args_list(args, "show-from"),
        .hide_frames = (char **)args_list(args, "hide-frames"),
    };
    Profile *result = query_has_filters(args) ? profile_filter(profile, &filter, error)
                                              : g_steal_pointer(&profile);
    g_autofree char *name = source_name(source);
    if (result && !result->samples->len && had_samples)
        profile_warn(result, "no stack in %s passes the filters", name);
    return result;
}

Profile *source_fetch(Source *source, GError **error)
{
    g_autoptr(GString) path = query_path(source, "query", QUERY_STACKS);
    url_append_query(path, "format", "kiln");
    url_append_query(path, "sample_labels", source->wants_sample_labels ? "true" : "false");
    g_autoptr(GBytes) bytes = remote_request(source->remote, path->str, NULL, error);
    if (bytes && !native_recognize(bytes)) {
        fail_with(error, KILN_ERROR_INVALID,
                  "the answer is not from a Kiln collector: check the address");
        return NULL;
    }
    return bytes ? native_decode(bytes, error) : NULL;
}

Profile *source_load(Source *source, GError **error)
{
    if (source->kind != SOURCE_QUERY)
        return load_file(source, error);

    g_autoptr(Profile) profile = source_fetch(source, error);
    if (!profile || profile->samples->len)
        return g_steal_pointer(&profile);
    for (unsigned i = 0; i < profile->warnings->len; i++)
        query_warn(profile->warnings->pdata[i]);
    empty_explain(source, error);
    return NULL;
}

static void warn_of_unused_flags(const Source *source)
{
    static const char *const for_queries[] = {"since", "from", "to", "heaviest", "max-profiles"};
    for (size_t i = 0; source->kind != SOURCE_QUERY && i < G_N_ELEMENTS(for_queries); i++)
        if (args_given(source->args, for_queries[i]))
            report_warning("--%s picks among stored profiles, and does nothing to a file",
                           for_queries[i]);
}

Profile *source_load_and_warn(Source *source, GError **error)
{
    Profile *profile = source_load(source, error);
    if (!profile)
        return NULL;
    warn_of_unused_flags(source);
    for (unsigned i = 0; i < profile->warnings->len; i++)
        report_warning("%s", (const char *)profile->warnings->pdata[i]);
    return profile;
}
