#include "lib/formats/profile_file.h"

#include "lib/base/error.h"
#include "lib/formats/unit_names.h"

ProfileFile *profile_file_new(void)
{
    ProfileFile *file = g_new(ProfileFile, 1);
    *file = (ProfileFile){.profiles = profile_array_new(), .table = stack_table_new()};
    return file;
}

void profile_file_free(ProfileFile *file)
{
    g_ptr_array_unref(file->profiles);
    stack_table_unref(file->table);
    g_free(file);
}

Profile *profile_file_add(ProfileFile *file, const char *type, const char *unit)
{
    g_autofree char *name = g_strdup(type);
    for (unsigned copy = 2; profile_file_pick(file, name, NULL); copy++) {
        g_free(name);
        name = g_strdup_printf("%s_%u", type, copy);
    }
    Profile *profile = profile_new(
        (ProfileType){name, unit_usual_name(unit), type_for_name(type).kind}, file->table);
    g_ptr_array_add(file->profiles, profile);
    return profile;
}

void profile_file_warn(ProfileFile *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (unsigned i = 0; i < file->profiles->len; i++)
        profile_warn(file->profiles->pdata[i], "%s", warning);
}

void profile_file_skip(ProfileFile *file, size_t line)
{
    if (!file->skipped++)
        file->first_skipped_line = line;
}

void profile_file_warn_of_lines(ProfileFile *file, const char *expected)
{
    if (file->skipped)
        profile_file_warn(file, "skipped %zu %s not %s, starting with line %zu", file->skipped,
                          file->skipped == 1 ? "line that was" : "lines that were", expected,
                          file->first_skipped_line);
}

Profile *profile_file_pick(const ProfileFile *file, const char *type, GError **error)
{
    if (!type)
        return file->profiles->pdata[file->default_index];

    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < file->profiles->len; i++) {
        Profile *profile = file->profiles->pdata[i];
        if (g_str_equal(profile->type.name, type))
            return profile;
        g_string_append_printf(names, "%s%s", i ? ", " : "", profile->type.name);
    }
    fail_with(error, KILN_ERROR_NOT_FOUND, "there is no type \"%s\"; the file has: %s", type,
              names->str);
    return NULL;
}
