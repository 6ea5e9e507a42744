/* GLib is not built with TSan, and its locks are bare futexes, so TSan sees neither how it orders
 * threads nor what it changes. The TSan build sends Kiln's calls through these files, which say
 * both. Nothing is suppressed. The linker wraps every function that they define. */
#pragma once

#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* Starts the definition that Kiln's calls of `name` reach. GLib's own is REAL(name). */
#define WRAP(type, name)                                                                           \
    typeof(name) __real_##name, __wrap_##name;                                                     \
    type __wrap_##name
#define REAL(name) __real_##name

typeof(g_mutex_lock) __real_g_mutex_lock, __real_g_mutex_unlock;
typeof(g_cond_wait) __real_g_cond_wait;
