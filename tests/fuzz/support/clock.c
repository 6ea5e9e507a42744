#include "tests/fuzz/support/fuzz.h"

/* In the place of GLib's, so that an input does the same on any day. */
gint64 g_get_real_time(void)
{
    return NOW / 1000;
}
