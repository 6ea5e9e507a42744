/* Confines the calling process, for good, to computing on the descriptors that it is sent. */
#pragma once

#include <stdbool.h>

/* Drops every capability, sets no_new_privs and a limit on memory, and installs a seccomp filter
 * under which opening, connecting, signalling and starting anything fail with EPERM. False if any
 * step failed, in which case nothing may be parsed. */
bool sandbox_enter(void);
