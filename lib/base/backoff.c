#include "lib/base/backoff.h"

#include <glib.h>

unsigned backoff_next_ms(Backoff *backoff)
{
    guint64 step = MIN((guint64)backoff->first_ms << MIN(backoff->failures, 30), backoff->max_ms);
    backoff->failures++;
    return step * g_random_double_range(0.5, 1);
}
