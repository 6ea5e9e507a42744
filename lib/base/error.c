#include "lib/base/error.h"

/* G_DEFINE_QUARK keeps it in a plain variable, which threads would race for. */
GQuark kiln_error_quark(void)
{
    static _Atomic GQuark quark;
    if (!quark)
        quark = g_quark_from_static_string("kiln-error");
    return quark;
}

bool fail_with(GError **error, KilnErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(KILN_ERROR, code, format, arguments));
    va_end(arguments);
    return false;
}
