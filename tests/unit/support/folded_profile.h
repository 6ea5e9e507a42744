/* Profiles written as folded stacks, for tests to state their input and their expectation. */
#pragma once

#include "lib/profile/profile.h"

Profile *profile_from_folded(const char *text);
char *profile_to_folded(const Profile *profile);

#define assert_folded_equal(profile, expected)                                                     \
    do {                                                                                           \
        g_autofree char *folded = profile_to_folded(profile);                                      \
        assert_string_equal(folded, expected);                                                     \
    } while (0)

/* Up to 200 stacks over a few names, so that they share prefixes and recurse. */
Profile *profile_random(GRand *random);
