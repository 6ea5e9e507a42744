/* Works out which time a pushed profile covers. The query string and the file may each state one,
 * and every SDK rounds or places them in its own way. */
#pragma once

#include "lib/profile/profile.h"

/* What the query string says. */
typedef struct {
    int64_t from, until; /* 0 where absent */
    bool from_go_sdk;
} StatedTimes;

/* Replaces the file's from, to and pod_time. With no known duration, `to` is `from`. `now` is used
 * only where nothing states a time, so a push that is sent again covers the same. */
bool coverage_set(Profile *profile, StatedTimes stated, int64_t now, GError **error);
