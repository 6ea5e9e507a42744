#include "collector/ingest/import.h"

#include "lib/base/error.h"
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"

static void prepare(Profile *profile, const Labels *labels)
{
    labels_merge(profile->labels, labels);
    labels_set(profile->labels, "source", "upload");
    labels_disown_node_unit(profile->labels);
    if (profile->from && !store_holds_time(profile->from)) {
        profile_warn(profile, "the file's time is not from 1970 to 2255, so it has the upload's");
        profile->from = profile->to = 0;
    }
    if (!store_holds_time(profile->to))
        profile->to = profile->from;
}

static json_t *describe(const ProfileFile *file, const char *id)
{
    json_t *types = json_array();
    g_autoptr(Profile) all = profile_new_like(file->profiles->pdata[0], file->table);
    for (unsigned i = 0; i < file->profiles->len; i++) {
        const Profile *profile = file->profiles->pdata[i];
        json_array_append_new(types,
                              json_pack("{s:o, s:o, s:I}", "name", json_text(profile->type.name),
                                        "unit", json_text(profile->type.unit), "total",
                                        (json_int_t)profile_total(profile)));
        all->from = MIN(all->from, profile->from);
        all->to = MAX(all->to, MAX(profile->to, profile->from + NS_PER_SECOND));
        for (unsigned j = 0; j < profile->warnings->len; j++)
            profile_warn(all, "%s", (const char *)profile->warnings->pdata[j]);
    }

    json_t *warnings = json_array();
    for (unsigned i = 0; i < all->warnings->len; i++)
        json_array_append_new(warnings, json_text(all->warnings->pdata[i]));
    g_autofree char *query = g_strdup_printf("{id=\"%s\"}", id);
    g_autofree char *from = time_format(all->from);
    g_autofree char *to = time_format(all->to);
    const Profile *usual = profile_file_pick(file, NULL, NULL);
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:o}", "id", id, "query", query, "from",
                     from, "to", to, "labels", labels_to_json(all->labels), "type",
                     json_text(usual->type.name), "types", types, "warnings", warnings);
}

json_t *import_file(Store *store, GBytes *bytes, const char *type, const Labels *labels,
                    GError **error)
{
    if (!labels_validate(labels, error))
        return NULL;
    g_autoptr(ProfileFile) file = format_decode(bytes, error);
    if (!file)
        return NULL;
    g_autoptr(GError) cause = NULL;
    if (!declared_type_pick(file, type, &cause)) {
        fail_with(error, KILN_ERROR_USAGE, "type: %s", cause->message);
        return NULL;
    }

    for (unsigned i = 0; i < file->profiles->len; i++)
        prepare(file->profiles->pdata[i], labels);
    g_autofree char *id = store_import(store, file->profiles, error);
    return id ? describe(file, id) : NULL;
}
