/* Text that nobody can guess. */
#pragma once

#include <stdbool.h>

/* 256 random bits, as 64 hexadecimal digits. Free it. */
char *secret_new(void);

/* Takes as long wherever they differ. `given` may be NULL. */
bool secret_matches(const char *secret, const char *given);
