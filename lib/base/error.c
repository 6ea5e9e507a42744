#include "lib/base/error.h"

G_DEFINE_QUARK(kiln, kiln_error)

bool fail_with(GError **error, KilnErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(KILN_ERROR, code, format, arguments));
    va_end(arguments);
    return false;
}
