/* What Kiln knows of a profile and other tools' formats have no field for, as a JSON object that
 * an export carries along. */
#pragma once

#include "lib/formats/span.h"
#include "lib/profile/profile.h"

/* Its type, unit, kind, times and warnings. */
json_t *description_of(const Profile *profile);

/* Gives them all to the profile. False, with nothing changed, if the text is no description. */
bool description_apply(Span text, Profile *profile);
