/* JSON that a browser keeps for the collectors, and can neither read nor change. It is compressed,
 * since it must fit a header, and encrypted with AES-256-GCM. */
#pragma once

#include "lib/base/json.h"

/* Only the same `secret` and `purpose` open it. The text is safe in a header. */
char *envelope_seal(const char *secret, const char *purpose, const json_t *content);

/* NULL for any text that envelope_seal did not make with these. */
json_t *envelope_open(const char *secret, const char *purpose, const char *text);
