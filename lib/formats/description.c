#include "lib/formats/description.h"

#define MAX_DESCRIPTION_BYTES (1 << 20)
#define MAX_WARNINGS 1000

/* Times are text, since JavaScript would round them. */
static json_t *time_json(int64_t time)
{
    return json_sprintf("%" G_GINT64_FORMAT, time);
}

static int64_t time_at(const json_t *description, const char *name)
{
    int64_t time = 0;
    span_to_integer(span_of_string(json_string_at(description, name) ?: ""), &time);
    return MAX(time, 0);
}

json_t *description_of(const Profile *profile)
{
    json_t *warnings = json_array();
    for (unsigned i = 0; i < profile->warnings->len; i++)
        json_array_append_new(warnings, json_text(profile->warnings->pdata[i]));
    return json_pack("{s:s, s:s, s:b, s:o, s:o, s:o, s:o, s:o}", "type", profile->type.name, "unit",
                     profile->type.unit, "snapshot", profile->type.kind == TYPE_SNAPSHOT, "from",
                     time_json(profile->from), "to", time_json(profile->to), "pod_time",
                     time_json(profile->pod_time), "covered", time_json(profile->covered),
                     "warnings", warnings);
}

bool description_apply(Span text, Profile *profile)
{
    g_autoptr(json_t) description = span_length(text) <= MAX_DESCRIPTION_BYTES
                                        ? json_loadb(text.start, span_length(text), 0, NULL)
                                        : NULL;
    ProfileType type = {json_string_at(description, "type"), json_string_at(description, "unit"),
                        json_is_true(json_at(description, "snapshot")) ? TYPE_SNAPSHOT : TYPE_SUM};
    if (!type.name || !type.unit || !*type.name || !*type.unit)
        return false;
    profile_set_type(profile, type);
    profile->from = time_at(description, "from");
    profile->to = MAX(time_at(description, "to"), profile->from);
    profile->pod_time = time_at(description, "pod_time");
    profile->covered = time_at(description, "covered");

    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(description, "warnings"), index, warning)
        if (index < MAX_WARNINGS && json_is_string(warning))
            profile_warn(profile, "%s", json_string_value(warning));
    return true;
}
