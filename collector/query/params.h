/* Reads the parameters of a request or a subscription. Each getter returns its default after a
 * problem, and params_check reports the first one, so a reader asks for all and checks once. An
 * empty value counts as absent. Strings last as long as the Params. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/json.h"

typedef struct Params Params;

/* `values` is an object of strings, numbers, booleans, or arrays of those. */
Params *params_new(json_t *values);
void params_free(Params *params);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Params, params_free)

const char *params_text(Params *params, const char *name, const char *fallback);

/* Every value of a parameter that may repeat, NULL-terminated; NULL for none. */
char **params_list(Params *params, const char *name);

unsigned params_count(Params *params, const char *name, unsigned fallback, unsigned max);
double params_percent(Params *params, const char *name, double fallback);
bool params_flag(Params *params, const char *name, bool fallback);
int64_t params_time(Params *params, const char *name, int64_t now, int64_t fallback);
int64_t params_duration(Params *params, const char *name, int64_t fallback);

/* The index in the NULL-terminated `choices`; the first is the default. */
unsigned params_choice(Params *params, const char *name, const char *const *choices);

/* Records a problem that a reader found itself. The second takes the error. */
void params_reject(Params *params, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
void params_fail(Params *params, const char *name, GError *error);

/* False after a problem, or if there is a parameter that nothing asked for. */
bool params_check(Params *params, GError **error);
