/* The one error domain. The code says what a caller can do about the error; it also picks the
 * HTTP status and the exit status. A message names the thing, the cause and the next step. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define KILN_ERROR (kiln_error_quark())
GQuark kiln_error_quark(void);

typedef enum {
    KILN_ERROR_FAILED,
    KILN_ERROR_USAGE,   /* a wrong flag, parameter or selector */
    KILN_ERROR_INVALID, /* data that cannot be read */
    KILN_ERROR_NOT_FOUND,
    KILN_ERROR_CONFLICT,
    KILN_ERROR_UNAUTHENTICATED,
    KILN_ERROR_DENIED,
    KILN_ERROR_LIMIT,       /* past a stated limit, which the message names */
    KILN_ERROR_UNAVAILABLE, /* may work if tried again */
    KILN_ERROR_CANCELLED,
} KilnErrorCode;

/* Sets `error` and returns false, for `return fail_with(...)`. */
bool fail_with(GError **error, KilnErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
