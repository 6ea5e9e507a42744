/* Where each supported version of PHP keeps what the unwinder reads. */
#pragma once

#include "bpf/php.h"

#define SUPPORTED_PHP "7.4 to 8.6"

/* `version` is as 804 for 8.4. NULL if it is unsupported. */
const struct php_layout *php_layout(unsigned version);
