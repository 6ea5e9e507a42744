/* GMutex and GCond. A GRWLock and a GThread are pthreads underneath, which TSan knows. */
#include "tests/tsan/wrap.h"

static void locked(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

static void unlocking(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

WRAP(void, g_mutex_lock)(GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    locked(mutex);
}

WRAP(gboolean, g_mutex_trylock)(GMutex *mutex)
{
    if (!REAL(g_mutex_trylock)(mutex))
        return FALSE;
    __tsan_mutex_pre_lock(mutex, __tsan_mutex_try_lock);
    __tsan_mutex_post_lock(mutex, __tsan_mutex_try_lock, 0);
    return TRUE;
}

WRAP(void, g_mutex_unlock)(GMutex *mutex)
{
    unlocking(mutex);
    REAL(g_mutex_unlock)(mutex);
}

WRAP(void, g_cond_wait)(GCond *condition, GMutex *mutex)
{
    unlocking(mutex);
    REAL(g_cond_wait)(condition, mutex);
    locked(mutex);
}

WRAP(gboolean, g_cond_wait_until)(GCond *condition, GMutex *mutex, gint64 time)
{
    unlocking(mutex);
    gboolean signalled = REAL(g_cond_wait_until)(condition, mutex, time);
    locked(mutex);
    return signalled;
}

/* GLib makes the lock over its error domains on first use, and publishes it where TSan cannot see.
 */
__attribute__((constructor)) static void use_the_error_lock(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}
