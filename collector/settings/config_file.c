#include "collector/settings/config_file.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/yaml.h"

#define MAX_CONFIG_BYTES (1 << 20)

static const GOptionEntry *find_entry(const GOptionEntry *entries, const char *name)
{
    for (; entries->long_name; entries++)
        if (g_str_equal(entries->long_name, name) && !g_str_equal(name, "config"))
            return entries;
    return NULL;
}

static bool is_given(char **arguments, const char *name)
{
    g_autofree char *flag = g_strconcat("--", name, NULL);
    for (; *arguments; arguments++)
        if (g_str_has_prefix(*arguments, flag) && strchr("=", (*arguments)[strlen(flag)]))
            return true;
    return false;
}

static bool add_flag(GStrvBuilder *flags, const GOptionEntry *entry, const json_t *value,
                     GError **error)
{
    bool is_switch = entry->arg == G_OPTION_ARG_NONE;
    /* The default might be shorter than what was meant. */
    bool must_say = g_str_equal(entry->long_name, "retention");
    if ((json_is_null(value) && !must_say) || (is_switch && json_is_false(value)))
        return true;
    if (is_switch ? !json_is_true(value) : !json_is_string(value))
        return fail_with(error, KILN_ERROR_USAGE, "%s: expected %s", entry->long_name,
                         is_switch ? "true or false" : entry->arg_description);
    g_autofree char *flag =
        g_strconcat("--", entry->long_name, is_switch ? NULL : "=", json_string_value(value), NULL);
    g_strv_builder_add(flags, flag);
    return true;
}

static char **flags_for(json_t *config, const GOptionEntry *entries, char **arguments,
                        GError **error)
{
    if (!json_is_object(config) && !json_is_null(config)) {
        fail_with(error, KILN_ERROR_USAGE, "expected lines such as \"retention: 7d\"");
        return NULL;
    }
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    g_strv_builder_add(flags, arguments[0]);
    const char *name;
    json_t *value;
    json_object_foreach (config, name, value) {
        const GOptionEntry *entry = find_entry(entries, name);
        if (!entry) {
            fail_with(error, KILN_ERROR_USAGE,
                      "unknown setting \"%s\"; the keys are the flags in --help, without \"--\"",
                      name);
            return NULL;
        }
        bool repeated = entry->arg == G_OPTION_ARG_FILENAME_ARRAY && json_is_array(value);
        size_t count = is_given(arguments, name) ? 0 : repeated ? json_array_size(value) : 1;
        for (size_t i = 0; i < count; i++)
            if (!add_flag(flags, entry, repeated ? json_array_get(value, i) : value, error))
                return NULL;
    }
    return g_strv_builder_end(flags);
}

bool config_file_apply(const char *path, const GOptionEntry *entries, char **arguments,
                       GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_CONFIG_BYTES, error);
    if (!bytes)
        return false;
    size_t size = g_bytes_get_size(bytes);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) config =
        yaml_to_json(size ? g_bytes_get_data(bytes, NULL) : "", size, &cause);
    g_auto(GStrv) flags = config ? flags_for(config, entries, arguments, &cause) : NULL;

    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    return (flags && g_option_context_parse_strv(context, &flags, &cause)) ||
           fail_with(error, KILN_ERROR_USAGE, "%s: %s", path, cause->message);
}
