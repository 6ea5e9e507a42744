#include "tests/unit/support/folded_profile.h"

#include "lib/formats/format.h"
#include "tests/unit/support/test.h"

Profile *profile_from_folded(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_autoptr(ProfileFile) file = folded_decode(bytes, FOLDED_ANY, &error);
    assert_no_error(error);
    return g_ptr_array_steal_index(file->profiles, 0);
}

char *profile_to_folded(const Profile *profile)
{
    g_autoptr(GBytes) bytes = format_encode(profile, OUTPUT_FOLDED, NULL);
    return g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

Profile *profile_random(GRand *random)
{
    Profile *profile = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int count = g_rand_int_range(random, 1, 200); count > 0; count--) {
        StackId stack = STACK_ROOT;
        for (int depth = g_rand_int_range(random, 0, 8); depth > 0; depth--) {
            char name[] = {(char)g_rand_int_range(random, 'a', 'f'), '\0'};
            stack =
                stack_table_push(profile->table, stack,
                                 stack_table_add_named_frame(profile->table, name, FRAME_NATIVE));
        }
        profile_add(profile, stack, NO_LABELS, g_rand_int_range(random, 1, 5));
    }
    return profile;
}
