/* The controller's State, filled from YAML. Kiln's namespace is "kiln", and the cap is 999 Hz. */
#pragma once

#include "controller/state.h"

/* cmocka set-up and tear-down; the test's state is a State. */
int cluster_state_setup(void **state);
int cluster_state_teardown(void **state);

/* Adds or replaces the object "namespace/name", and returns its item. `fields` is YAML without the
 * outer braces, in which whole numbers are numbers. An object's UID is its name. */
const void *cluster_state_put(State *state, Kind kind, const char *key, const char *fields);

/* The same for an object that is already JSON. */
const void *cluster_state_put_json(State *state, Kind kind, const char *key, json_t *object);

#define WITH_STATE(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, cluster_state_setup, cluster_state_teardown)
